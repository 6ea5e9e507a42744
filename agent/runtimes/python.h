/* CPython, which bpf/unwind_python.bpf.h unwinds. */
#pragma once

#include "agent/runtimes/runtime.h"

extern const Runtime PYTHON_RUNTIME;
