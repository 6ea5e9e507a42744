/* Describes a running JVM: its version, the layout of its structures and where its code is. */
#pragma once

#include "agent/runtimes/hotspot/vm_tables.h"
#include "bpf/hotspot.h"

/* What only naming needs. */
typedef struct {
    struct hotspot_part metadata, places, places_end;
    uint32_t place_size, place_pc, place_scope; /* a PcDesc */
    uint32_t const_flags;
    bool zero_excluded; /* as in a CompressedStream */
} NamingLayout;

typedef struct {
    unsigned version; /* 8, 11, ... */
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
