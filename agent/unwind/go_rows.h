/* Unwind rows for Go, from the frame sizes in its pclntab. */
#pragma once

#include "agent/elf/go_table.h"
#include "agent/unwind/architecture.h"

void go_rows_write(RowWriter *writer, const Architecture *architecture, const GoTable *table,
                   const GoFunction *function);
