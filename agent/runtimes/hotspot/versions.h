/* All that differs between versions of HotSpot, in one table. */
#pragma once

#include "agent/runtimes/hotspot/vm_tables.h"

#define OLDEST_JAVA 8
#define NEWEST_JAVA 28

/* Each has up to three facts from the JVM's tables, or a number. */
typedef enum {
    /* Parts of compiled code, with the fields of a struct hotspot_part. */
    TRAIT_CODE,
    TRAIT_VERIFIED_ENTRY,
    TRAIT_DEOPT_HANDLER,
    TRAIT_DEOPT_MH_HANDLER,
    TRAIT_METADATA,
    TRAIT_SCOPES,
    TRAIT_PLACES,
    TRAIT_PLACES_END,

    TRAIT_NMETHOD_METHOD,
    TRAIT_CONST_FLAGS,
    TRAIT_SOURCE_FILE,        /* in the constant pool, or else in the class */
    TRAIT_CODE_HEAPS,         /* the only one; or else their list, and its length */
    TRAIT_ARCHIVE,            /* its start and end; or else the file that lists its regions */
    TRAIT_COMPRESSED_OOPS,    /* their base and shift */
    TRAIT_ZERO_EXCLUDED,      /* whether compressed numbers keep clear of the byte 0 */
    TRAIT_BYTECODE_SLOT,      /* as in struct hotspot_layout */
    TRAIT_CALLER_SP_REGISTER, /* likewise */
    TRAIT_FIELD_OPTIONS,      /* the flags of a Java field that each add a number to its entry */
} TraitName;

typedef struct {
    uint64_t facts[3]; /* 0 for one that is left out */
    uint32_t number;
} Trait;

/* Java's version: 8, 11, ... It is 0 until the JVM has set it. */
unsigned java_version(VmTables *tables);

/* Sets `incomplete` if the JVM lacks the trait's facts. */
Trait java_trait(VmTables *tables, unsigned version, TraitName name);
