/* The format is in the runtime's design note readytorun-format. */
#include "agent/managed/ready_to_run.h"

#include <glib.h>

#include "agent/managed/il_bounds.h"

/* Of the format, not of .NET. */
#define PACKED_BOUNDS_VERSION 16
#define NEWEST_VERSION 16

#define MAX_SECTIONS 64
#define MAX_FUNCTIONS (4 << 20)
#define MAX_SIGNATURE_BYTES 4096
#define MAX_TYPE_DEPTH 64
#define ARRAY_BLOCK 16

enum {
    SECTION_FUNCTIONS = 102,
    SECTION_METHOD_ENTRIES = 103,
    SECTION_DEBUG_INFO = 105,
    SECTION_INSTANCE_ENTRIES = 109,
    SECTION_HOT_COLD_MAP = 120,
};

enum {
    SIGNATURE_HAS_ARGUMENTS = 0x04,
    SIGNATURE_HAS_SLOT = 0x08,
    SIGNATURE_IS_REFERENCE = 0x10,
    SIGNATURE_IS_CONSTRAINED = 0x20,
    SIGNATURE_HAS_OWNER = 0x40,
    SIGNATURE_HAS_MODULE = 0x80,
};

enum {
    ELEMENT_STRING = 0x0e, /* the last of those that start the list and need nothing more */
    ELEMENT_POINTER = 0x0f,
    ELEMENT_REFERENCE = 0x10,
    ELEMENT_STRUCT = 0x11,
    ELEMENT_CLASS = 0x12,
    ELEMENT_TYPE_PARAMETER = 0x13,
    ELEMENT_ARRAY = 0x14,
    ELEMENT_INSTANCE = 0x15,
    ELEMENT_TYPED_REFERENCE = 0x16,
    ELEMENT_NATIVE_INT = 0x18,
    ELEMENT_NATIVE_UINT = 0x19,
    ELEMENT_FUNCTION = 0x1b,
    ELEMENT_OBJECT = 0x1c,
    ELEMENT_VECTOR = 0x1d,
    ELEMENT_METHOD_PARAMETER = 0x1e,
    ELEMENT_ANY_CLASS = 0x3e,
    ELEMENT_IN_MODULE = 0x3f,
};

/* In place of a function's method. */
#define HANDLER 0
#define FOREIGN UINT32_MAX

struct NativeMethods {
    const Assembly *assembly;
    Span functions, debug_info;
    uint32_t count;
    bool missed_some; /* so a function with no method may not be a handler */
    uint32_t rows[];
};

static unsigned version_of(const Assembly *assembly)
{
    return span_uint(assembly->native, 4, 2);
}

/* A section's structures may refer to what lies beyond it. */
static Span find_section(const Assembly *assembly, unsigned type, uint32_t *size)
{
    Cursor cursor = cursor_at(assembly->native, 12);
    uint32_t count = cursor_uint(&cursor, 4);
    for (uint32_t i = 0; i < MIN(count, MAX_SECTIONS); i++) {
        uint32_t found = cursor_uint(&cursor, 4), rva = cursor_uint(&cursor, 4);
        *size = cursor_uint(&cursor, 4);
        if (found == type && *size)
            return assembly_at(assembly, rva);
    }
    *size = 0;
    return (Span){0};
}

static size_t function_bytes(const Assembly *assembly)
{
    return assembly->is_arm64 ? 8 : 12;
}

Span ready_to_run_functions(const Assembly *assembly)
{
    uint32_t size;
    Span section = find_section(assembly, SECTION_FUNCTIONS, &size);
    return span_slice(section, 0, size);
}

uint32_t ready_to_run_function_count(const Assembly *assembly, Span functions)
{
    return MIN(functions.size / function_bytes(assembly), MAX_FUNCTIONS);
}

NativeFunction ready_to_run_function(const Assembly *assembly, Span functions, uint32_t index)
{
    Span entry = span_from(functions, index * function_bytes(assembly));
    NativeFunction function = {span_uint(entry, 0, 4)};
    function.unwind_info = assembly_at(assembly, span_uint(entry, function_bytes(assembly) - 4, 4));
    function.length = assembly->is_arm64 ? 4 * (span_uint(function.unwind_info, 0, 4) & 0x3ffff)
                                         : span_uint(entry, 4, 4) - function.rva;
    return function;
}

/* The ones at the bottom of its first byte say how many more a number has. Gives its bits too. */
static uint32_t read_sized(Cursor *cursor, unsigned *bits)
{
    unsigned size = __builtin_ctz(~(unsigned)span_uint(cursor->rest, 0, 1)) + 1;
    *bits = size > 4 ? 32 : 7 * size;
    return size > 4 ? cursor_uint(cursor, 5) >> 8 : cursor_uint(cursor, size) >> size;
}

static uint32_t read_unsigned(Cursor *cursor)
{
    unsigned bits;
    return read_sized(cursor, &bits);
}

static int64_t read_signed(Cursor *cursor)
{
    unsigned bits;
    int64_t value = read_sized(cursor, &bits);
    return value - (value >> (bits - 1) << bits);
}

static uint64_t position_in(Span span, const Cursor *cursor)
{
    return span.size - cursor->rest.size;
}

/* A sparse array has a binary tree for each block. The cursor has failed if there is no element. */
static Cursor array_element(Span array, uint32_t index)
{
    Cursor cursor = {.rest = array};
    uint32_t header = read_unsigned(&cursor);
    size_t width = 1U << MIN(header & 3, 2);
    if (index >= header >> 2)
        return (Cursor){.failed = true};
    cursor = cursor_at(cursor.rest, span_uint(cursor.rest, index / ARRAY_BLOCK * width, width));
    for (uint32_t bit = ARRAY_BLOCK / 2; bit && !cursor.failed; bit /= 2) {
        Span node = cursor.rest;
        uint32_t value = read_unsigned(&cursor);
        if (index & bit && value & 2)
            cursor = cursor_at(node, value >> 2);
        else if (index & bit || !(value & 1))
            return value == index % ARRAY_BLOCK << 2 ? cursor : (Cursor){.failed = true};
    }
    return cursor;
}

static void skip_numbers(Cursor *cursor)
{
    for (uint32_t count = cursor_compressed(cursor); count && !cursor->failed; count--)
        cursor_compressed(cursor);
}

// NOLINTNEXTLINE(misc-no-recursion): to MAX_TYPE_DEPTH
static void skip_types(Cursor *cursor, uint32_t count, unsigned depth)
{
    cursor->failed |= depth > MAX_TYPE_DEPTH;
    for (; count && !cursor->failed; count--) {
        unsigned element = cursor_uint(cursor, 1);
        switch (element) {
        case ELEMENT_STRUCT:
        case ELEMENT_CLASS:
        case ELEMENT_TYPE_PARAMETER:
        case ELEMENT_METHOD_PARAMETER:
            cursor_compressed(cursor);
            break;
        case ELEMENT_IN_MODULE:
            cursor_compressed(cursor);
            count++;
            break;
        case ELEMENT_POINTER:
        case ELEMENT_REFERENCE:
        case ELEMENT_VECTOR:
            count++;
            break;
        case ELEMENT_ARRAY:
            skip_types(cursor, 1, depth + 1);
            if (cursor_compressed(cursor)) { /* its rank, and then its sizes and lower bounds */
                skip_numbers(cursor);
                skip_numbers(cursor);
            }
            break;
        case ELEMENT_INSTANCE:
            skip_types(cursor, 1, depth + 1);
            skip_types(cursor, cursor_compressed(cursor), depth + 1);
            break;
        case ELEMENT_FUNCTION:
            cursor_uint(cursor, 1);
            skip_types(cursor, cursor_compressed(cursor) + 1, depth + 1);
            break;
        case ELEMENT_TYPED_REFERENCE:
        case ELEMENT_NATIVE_INT:
        case ELEMENT_NATIVE_UINT:
        case ELEMENT_OBJECT:
        case ELEMENT_ANY_CLASS:
            break;
        default:
            cursor->failed |= element > ELEMENT_STRING;
        }
    }
}

/* The method's row, or FOREIGN. */
static uint32_t read_signature(Cursor *cursor)
{
    uint32_t flags = cursor_compressed(cursor);
    bool foreign = flags & (SIGNATURE_HAS_SLOT | SIGNATURE_IS_REFERENCE | SIGNATURE_HAS_MODULE);
    if (flags & SIGNATURE_HAS_MODULE)
        cursor_compressed(cursor);
    if (flags & SIGNATURE_HAS_OWNER) {
        bool is_instance = span_uint(cursor->rest, 0, 1) == ELEMENT_INSTANCE;
        foreign |= span_uint(cursor->rest, is_instance, 1) == ELEMENT_IN_MODULE;
        skip_types(cursor, 1, 0);
    }
    uint32_t row = cursor_compressed(cursor);
    if (flags & SIGNATURE_HAS_ARGUMENTS)
        skip_types(cursor, cursor_compressed(cursor), 0);
    if (flags & SIGNATURE_IS_CONSTRAINED)
        skip_types(cursor, 1, 0);
    return foreign || !row ? FOREIGN : row;
}

/* Methods whose code is the same may share it, and then it has no one name. */
static void read_entry(NativeMethods *methods, Cursor *entry, uint32_t row)
{
    uint32_t number = read_unsigned(entry), index = number >> (number & 1 ? 2 : 1);
    if (entry->failed || index >= methods->count)
        methods->missed_some = true;
    else
        methods->rows[index] = methods->rows[index] && methods->rows[index] != row ? FOREIGN : row;
}

/* A hash table, whose buckets lie end to end. Each item is a byte of hash and a distance. */
static void read_instances(NativeMethods *methods, Span table)
{
    unsigned header = span_uint(table, 0, 1);
    size_t width = 1U << MIN(header & 3, 2);
    Span buckets = span_from(table, 1);
    uint64_t end = span_uint(buckets, width << MIN(header >> 2, 31), width);
    Cursor items = cursor_at(buckets, span_uint(buckets, 0, width));
    for (uint32_t i = 0; i < MAX_FUNCTIONS && position_in(buckets, &items) < end && !items.failed;
         i++) {
        cursor_uint(&items, 1);
        uint64_t from = position_in(buckets, &items);
        Cursor entry = cursor_at(buckets, from + read_signed(&items));
        entry.rest = span_slice(entry.rest, 0, MAX_SIGNATURE_BYTES);
        read_entry(methods, &entry, read_signature(&entry));
    }
}

NativeMethods *native_methods_new(const Assembly *assembly, const Metadata *metadata)
{
    Span functions = ready_to_run_functions(assembly);
    uint32_t size, count = version_of(assembly) <= NEWEST_VERSION
                               ? ready_to_run_function_count(assembly, functions)
                               : 0;
    NativeMethods *methods = g_malloc0(sizeof *methods + count * sizeof *methods->rows);
    *methods = (NativeMethods){assembly, functions,
                               find_section(assembly, SECTION_DEBUG_INFO, &size), count};
    Span entries = find_section(assembly, SECTION_METHOD_ENTRIES, &size);
    for (uint32_t i = 0; count && i < metadata->tables[TABLE_METHOD_DEF].count; i++) {
        Cursor entry = array_element(entries, i);
        if (!entry.failed)
            read_entry(methods, &entry, i + 1);
    }
    read_instances(methods, find_section(assembly, SECTION_INSTANCE_ENTRIES, &size));
    /* The cold parts of methods come after all the rest. */
    methods->missed_some |= find_section(assembly, SECTION_HOT_COLD_MAP, &size).size > 0;
    return methods;
}

void native_methods_free(NativeMethods *methods)
{
    g_free(methods);
}

static uint32_t start_of(const NativeMethods *methods, uint32_t index)
{
    return span_uint(methods->functions, index * function_bytes(methods->assembly), 4);
}

/* Methods with the same information share it: all but the first say how far back it is. */
static bool find_il_offset(const NativeMethods *methods, uint32_t index, uint32_t native_offset,
                           uint32_t *il_offset)
{
    Cursor cursor = array_element(methods->debug_info, index);
    uint64_t at = position_in(methods->debug_info, &cursor);
    uint32_t back = read_unsigned(&cursor), offset, size;
    Span info = back ? span_from(methods->debug_info, at - back) : cursor.rest;
    return !cursor.failed &&
           il_bounds_locate(span_slice(info, 0, IL_HEADER_BYTES), &offset, &size) &&
           il_bounds_find(span_slice(info, offset, size),
                          version_of(methods->assembly) >= PACKED_BOUNDS_VERSION, native_offset,
                          il_offset);
}

MethodPlace native_methods_find(const NativeMethods *methods, uint32_t rva)
{
    uint32_t index = 0;
    for (uint32_t count = methods->count; count > 1; count -= count / 2)
        if (start_of(methods, index + count / 2) <= rva)
            index += count / 2;
    NativeFunction function = ready_to_run_function(methods->assembly, methods->functions, index);
    if (!methods->count || rva - function.rva >= function.length)
        return (MethodPlace){0};
    while (index && methods->rows[index] == HANDLER && !methods->missed_some)
        index--;
    MethodPlace place = {methods->rows[index] == FOREIGN ? 0 : methods->rows[index]};
    place.has_il_offset =
        find_il_offset(methods, index, rva - start_of(methods, index), &place.il_offset);
    return place;
}
