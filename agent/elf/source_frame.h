/* What one address stands for: a function, and those that were inlined into it there. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "agent/elf/reach.h"

#define MAX_INLINE_DEPTH 64

/* The strings are borrowed from whatever found them, until its next lookup. */
typedef struct {
    const char *name; /* as the compiler wrote it, so perhaps mangled; NULL if unknown */
    const char *file; /* NULL if unknown */
    uint32_t line;
    uint32_t start_line;
} SourceFrame;

/* The real function comes first, and the innermost inlined one last. */
typedef struct {
    SourceFrame frames[MAX_INLINE_DEPTH];
    unsigned count;
    Reach reach;     /* of this same chain, where that is known */
    bool mangled;    /* false for Go and the kernel, whose names are shown as they are */
    bool is_managed; /* a .NET method */
} SourceChain;
