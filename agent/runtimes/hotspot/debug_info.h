/* Decodes HotSpot's compressed debug information. Any bytes are safe to pass. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HOTSPOT_MAX_INLINE_DEPTH 64

typedef struct {
    const uint8_t *bytes;
    size_t size;
    bool zero_excluded; /* newer versions keep the byte 0 out of their numbers */
} CompressedStream;

/* One of the methods that are active at an instruction. */
typedef struct {
    uint32_t method; /* in the nmethod's metadata, from 1 */
    int32_t bytecode;
} Scope;

/* The number at `*at`, which moves on. Past the end, it exceeds the size. */
uint32_t debug_info_number(CompressedStream stream, size_t *at);

/* The line of a bytecode in a method's line table, or 0. */
uint32_t debug_info_line(CompressedStream table, uint32_t bytecode);

/* Fills `scopes` with the chain that starts at `offset`, innermost first. Returns its length, or 0
 * if it is damaged or longer than HOTSPOT_MAX_INLINE_DEPTH. */
unsigned debug_info_scopes(CompressedStream stream, uint32_t offset, Scope *scopes);
