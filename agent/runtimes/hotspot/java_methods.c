/* A method's tag is worked out from the very bytes that are kept, and it is cached under that tag.
 * So whatever the JVM does during the reading, a frame gets only what BPF saw. */
#include "agent/runtimes/hotspot/java_methods.h"

#include <string.h>

#include "agent/runtimes/hotspot/debug_info.h"
#include "lib/base/text.h"

#define HAS_LINE_TABLE 1 /* in ConstMethod's flags */
#define LAMBDA_MARK "$$Lambda"
#define MAX_LINE_TABLE_BYTES (64 << 10)

/* Followed by its name and its file, which end in NUL, and its line table. */
struct JavaMethod {
    uint32_t file_at, lines_at, lines_size;
    bool zero_excluded;
    char bytes[];
};

typedef struct {
    Jvm *jvm;
    const struct hotspot_layout *layout;
    uint64_t constant_address;
    struct hotspot_header constant, pool;
    uint64_t hash; /* of the texts so far */
} Reading;

/* A new copy of up to `limit` bytes, padded with zeros. */
static void *read_text(Reading *reading, uint64_t address, uint64_t size, size_t limit)
{
    __u64 *words = g_new0(__u64, MIN(size, limit) / sizeof *words + 1);
    peek_bytes(&reading->jvm->memory, address, words, MIN(size, limit));
    reading->hash = hotspot_mix_text(reading->hash, words, size);
    return words;
}

static char *read_symbol(Reading *reading, uint64_t symbol)
{
    uint64_t hash = reading->hash;
    uint64_t length =
        symbol ? peek_number(&reading->jvm->memory, symbol + reading->layout->symbol_length, 2) : 0;
    char *text =
        read_text(reading, symbol + reading->layout->symbol_body, length, HOTSPOT_TEXT_BYTES);
    if (!symbol || hotspot_in_archive(&reading->jvm->description.kernel, symbol))
        reading->hash = hotspot_mix(hash, symbol);
    return text_from_java(text);
}

static char *read_constant(Reading *reading, uint16_t index)
{
    const struct hotspot_layout *layout = reading->layout;
    /* A method handle's intrinsic has a tiny pool, with the file's index in another. */
    if (!index || index >= (uint32_t)hotspot_field(&reading->pool, layout->pool_length))
        return read_symbol(reading, 0);
    uint64_t entries = hotspot_field(&reading->constant, layout->const_pool) + layout->pool_size;
    return read_symbol(reading,
                       peek_pointer(&reading->jvm->memory, entries + index * sizeof entries));
}

/* The table follows the bytecodes. Only decoding finds its end, so this takes all that follows. */
static void append_line_table(Reading *reading, GString *out)
{
    const struct hotspot_layout *layout = reading->layout;
    uint64_t start = reading->constant_address + layout->const_size +
                     (uint16_t)hotspot_field(&reading->constant, layout->const_code_size);
    uint64_t size = hotspot_tables_size(layout, &reading->constant);
    g_autofree char *tables = read_text(reading, start, size, MAX_LINE_TABLE_BYTES);
    uint32_t flags_at = reading->jvm->description.naming.const_flags;
    if (hotspot_field(&reading->constant, flags_at) & HAS_LINE_TABLE)
        g_string_append_len(out, tables, (gssize)MIN(size, MAX_LINE_TABLE_BYTES));
}

static bool read_headers(Reading *reading, uint64_t method)
{
    const struct hotspot_layout *layout = reading->layout;
    ProcessMemory *memory = &reading->jvm->memory;
    reading->constant_address = peek_pointer(memory, method + layout->method_const);
    return reading->constant_address &&
           peek_bytes(memory, reading->constant_address, &reading->constant, layout->const_size) &&
           peek_bytes(memory, hotspot_field(&reading->constant, layout->const_pool), &reading->pool,
                      layout->pool_size);
}

static uint16_t source_file_index(Reading *reading, uint64_t class)
{
    const struct hotspot_layout *layout = reading->layout;
    return layout->class_source_file
               ? peek_number(&reading->jvm->memory, class + layout->class_source_file, 2)
               : hotspot_field(&reading->pool, layout->pool_source_file);
}

/* A generated class's address, and a lambda's number, would keep pods from adding up. */
static void drop_serial(char *class)
{
    char *lambda = strstr(class, LAMBDA_MARK "$"), *address = strstr(class, "+0x");
    if (address)
        *address = '\0';
    if (lambda)
        lambda[strlen(LAMBDA_MARK)] = '\0';
}

static FrameKey key_of(const Jvm *jvm, uint64_t address, uint32_t tag)
{
    return (FrameKey){jvm->serial, WORD_VALUE(address), tag};
}

static const JavaMethod *read_method(Jvm *jvm, uint64_t address)
{
    const struct hotspot_layout *layout = &jvm->description.kernel.layout;
    Reading reading = {jvm, layout};
    if (!read_headers(&reading, address))
        return NULL;
    uint64_t class = hotspot_field(&reading.pool, layout->pool_class);
    g_autofree char *holder =
        read_symbol(&reading, peek_pointer(&jvm->memory, class + layout->class_name));
    g_autofree char *name =
        read_constant(&reading, hotspot_field(&reading.constant, layout->const_name));
    g_autofree char *file = read_constant(&reading, source_file_index(&reading, class));
    drop_serial(holder);

    const size_t start = offsetof(JavaMethod, bytes);
    g_autoptr(GString) out = g_string_set_size(g_string_new(NULL), start);
    JavaMethod method = {.zero_excluded = jvm->description.naming.zero_excluded};
    g_string_append_printf(out, "%s.%s%c", g_strdelimit(holder, "/", '.'), name, '\0');
    method.file_at = out->len - start;
    g_string_append_len(out, file, (gssize)strlen(file) + 1);
    method.lines_at = out->len - start;
    append_line_table(&reading, out);
    method.lines_size = out->len - start - method.lines_at;
    memcpy(out->str, &method, start);
    if (jvm->memory.failed || !*holder || !*name)
        return NULL;

    bool archived = hotspot_in_archive(&jvm->description.kernel, address);
    FrameKey key = key_of(jvm, address, archived ? 0 : reading.hash);
    const JavaMethod *known = frame_cache_find(jvm->cache, key);
    return known ? known : frame_cache_add(jvm->cache, key, out->str, out->len);
}

const JavaMethod *java_method_find(Jvm *jvm, uint64_t address, uint32_t tag)
{
    FrameKey key = key_of(jvm, address, tag);
    const JavaMethod *known = frame_cache_find(jvm->cache, key);
    return known || !read_method(jvm, address) ? known : frame_cache_find(jvm->cache, key);
}

const JavaMethod *java_method_at(Jvm *jvm, uint64_t address)
{
    return hotspot_in_archive(&jvm->description.kernel, address) ? java_method_find(jvm, address, 0)
                                                                 : read_method(jvm, address);
}

const char *java_method_name(const JavaMethod *method)
{
    return method->bytes;
}

const char *java_method_file(const JavaMethod *method)
{
    return method->bytes + method->file_at;
}

uint32_t java_method_line(const JavaMethod *method, uint32_t bytecode)
{
    CompressedStream lines = {(const uint8_t *)method->bytes + method->lines_at, method->lines_size,
                              method->zero_excluded};
    return debug_info_line(lines, bytecode);
}
