/* What a node's kernel allows, as far as its Node object tells. */
#pragma once

#include "cli/diagnose/checklist.h"

typedef struct {
    Verdict verdict;
    const char *finding;
    const char *fix; /* or NULL */
} KernelSupport;

/* Takes the members of status.nodeInfo. Equal findings have equal pointers. */
const KernelSupport *kernel_support(const char *system, const char *architecture,
                                    const char *release);
