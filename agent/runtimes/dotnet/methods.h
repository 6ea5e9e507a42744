/* Reads what the runtime knows of a method that the JIT has compiled: which it is, and which IL
 * each part of its code is for. Its name and lines are in its module's files. */
#pragma once

#include "agent/runtimes/dotnet/modules.h"

typedef struct {
    ModuleKey module; /* zeros for a dynamic method */
    uint32_t row;
    uint32_t size;
    uint8_t bytes[]; /* its map for il_bounds_find; or a dynamic method's name, with its NUL */
} JittedMethod;

/* For the code at `start` that had `tag`. It is lent until the next call. One that makes no sense
 * has neither a module nor a name. NULL if it has gone, or cannot be read at present. */
const JittedMethod *methods_find(Clr *clr, uint64_t start, uint32_t tag);
