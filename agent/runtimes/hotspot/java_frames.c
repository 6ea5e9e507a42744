#include "agent/runtimes/hotspot/java_frames.h"

#include <string.h>

#include "agent/runtimes/hotspot/debug_info.h"

#define HAS_LINE_TABLE 1 /* in ConstMethod's flags */
#define MAX_LINE_TABLE_BYTES (64 << 10)
#define MAX_SCOPE_BYTES (4 << 20)
#define SCOPE_START_BYTES 15 /* its first three numbers, at their longest */

/* Followed by its name and its file, which end in NUL, and its line table. */
typedef struct {
    uint32_t file_at, lines_at, lines_size;
    char bytes[];
} JavaMethod;

/* What leads from a Method to its names. */
typedef struct {
    uint64_t constant, pool, class_name;
    uint32_t tag;
} MethodLinks;

static const char *after(const char *text)
{
    return text + strlen(text) + 1;
}

static MethodLinks read_links(Jvm *jvm, uint64_t method)
{
    const struct hotspot_layout *layout = &jvm->description.kernel.layout;
    JvmMemory *memory = &jvm->memory;
    MethodLinks links = {jvm_pointer(memory, method + layout->method_const)};
    links.pool = jvm_pointer(memory, links.constant + layout->const_pool);
    uint64_t holder = jvm_pointer(memory, links.pool + layout->pool_class);
    links.class_name = jvm_pointer(memory, holder + layout->class_name);
    uint64_t name_end = links.class_name + layout->symbol_body +
                        jvm_number(memory, links.class_name + layout->symbol_length, 2);
    links.tag = HOTSPOT_METHOD_TAG(jvm_number(memory, links.class_name + layout->symbol_hash, 4),
                                   jvm_number(memory, name_end - 4, 4),
                                   jvm_number(memory, links.constant + layout->const_number, 2));
    return links;
}

static char *read_symbol(Jvm *jvm, uint64_t symbol)
{
    const struct hotspot_layout *layout = &jvm->description.kernel.layout;
    size_t length = jvm_number(&jvm->memory, symbol + layout->symbol_length, 2);
    length = MIN(length, JAVA_NAME_BYTES);
    char *text = g_malloc0(length + 1);
    jvm_read(&jvm->memory, symbol + layout->symbol_body, text, length);
    return text;
}

/* The text in the constant pool whose index is at `index_address`. */
static char *read_constant(Jvm *jvm, uint64_t pool, uint64_t index_address)
{
    uint64_t index = jvm_number(&jvm->memory, index_address, 2);
    const NamingLayout *naming = &jvm->description.naming;
    /* A method handle's intrinsic has a tiny pool, with the file's index in another. */
    if (!index || index >= jvm_number(&jvm->memory, pool + naming->pool_length, 4))
        return g_strdup("");
    return read_symbol(jvm,
                       jvm_pointer(&jvm->memory, pool + naming->pool_size + index * sizeof pool));
}

/* The table follows the bytecodes. Only decoding finds its end, so this takes all that follows. */
static void append_line_table(Jvm *jvm, uint64_t constant, GString *out)
{
    const struct hotspot_layout *layout = &jvm->description.kernel.layout;
    const NamingLayout *naming = &jvm->description.naming;
    JvmMemory *memory = &jvm->memory;
    uint64_t start = layout->const_size + jvm_number(memory, constant + layout->const_code_size, 2);
    uint64_t end = jvm_number(memory, constant + naming->const_words, 4) * sizeof(uint64_t);
    if (!(jvm_number(memory, constant + naming->const_flags, 1) & HAS_LINE_TABLE) || end <= start)
        return;
    size_t size = MIN(end - start, MAX_LINE_TABLE_BYTES);
    g_string_set_size(out, out->len + size);
    jvm_read(memory, constant + start, out->str + out->len - size, size);
}

static const JavaMethod *read_method(Jvm *jvm, uint64_t address, FrameKey key)
{
    const NamingLayout *naming = &jvm->description.naming;
    MethodLinks links = read_links(jvm, address);
    g_autofree char *holder = read_symbol(jvm, links.class_name);
    g_autofree char *name = read_constant(jvm, links.pool, links.constant + naming->const_name);
    g_autofree char *file = read_constant(jvm, links.pool, links.pool + naming->pool_source_file);
    char *hidden_address = strstr(holder, "+0x"); /* would keep pods' lambdas from adding up */
    if (hidden_address)
        *hidden_address = '\0';

    g_autoptr(GString) out = g_string_set_size(g_string_new(NULL), sizeof(JavaMethod));
    JavaMethod method;
    g_string_append_printf(out, "%s.%s%c", g_strdelimit(holder, "/", '.'), name, '\0');
    method.file_at = out->len - sizeof method;
    g_string_append_len(out, file, (gssize)strlen(file) + 1);
    method.lines_at = out->len - sizeof method;
    append_line_table(jvm, links.constant, out);
    method.lines_size = out->len - sizeof method - method.lines_at;
    memcpy(out->str, &method, sizeof method);

    bool same = links.tag == key.detail && read_links(jvm, address).tag == key.detail;
    if (!same || jvm->memory.failed || !*holder || !*name)
        return NULL;
    return frame_cache_add(jvm->cache, key, out->str, out->len);
}

static void append_frame(GString *out, const char *name, const char *file, uint32_t line)
{
    g_string_append_printf(out, "%s%c%s%c%u%c", name, '\0', file, '\0', line, '\0');
}

/* A negative `bytecode` gives no line. */
static bool append_method(Jvm *jvm, uint64_t address, uint32_t tag, int32_t bytecode, GString *out)
{
    FrameKey key = {jvm->serial, WORD_VALUE(address), tag};
    const JavaMethod *method = frame_cache_find(jvm->cache, key);
    if (!method && !(method = read_method(jvm, address, key)))
        return false;
    CompressedStream lines = {(const uint8_t *)method->bytes + method->lines_at, method->lines_size,
                              jvm->description.version > 17};
    append_frame(out, method->bytes, method->bytes + method->file_at,
                 bytecode < 0 ? 0 : debug_info_line(lines, bytecode));
    return true;
}

/* The Method that the nmethod was compiled for, or 0 if the code is no longer that of `id`. */
static uint64_t live_method(Jvm *jvm, uint64_t nmethod, uint32_t id)
{
    const struct hotspot_layout *layout = &jvm->description.kernel.layout;
    const NamingLayout *naming = &jvm->description.naming;
    JvmMemory *memory = &jvm->memory;
    uint64_t method = jvm_pointer(memory, nmethod + naming->nmethod_method);
    bool live = jvm_number(memory, nmethod - layout->heap_block_size + naming->block_used, 1) &&
                jvm_number(memory, nmethod + layout->nmethod_id, 4) == id;
    return live ? method : 0;
}

/* A PcDesc describes the code up to its offset, and the last must also serve for what follows it,
 * such as the end of a loop. Returns where its scopes start, or 0. */
static uint32_t find_scope(Jvm *jvm, uint64_t nmethod, uint32_t position)
{
    const NamingLayout *naming = &jvm->description.naming;
    JvmMemory *memory = &jvm->memory;
    uint32_t start = jvm_number(memory, nmethod + naming->nmethod_places, 4);
    uint32_t end = jvm_number(memory, nmethod + naming->nmethod_places_end, 4);
    uint64_t places = nmethod + start, count = (end - start) / naming->place_size, low = 0;
    for (uint64_t high = count; low < high;) {
        uint64_t middle = (low + high) / 2, place = places + middle * naming->place_size;
        if ((int32_t)jvm_number(memory, place + naming->place_pc, 4) < (int32_t)position)
            low = middle + 1;
        else
            high = middle;
    }
    uint64_t place = places + low * naming->place_size;
    uint32_t scope = low < count ? jvm_number(memory, place + naming->place_scope, 4) : 0;
    if (scope || !low)
        return scope;
    return jvm_number(memory, place - naming->place_size + naming->place_scope, 4);
}

static bool append_scopes(Jvm *jvm, uint64_t nmethod, uint32_t position, GString *out)
{
    const NamingLayout *naming = &jvm->description.naming;
    JvmMemory *memory = &jvm->memory;
    uint32_t offset = find_scope(jvm, nmethod, position);
    if (!offset || offset > MAX_SCOPE_BYTES)
        return false;
    size_t size = offset + SCOPE_START_BYTES; /* a scope comes after its callers' */
    g_autofree uint8_t *bytes = g_malloc(size);
    if (!jvm_read(memory, jvm_pointer(memory, nmethod + naming->nmethod_scopes), bytes, size))
        return false;

    Scope scopes[HOTSPOT_MAX_INLINE_DEPTH];
    CompressedStream stream = {bytes, size, jvm->description.version > 17};
    unsigned count = debug_info_scopes(stream, offset, scopes);
    uint64_t metadata = nmethod + jvm_number(memory, nmethod + naming->nmethod_metadata, 4);
    for (unsigned i = count; i-- > 0;) {
        uint64_t method = jvm_pointer(memory, metadata + (scopes[i].method - 1) * sizeof method);
        if (!append_method(jvm, method, read_links(jvm, method).tag, MAX(scopes[i].bytecode, 0),
                           out))
            return false;
    }
    return count > 0;
}

static bool append_compiled(Jvm *jvm, uint64_t nmethod, uint64_t detail, GString *out)
{
    uint64_t method = live_method(jvm, nmethod, HOTSPOT_TAG(detail));
    if (!method)
        return false;
    bool found = HOTSPOT_POSITION(detail) == HOTSPOT_NO_POSITION
                     ? append_method(jvm, method, read_links(jvm, method).tag, -1, out)
                     : append_scopes(jvm, nmethod, HOTSPOT_POSITION(detail), out);
    return found && live_method(jvm, nmethod, HOTSPOT_TAG(detail));
}

static bool append_frames(Jvm *jvm, uint64_t word, uint64_t detail, GString *out)
{
    uint32_t position = HOTSPOT_POSITION(detail);
    if (WORD_KIND(word) == WORD_HOTSPOT_COMPILED)
        return append_compiled(jvm, WORD_VALUE(word), detail, out);
    if (WORD_KIND(word) == WORD_HOTSPOT_INTERPRETED)
        return append_method(jvm, WORD_VALUE(word), HOTSPOT_TAG(detail),
                             position == HOTSPOT_NO_POSITION ? -1 : (int32_t)position, out);

    g_autofree char *stub = jvm_string(&jvm->memory, WORD_VALUE(word));
    g_autofree char *name = g_strdup_printf("[%s]", stub);
    append_frame(out, name, "", 0);
    return *stub;
}

static const char *find_or_read(Jvm *jvm, uint64_t word, uint64_t detail)
{
    FrameKey key = {jvm->serial, word, detail};
    const char *known = frame_cache_find(jvm->cache, key);
    if (known || !jvm_memory_refill(&jvm->memory))
        return known;
    g_autoptr(GString) out = g_string_new(NULL);
    jvm->memory.failed = false;
    if (!append_frames(jvm, word, detail, out) || jvm->memory.failed)
        g_string_truncate(out, 0);
    return jvm->memory.blocked ? NULL : frame_cache_add(jvm->cache, key, out->str, out->len + 1);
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
        Function function = {
            .name = stack_table_add_string(table, name),
            .file = stack_table_add_string(table, file),
        };
        Frame frame = {
            .function = stack_table_add_function(table, function),
            .line = g_ascii_strtoull(line, NULL, 10),
            .kind = name == frames ? FRAME_JVM : FRAME_INLINED,
        };
        caller = stack_table_push(table, caller, stack_table_add_frame(table, frame));
    }
    return caller;
}
