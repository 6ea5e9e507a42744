/* CPython, which bpf/unwind_python.bpf.h unwinds. */
#pragma once

#include "agent/runtimes/common/runtime.h"

extern const Runtime PYTHON_RUNTIME;
