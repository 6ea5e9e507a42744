/* Keeps the functions that BPF has described, and names the words that have them. */
#pragma once

#include "agent/runtimes/common/runtime.h"

typedef struct RubyFunctions RubyFunctions;

RubyFunctions *ruby_functions_new(void);
void ruby_functions_free(RubyFunctions *functions);

/* Takes a struct ruby_function_record, unless room is short and its target has had its share. */
void ruby_functions_add(RubyFunctions *functions, const void *bytes, size_t size);

/* True if it has dropped some, so that BPF must describe all anew. `now` is in microseconds. */
bool ruby_functions_trim(RubyFunctions *functions, int64_t now);

StackId ruby_functions_push(RubyFunctions *functions, uint64_t word, StackTable *table,
                            StackId stack);
