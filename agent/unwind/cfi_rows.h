/* Runs a function's call-frame instructions once, writing a row wherever the state changes.
 * libdw can only give the state at one address, by running them from the start each time. */
#pragma once

#include "agent/unwind/architecture.h"
#include "agent/unwind/cfi_entry.h"

void cfi_rows_write(RowWriter *writer, const Architecture *architecture, const CfiEntry *entry);
