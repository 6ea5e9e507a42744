/* Opens the file that a .NET module was loaded from. Unless it has precompiled code, that is mapped
 * as data, which the address space does not list. One that was loaded from bytes is shared memory,
 * which opens as a file does. */
#pragma once

#include "agent/runtimes/common/runtime.h"

typedef struct {
    Binary *binary;    /* a new reference, or NULL */
    uint64_t position; /* of the address, in the file */
    bool is_emitted;   /* the address is in no file */
    size_t work;       /* the bytes of /proc that were read */
} ModuleFile;

ModuleFile module_file_open(const RuntimeProcess *process, uint64_t address);
