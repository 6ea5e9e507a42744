#include "agent/runtimes/hotspot/continuations.h"

#include <string.h>

#include "agent/runtimes/hotspot/debug_info.h"
#include "agent/runtimes/hotspot/versions.h"

#define KNOWN_CLASSES "vmClasses::_klasses[static_cast<int>(vmClassID::Object_klass_knum)]"
#define MAX_KNOWN_CLASSES 256
#define MAX_EARLY_BLOBS 64
#define MAX_MEMBERS 256
#define MAX_FIELD_LIST_BYTES 1024

static bool is_symbol(VmTables *tables, uint64_t symbol, const char *text)
{
    char body[64];
    size_t size = strlen(text);
    return symbol &&
           peek_number(tables->memory, symbol + vm_fact(tables, "Symbol::_length"), 2) == size &&
           peek_bytes(tables->memory, symbol + vm_fact(tables, "Symbol::_body"), body, size) &&
           !memcmp(body, text, size);
}

static bool is_constant(VmTables *tables, uint64_t class, uint64_t index, const char *text)
{
    uint64_t entries =
        vm_pointer(tables, class, "InstanceKlass::_constants") + vm_fact(tables, "ConstantPool");
    return is_symbol(tables, peek_pointer(tables->memory, entries + index * sizeof entries), text);
}

/* Among those that the JVM itself refers to. */
static uint64_t find_class(VmTables *tables, const char *name)
{
    uint64_t list = vm_fact(tables, KNOWN_CLASSES);
    for (size_t i = 0; !tables->incomplete && i < MAX_KNOWN_CLASSES; i++) {
        uint64_t class = peek_pointer(tables->memory, list + i * sizeof class);
        if (class && is_symbol(tables, vm_pointer(tables, class, "Klass::_name"), name))
            return class;
    }
    return 0;
}

static uint64_t find_method(VmTables *tables, uint64_t class, const char *name)
{
    uint64_t list = vm_pointer(tables, class, "InstanceKlass::_methods");
    uint32_t count = vm_int(tables, list, "Array<int>::_length");
    for (size_t i = 0; i < MIN(count, MAX_MEMBERS); i++) {
        uint64_t method = vm_pointer(tables, list + i * sizeof method, "Array<Method*>::_data");
        uint64_t constant = vm_pointer(tables, method, "Method::_constMethod");
        if (is_constant(tables, class,
                        (uint16_t)vm_int(tables, constant, "ConstMethod::_name_index"), name))
            return method;
    }
    return 0;
}

/* The offset of a field, or with no name, of the first that the JVM adds; 0 if there is none. An
 * entry is a name, a type, an offset, two sets of flags and its options (fieldInfo.hpp). */
static uint32_t find_field(VmTables *tables, uint32_t options, uint64_t class, const char *name)
{
    uint8_t bytes[MAX_FIELD_LIST_BYTES] = {0};
    uint64_t list = vm_pointer(tables, class, "InstanceKlass::_fieldinfo_stream");
    uint32_t size = vm_int(tables, list, "Array<int>::_length");
    CompressedStream stream = {bytes, MIN(size, sizeof bytes), true};
    peek_bytes(tables->memory, list + vm_fact(tables, "Array<u1>::_data"), bytes, stream.size);

    size_t at = 0;
    uint32_t declared = debug_info_number(stream, &at);
    debug_info_number(stream, &at);
    for (uint32_t i = 0; i <= declared; i++) {
        uint32_t entry[5];
        for (size_t j = 0; j < G_N_ELEMENTS(entry); j++)
            entry[j] = debug_info_number(stream, &at);
        if (at > stream.size)
            break;
        if (i == declared ? !name : name && is_constant(tables, class, entry[0], name))
            return entry[2];
        for (int j = __builtin_popcount(entry[4] & options); j > 0; j--)
            debug_info_number(stream, &at);
    }
    return 0;
}

/* They are among the first things that the JVM puts in a heap of its code cache. */
static void locate_stubs(VmTables *tables, const struct hotspot_heap *heap,
                         struct hotspot_continuations *found)
{
    uint64_t block = heap->start;
    for (int i = 0; block && i < MAX_EARLY_BLOBS && !found->stubs_size; i++) {
        uint64_t blob = block + vm_fact(tables, "HeapBlock");
        uint64_t size = (uint64_t)vm_int(tables, block, "HeapBlock::Header::_length")
                        << heap->segment_bits;
        g_autofree char *name =
            peek_string(tables->memory, vm_pointer(tables, blob, "CodeBlob::_name"));
        if (strstr(name, "continuation")) {
            found->stubs_start = block;
            found->stubs_size = size;
        }
        block = size ? block + size : 0;
    }
}

struct hotspot_continuations continuations_describe(VmTables tables, unsigned version,
                                                    const struct hotspot_heap *heaps)
{
    uint32_t options = java_trait(&tables, version, TRAIT_FIELD_OPTIONS).number;
    Trait compressed = java_trait(&tables, version, TRAIT_COMPRESSED_OOPS);
    uint64_t continuation = find_class(&tables, "jdk/internal/vm/Continuation");
    uint64_t chunk = find_class(&tables, "jdk/internal/vm/StackChunk");
    if (!continuation || !chunk)
        return (struct hotspot_continuations){0};

    struct hotspot_continuations found = {
        .enter_method = find_method(&tables, continuation, "enterSpecial"),
        .reference_base = peek_pointer(tables.memory, compressed.facts[0]),
        .reference_shift = peek_number(tables.memory, compressed.facts[1], sizeof(uint32_t)),
        .tail = find_field(&tables, options, continuation, "tail"),
        .owner = find_field(&tables, options, chunk, NULL),
        .parent = find_field(&tables, options, chunk, "parent"),
        .size = find_field(&tables, options, chunk, "size"),
        .sp = find_field(&tables, options, chunk, "sp"),
        .bottom = find_field(&tables, options, chunk, "bottom"),
        .argument_size = find_field(&tables, options, chunk, "argsize"),
        /* The frames follow the fields. The low bits of this size are flags. */
        .stack = vm_int(&tables, chunk, "Klass::_layout_helper") & ~7U,
    };
    /* References that are declared together lie together. */
    found.reference_size = found.tail - find_field(&tables, options, continuation, "child");
    for (size_t i = 0; i < HOTSPOT_MAX_HEAPS; i++)
        locate_stubs(&tables, &heaps[i], &found);
    bool whole =
        !tables.incomplete && found.enter_method && found.tail && found.owner && found.parent &&
        found.size && found.sp && (found.bottom || found.argument_size) &&
        (found.reference_size == sizeof(uint32_t) || found.reference_size == sizeof(uint64_t));
    return whole ? found : (struct hotspot_continuations){0};
}
