/* What the parts of this runtime know of one .NET process. */
#pragma once

#include "agent/process/quota.h"
#include "agent/runtimes/common/frame_cache.h"
#include "agent/runtimes/dotnet/versions.h"

/* For the whole node. */
typedef struct {
    int clrs_fd;
    FrameCache *methods;
    GHashTable *modules;
    Quota module_quota; /* each holds a descriptor */
    int64_t modules_swept;
    uint64_t serials;
} Clrs;

typedef struct {
    Clrs *node;
    uint64_t serial;
    ProcessMemory memory;
    ClrLayout layout;
    int64_t first_seen;
} Clr;
