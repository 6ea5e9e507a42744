/* Derives unwind rows from the instructions themselves, for code that was built with neither frame
 * pointers nor call-frame information, as musl and BusyBox are. */
#pragma once

#include "agent/unwind/architecture.h"

/* It takes three bytes of memory for each byte of code. */
#define MAX_FOLLOWED_CODE_BYTES (8u << 20)

/* `entry_point` is where the program starts, whether or not that is inside `code`. */
void code_rows_write(RowWriter *writer, const Architecture *architecture, ElfRange code,
                     uint64_t entry_point);
