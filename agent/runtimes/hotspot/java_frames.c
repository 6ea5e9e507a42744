#include "agent/runtimes/hotspot/java_frames.h"

#include <string.h>

#include "agent/runtimes/common/runtime.h"
#include "agent/runtimes/hotspot/debug_info.h"

#define MAX_SCOPE_BYTES (4 << 20)
#define SCOPE_START_BYTES 15 /* its first three numbers, at their longest */

typedef struct {
    uint64_t address;
    struct hotspot_header header;
} Nmethod;

static const char *after(const char *text)
{
    return text + strlen(text) + 1;
}

static void append_frame(GString *out, const char *name, const char *file, uint32_t line)
{
    g_string_append_printf(out, "%s%c%s%c%u%c", name, '\0', file, '\0', line, '\0');
}

/* Takes NULL. A negative `bytecode` gives no line. */
static bool append_method(GString *out, const JavaMethod *method, int32_t bytecode)
{
    if (method)
        append_frame(out, java_method_name(method), java_method_file(method),
                     bytecode < 0 ? 0 : java_method_line(method, bytecode));
    return method;
}

/* False if the code at `address` is no longer that of `tag`. */
static bool read_nmethod(Jvm *jvm, uint64_t address, uint32_t tag, Nmethod *nmethod)
{
    const struct hotspot_layout *layout = &jvm->description.kernel.layout;
    *nmethod = (Nmethod){address};
    return peek_bytes(&jvm->memory, address, &nmethod->header, layout->nmethod_size) &&
           hotspot_code_tag(layout, &nmethod->header) == tag;
}

static uint64_t part_of(const Nmethod *nmethod, const struct hotspot_part *part)
{
    return hotspot_part(&nmethod->header, nmethod->address, part);
}

/* A PcDesc describes the code up to its offset, and the last must also serve for what follows it,
 * such as the end of a loop. Returns where its scopes start, or 0. */
static uint32_t find_scope(Jvm *jvm, const Nmethod *nmethod, uint32_t position)
{
    const NamingLayout *naming = &jvm->description.naming;
    ProcessMemory *memory = &jvm->memory;
    uint64_t places = part_of(nmethod, &naming->places), low = 0;
    uint32_t count = (part_of(nmethod, &naming->places_end) - places) / naming->place_size;
    for (uint64_t high = count; low < high;) {
        uint64_t middle = (low + high) / 2, place = places + middle * naming->place_size;
        if ((int32_t)peek_number(memory, place + naming->place_pc, 4) < (int32_t)position)
            low = middle + 1;
        else
            high = middle;
    }
    uint64_t place = places + low * naming->place_size;
    uint32_t scope = low < count ? peek_number(memory, place + naming->place_scope, 4) : 0;
    if (scope || !low)
        return scope;
    return peek_number(memory, place - naming->place_size + naming->place_scope, 4);
}

static bool append_scopes(Jvm *jvm, const Nmethod *nmethod, uint32_t position, GString *out)
{
    const NamingLayout *naming = &jvm->description.naming;
    ProcessMemory *memory = &jvm->memory;
    uint32_t offset = find_scope(jvm, nmethod, position);
    if (!offset || offset > MAX_SCOPE_BYTES)
        return false;
    size_t size = offset + SCOPE_START_BYTES; /* a scope comes after its callers' */
    g_autofree uint8_t *bytes = g_malloc(size);
    if (!peek_bytes(memory, part_of(nmethod, &jvm->description.kernel.layout.scopes), bytes, size))
        return false;

    Scope scopes[HOTSPOT_MAX_INLINE_DEPTH];
    CompressedStream stream = {bytes, size, naming->zero_excluded};
    unsigned count = debug_info_scopes(stream, offset, scopes);
    uint64_t metadata = part_of(nmethod, &naming->metadata);
    for (unsigned i = count; i-- > 0;) {
        uint64_t method = peek_pointer(memory, metadata + (scopes[i].method - 1) * sizeof method);
        if (!append_method(out, java_method_at(jvm, method), MAX(scopes[i].bytecode, 0)))
            return false;
    }
    return count > 0;
}

/* Code that is there both before and after has kept its methods from being unloaded in between. */
static bool append_compiled(Jvm *jvm, uint64_t address, uint64_t detail, GString *out)
{
    Nmethod nmethod;
    if (!read_nmethod(jvm, address, HOTSPOT_TAG(detail), &nmethod))
        return false;
    uint64_t method = hotspot_field(&nmethod.header, jvm->description.kernel.layout.nmethod_method);
    bool found = HOTSPOT_POSITION(detail) == HOTSPOT_NO_POSITION
                     ? append_method(out, java_method_at(jvm, method), -1)
                     : append_scopes(jvm, &nmethod, HOTSPOT_POSITION(detail), out);
    return found && read_nmethod(jvm, address, HOTSPOT_TAG(detail), &nmethod);
}

static bool append_frames(Jvm *jvm, uint64_t word, uint64_t detail, GString *out)
{
    uint32_t position = HOTSPOT_POSITION(detail);
    if (WORD_KIND(word) == WORD_HOTSPOT_COMPILED)
        return append_compiled(jvm, WORD_VALUE(word), detail, out);
    if (WORD_KIND(word) == WORD_HOTSPOT_INTERPRETED)
        return append_method(out, java_method_find(jvm, WORD_VALUE(word), HOTSPOT_TAG(detail)),
                             position == HOTSPOT_NO_POSITION ? -1 : (int32_t)position);

    if (WORD_VALUE(word) == HOTSPOT_GAP) {
        append_frame(out, "[unread frames of a virtual thread]", "", 0);
        return true;
    }
    g_autofree char *stub = peek_string(&jvm->memory, WORD_VALUE(word));
    g_autofree char *name = g_strdup_printf("[%s]", stub);
    append_frame(out, name, "", 0);
    return *stub;
}

static const char *find_or_read(Jvm *jvm, uint64_t word, uint64_t detail)
{
    FrameKey key = {jvm->serial, word, detail};
    const char *known = frame_cache_find(jvm->cache, key);
    if (known || !process_memory_refill(&jvm->memory))
        return known;
    g_autoptr(GString) out = g_string_new(NULL);
    jvm->memory.failed = false;
    if (!append_frames(jvm, word, detail, out) || jvm->memory.failed)
        g_string_truncate(out, 0);
    /* A class that is loaded again can come back to the same address, and so to the same tag. */
    if (jvm->memory.blocked || (!out->len && WORD_KIND(word) == WORD_HOTSPOT_INTERPRETED))
        return NULL;
    return frame_cache_add(jvm->cache, key, out->str, out->len + 1);
}

const char *java_frames_find(Jvm *jvm, uint64_t word, uint64_t detail)
{
    frame_cache_trim(jvm->cache);
    /* The method itself is kept too: it serves for any place that is met once the code has gone. */
    const char *method = WORD_KIND(word) == WORD_HOTSPOT_COMPILED
                             ? find_or_read(jvm, word, detail | HOTSPOT_NO_POSITION)
                             : NULL;
    const char *frames = find_or_read(jvm, word, detail);
    return frames && !*frames && method ? method : frames;
}

StackId java_frames_push(const char *frames, StackTable *table, StackId caller)
{
    for (const char *name = frames, *line; *name; name = after(line)) {
        const char *file = after(name);
        line = after(file);
        RuntimeFrame frame = {name, file, .line = g_ascii_strtoull(line, NULL, 10),
                              .kind = name == frames ? FRAME_JVM : FRAME_INLINED};
        caller = runtime_push_frame(table, caller, &frame);
    }
    return caller;
}
