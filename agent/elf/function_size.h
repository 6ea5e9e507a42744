/* Finds where a function ends from its code, for a symbol that has no size. */
#pragma once

#include "agent/elf/cursor.h"

/* How much of `code` is the function that it starts with. `machine` is ELF's number for it. */
uint64_t function_size_of_code(unsigned machine, Span code);
