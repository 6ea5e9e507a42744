#include "agent/runtimes/hotspot/vm_tables.h"

#define MAX_TABLE_ENTRIES 4096

typedef struct {
    ProcessMemory *memory;
    const Binary *binary;
    uint64_t bias;
} Library;

static uint64_t exported(const Library *library, ExportName name)
{
    return peek_pointer(library->memory,
                        library->bias + binary_export(library->binary, name).address);
}

static void read_fields(const Library *library, GHashTable *facts)
{
    ProcessMemory *memory = library->memory;
    uint64_t entry = exported(library, EXPORT_gHotSpotVMStructs);
    uint64_t stride = exported(library, EXPORT_gHotSpotVMStructEntryArrayStride);
    uint64_t type_at = exported(library, EXPORT_gHotSpotVMStructEntryTypeNameOffset);
    uint64_t field_at = exported(library, EXPORT_gHotSpotVMStructEntryFieldNameOffset);
    uint64_t offset_at = exported(library, EXPORT_gHotSpotVMStructEntryOffsetOffset);
    uint64_t address_at = exported(library, EXPORT_gHotSpotVMStructEntryAddressOffset);
    for (int i = 0; stride && i < MAX_TABLE_ENTRIES; i++, entry += stride) {
        g_autofree char *type = peek_string(memory, peek_pointer(memory, entry + type_at));
        if (!*type)
            break;
        g_autofree char *field = peek_string(memory, peek_pointer(memory, entry + field_at));
        uint64_t address = peek_pointer(memory, entry + address_at);
        uint64_t value = address ? address : peek_pointer(memory, entry + offset_at);
        g_hash_table_insert(facts, g_strconcat(type, "::", field, NULL), (void *)value);
    }
}

static void read_sizes(const Library *library, GHashTable *facts)
{
    ProcessMemory *memory = library->memory;
    uint64_t entry = exported(library, EXPORT_gHotSpotVMTypes);
    uint64_t stride = exported(library, EXPORT_gHotSpotVMTypeEntryArrayStride);
    uint64_t type_at = exported(library, EXPORT_gHotSpotVMTypeEntryTypeNameOffset);
    uint64_t size_at = exported(library, EXPORT_gHotSpotVMTypeEntrySizeOffset);
    for (int i = 0; stride && i < MAX_TABLE_ENTRIES; i++, entry += stride) {
        g_autofree char *type = peek_string(memory, peek_pointer(memory, entry + type_at));
        if (!*type)
            break;
        g_hash_table_insert(facts, g_steal_pointer(&type),
                            (void *)peek_pointer(memory, entry + size_at));
    }
}

VmTables vm_tables_read(ProcessMemory *memory, const Binary *library, uint64_t bias)
{
    VmTables tables = {memory, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    read_fields(&(Library){memory, library, bias}, tables.facts);
    read_sizes(&(Library){memory, library, bias}, tables.facts);
    return tables;
}

void vm_tables_clear(VmTables *tables)
{
    g_hash_table_unref(tables->facts);
}

uint64_t vm_fact(VmTables *tables, const char *name)
{
    tables->incomplete |= !vm_has_fact(tables, name);
    return (uint64_t)g_hash_table_lookup(tables->facts, name);
}

bool vm_has_fact(const VmTables *tables, const char *name)
{
    return g_hash_table_contains(tables->facts, name);
}

uint64_t vm_pointer(VmTables *tables, uint64_t object, const char *name)
{
    return peek_pointer(tables->memory, object + vm_fact(tables, name));
}

uint32_t vm_int(VmTables *tables, uint64_t object, const char *name)
{
    return peek_number(tables->memory, object + vm_fact(tables, name), sizeof(uint32_t));
}
