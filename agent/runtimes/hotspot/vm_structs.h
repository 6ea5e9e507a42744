/* HotSpot describes its own structures in tables that libjvm exports for debuggers (vmStructs.cpp).
 * This reads from them where everything is. */
#pragma once

#include "agent/runtimes/common/process_memory.h"
#include "agent/symbols/symbolizer.h"
#include "bpf/hotspot.h"

/* The offsets that only naming needs. */
typedef struct {
    uint32_t nmethod_metadata, nmethod_scopes, nmethod_places, nmethod_places_end;
    uint32_t place_size, place_pc, place_scope; /* a PcDesc */
    uint32_t const_flags;
} NamingLayout;

typedef struct {
    unsigned version; /* 17, 21, ... */
    char release[32]; /* such as "21.0.10+7" */
    struct hotspot_process kernel;
    NamingLayout naming;
} JvmDescription;

typedef enum {
    JVM_READY,
    JVM_STARTING,
    JVM_UNSUPPORTED,
} JvmState;

/* `bias` leads from an address in `library` to one in the process. */
JvmState vm_structs_describe(ProcessMemory *memory, const Binary *library, uint64_t bias,
                             JvmDescription *jvm);
