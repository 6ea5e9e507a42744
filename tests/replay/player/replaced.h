/* The functions whose calls from the agent the linker leads to the player. mk/replay.mk reads this
 * list. */
#pragma once

#include <sys/uio.h>

#include "agent/files/errand.h"
#include "agent/process/procfs.h"
#include "agent/runtimes/dotnet/module_file.h"

#define REPLACED(name) typeof(name) __wrap_##name, __real_##name

REPLACED(binary_push_frames);
REPLACED(binary_request_unwind_table);
REPLACED(binary_resolve);
REPLACED(errand_run);
REPLACED(module_file_open);
REPLACED(process_vm_readv);
REPLACED(procfs_identity);
REPLACED(procfs_open_root);
REPLACED(procfs_open_vdso);
