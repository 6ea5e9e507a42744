/* HotSpot describes its own structures in tables that libjvm exports for debuggers (vmStructs.cpp).
 * They are in every build, with or without symbols. This looks things up in a process's. */
#pragma once

#include "agent/runtimes/common/process_memory.h"
#include "agent/symbols/symbolizer.h"

typedef struct {
    ProcessMemory *memory;
    GHashTable *facts;
    bool incomplete; /* a fact that was asked for is missing */
} VmTables;

/* `bias` leads from an address in `library` to one in the process. */
VmTables vm_tables_read(ProcessMemory *memory, const Binary *library, uint64_t bias);
void vm_tables_clear(VmTables *tables);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(VmTables, vm_tables_clear)

/* A field's offset or a static field's address by "Type::field", and a size by "Type". */
uint64_t vm_fact(VmTables *tables, const char *name);
bool vm_has_fact(const VmTables *tables, const char *name);

/* The value of a field. `object` is 0 for a static one. */
uint64_t vm_pointer(VmTables *tables, uint64_t object, const char *name);
uint32_t vm_int(VmTables *tables, uint64_t object, const char *name);
