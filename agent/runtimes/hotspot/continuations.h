/* Finds where the JVM keeps a virtual thread's frozen frames. They are in Java objects, which its
 * tables do not describe, so this reads the lists of fields of their classes. */
#pragma once

#include "agent/runtimes/hotspot/vm_tables.h"
#include "bpf/hotspot.h"

/* All zeros if the JVM has no virtual threads, or they cannot be made out. */
struct hotspot_continuations continuations_describe(VmTables tables, unsigned version,
                                                    const struct hotspot_heap *heaps);
