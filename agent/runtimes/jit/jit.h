/* Names for the code of any JIT that writes a perf map. The native unwinder crosses such code by
 * its frame pointers, so there is no BPF part. */
#pragma once

#include "agent/runtimes/common/runtime.h"

/* Memory for names. Past either, a process's oldest are dropped. */
#define JIT_PROCESS_BYTES ((size_t)16 << 20)
#define JIT_NODE_BYTES ((size_t)32 << 20)

extern const Runtime JIT_RUNTIME;
