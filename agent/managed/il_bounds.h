/* The map from a method's machine code to its IL, which the JIT keeps in memory and ReadyToRun in
 * the file (debuginfostore.cpp). The bytes are untrusted. */
#pragma once

#include "agent/elf/cursor.h"

#define IL_HEADER_BYTES 24 /* at most */

/* `header` starts a method's debug information. Gives where in that the map is. */
bool il_bounds_locate(Span header, uint32_t *offset, uint32_t *size);

/* The IL that the byte at `native_offset` is for. `packed` is for the format of .NET 10. */
bool il_bounds_find(Span bounds, bool packed, uint32_t native_offset, uint32_t *il_offset);
