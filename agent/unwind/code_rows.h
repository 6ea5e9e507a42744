/* Derives unwind rows from the instructions themselves, for code that was built with neither frame
 * pointers nor call-frame information, as musl and BusyBox are. */
#pragma once

#include "agent/unwind/architecture.h"

/* In a binary, and in one call, which takes three times as much memory. */
#define MAX_FOLLOWED_CODE_BYTES ((uint64_t)64 << 20)
#define FOLLOWED_PIECE_BYTES ((uint64_t)8 << 20)

/* `entry_point` is where the program starts, whether or not that is inside `code`. */
void code_rows_write(RowWriter *writer, const Architecture *architecture, ElfRange code,
                     uint64_t entry_point);
