/* What differs between versions of .NET. */
#pragma once

#include "agent/runtimes/common/process_memory.h"
#include "agent/runtimes/common/runtime.h"
#include "bpf/dotnet.h"

#define OLDEST_DOTNET 8
#define NEWEST_DOTNET 10
#define OLDEST_DOTNET_ON_ARM64 10

typedef struct {
    struct dotnet_process kernel;
    uint32_t module_image; /* a pointer to somewhere in the module's file */
    uint32_t allocator_references;
    uint32_t patchpoint_local_count;
    bool has_module_override; /* CLR_TYPE_MODULE is the module that holds a type, not its own */
    bool image_is_name;       /* which a dynamic assembly has too, in no file */
    bool packs_bounds;
} ClrLayout;

typedef enum {
    CLR_STARTING,
    CLR_READY,
    CLR_UNSUPPORTED,
} ClrState;

ClrState clr_layout_read(ProcessMemory *memory, const RuntimeProcess *process, unsigned version,
                         ClrLayout *layout);
