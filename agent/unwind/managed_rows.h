/* Unwind rows for .NET's precompiled code. */
#pragma once

#include "agent/managed/managed_file.h"
#include "agent/unwind/row_writer.h"

void managed_rows_write(RowWriter *writer, const ManagedFile *file);
