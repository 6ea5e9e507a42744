/* Java frames from HotSpot 17 and 21. bpf/unwind_hotspot.bpf.h walks them. */
#pragma once

#include "agent/runtimes/common/runtime.h"

extern const Runtime HOTSPOT_RUNTIME;
