/* What the agent needs to know about a file before anything is resolved. It holds no pointer, so a
 * parser child sends it as it is. */
#pragma once

#include "agent/elf/exports.h"
#include "agent/elf/load_segment.h"

#define MAX_LOAD_SEGMENTS 16
#define MAX_BUILD_ID_BYTES 64

typedef struct {
    LoadSegment segments[MAX_LOAD_SEGMENTS];
    Export exports[EXPORT_COUNT];
    uint32_t segment_count;
    uint32_t has_dwarf;
    uint32_t is_go;
    uint32_t is_assembly; /* of .NET's, and so no ELF file at all */
    uint32_t debug_link_crc;
    char build_id[2 * MAX_BUILD_ID_BYTES + 1];
    char debug_link[256];
    char shared_debug_build_id[2 * MAX_BUILD_ID_BYTES + 1];
    char shared_debug_path[1024];
} ElfSummary;
