#include "agent/runtimes/dotnet/methods.h"

#include "agent/managed/il_bounds.h"
#include "bpf/dotnet_methods.h"

#define MAX_BOUNDS_BYTES (64 << 10)
#define MAX_TOUCHED_FUNCTIONS 16
#define NAMELESS "[dynamic method]"
#define STUB_PREFIX "IL_STUB_" /* of the dynamic methods that the runtime makes for itself */

/* The first byte of debug information says what comes before its header. */
#define HAS_PATCHPOINTS 1
#define HAS_INLINING 2
#define PATCHPOINT_BYTES_FROM_COUNT 24 /* and then four for each local */

/* In a MethodTable of .NET 8. Each of the lowest flags adds a word: the first two have places in
 * it, and the others follow its pointers to virtual methods. */
enum {
    TYPE_SECOND_FLAGS = 8,
    TYPE_VIRTUAL_COUNT = 12,
    TYPE_CANONICAL = 40,
    TYPE_OPTIONAL_WORDS = 48,
    TYPE_SIZE = 64,
    HAS_MODULE_OVERRIDE = 0x10,
};

static inline __u64 dotnet_word(void *memory, __u64 address)
{
    return peek_pointer(memory, address);
}

static uint64_t module_of(Clr *clr, uint64_t type)
{
    ProcessMemory *memory = &clr->memory;
    if (!clr->layout.has_module_override)
        return peek_pointer(memory, type + CLR_TYPE_MODULE);
    uint64_t canonical = peek_pointer(memory, type + TYPE_CANONICAL);
    type = canonical & 3 ? canonical & ~3ULL : type;
    unsigned flags = peek_number(memory, type + TYPE_SECOND_FLAGS, 2);
    if (!(flags & HAS_MODULE_OVERRIDE))
        return peek_pointer(memory, type + CLR_TYPE_MODULE);
    unsigned before = flags & (HAS_MODULE_OVERRIDE - 1);
    uint64_t index = before == 2 ? 0 : __builtin_popcount(before);
    if (index < 2)
        return peek_pointer(memory, type + TYPE_OPTIONAL_WORDS + 8 * index);
    uint64_t chunks = (peek_number(memory, type + TYPE_VIRTUAL_COUNT, 2) + 7) / 8;
    return peek_pointer(memory, type + TYPE_SIZE + 8 * (chunks + index - 2));
}

/* Its header may be the last thing in its mapping. */
static Span read_debug_header(ProcessMemory *memory, uint64_t address, uint8_t *bytes)
{
    size_t rest = 4096 - address % 4096;
    if (peek_bytes(memory, address, bytes, IL_HEADER_BYTES))
        return (Span){bytes, IL_HEADER_BYTES};
    return rest < IL_HEADER_BYTES && peek_bytes(memory, address, bytes, rest) ? (Span){bytes, rest}
                                                                              : (Span){0};
}

static void append_bounds(Clr *clr, uint64_t header, GByteArray *out)
{
    ProcessMemory *memory = &clr->memory;
    uint64_t info = peek_pointer(memory, header + CLR_HEADER_DEBUG_INFO);
    if (!info)
        return;
    unsigned flags = peek_number(memory, info++, 1);
    if (flags & HAS_PATCHPOINTS) {
        info += clr->layout.patchpoint_local_count;
        info += PATCHPOINT_BYTES_FROM_COUNT + 4 * peek_number(memory, info, 4);
    }
    if (flags & HAS_INLINING)
        info += 4 + peek_number(memory, info, 4);
    uint8_t bytes[IL_HEADER_BYTES];
    uint32_t offset, size, before = out->len;
    if (!il_bounds_locate(read_debug_header(memory, info, bytes), &offset, &size) ||
        size > MAX_BOUNDS_BYTES)
        return;
    g_byte_array_set_size(out, before + size);
    if (!peek_bytes(memory, info + offset, out->data + before, size))
        g_byte_array_set_size(out, before);
}

/* The runtime writes unwind information through another mapping. BPF cannot read its page in this
 * one until somebody has. */
static void touch_unwind_info(ProcessMemory *memory, uint64_t start, uint64_t header)
{
    uint64_t counts = peek_pointer(memory, header + CLR_HEADER_FUNCTION_COUNT);
    uint64_t base = start - (counts >> 32), size = runtime_is_arm64() ? 8 : 12;
    for (uint32_t i = 1; i <= MIN((uint32_t)counts, MAX_TOUCHED_FUNCTIONS); i++) {
        uint64_t info = base + peek_number(memory, header + CLR_HEADER_FUNCTIONS + i * size - 4, 4);
        peek_pointer(memory, info);
    }
}

static bool has_tag(Clr *clr, uint64_t start, uint32_t tag)
{
    return !tag || dotnet_tag(&clr->layout.kernel, &clr->memory,
                              peek_pointer(&clr->memory, start - sizeof start)) == tag;
}

/* Code that has its tag both before and after has kept its method in between. */
static bool read_method(Clr *clr, uint64_t start, uint32_t tag, GByteArray *out)
{
    ProcessMemory *memory = &clr->memory;
    if (!has_tag(clr, start, tag))
        return false;
    uint64_t header = peek_pointer(memory, start - sizeof start);
    uint64_t address = peek_pointer(memory, header + CLR_HEADER_METHOD);
    struct dotnet_method described = dotnet_method_at(memory, address);
    JittedMethod method = {.row = described.row};
    if (described.type)
        method.module = modules_key(clr, module_of(clr, described.type), tag);
    if (memory->failed)
        return false;

    if (described.type) {
        append_bounds(clr, header, out);
    } else {
        g_autofree char *name =
            peek_string(memory, peek_pointer(memory, address + clr->layout.kernel.dynamic_name));
        g_autofree char *shown = g_strdup_printf(
            g_str_has_prefix(name, STUB_PREFIX) ? "[%s]" : "%s", *name ? name : NAMELESS);
        g_byte_array_append(out, (const uint8_t *)shown, strlen(shown) + 1);
    }
    touch_unwind_info(memory, start, header);
    method.size = out->len - sizeof method;
    memcpy(out->data, &method, sizeof method);
    return has_tag(clr, start, tag);
}

const JittedMethod *methods_find(Clr *clr, uint64_t start, uint32_t tag)
{
    FrameCache *cache = clr->node->methods;
    FrameKey key = {clr->serial, start, tag};
    frame_cache_trim(cache);
    const JittedMethod *known = frame_cache_find(cache, key);
    if (known || !process_memory_refill(&clr->memory))
        return known;
    g_autoptr(GByteArray) out = g_byte_array_new();
    g_byte_array_set_size(out, sizeof(JittedMethod));
    clr->memory.failed = false;
    bool found = read_method(clr, start, tag, out);
    if (clr->memory.blocked)
        return NULL;
    if (found)
        return frame_cache_add(cache, key, out->data, out->len);
    /* A dynamic method can come back, with its name and so its tag. */
    return tag ? NULL : frame_cache_add(cache, key, &(JittedMethod){0}, sizeof(JittedMethod));
}
