/* Where CPython keeps what the unwinder reads, in its default 64-bit build. */
#pragma once

#include "bpf/python.h"

#define OLDEST_PYTHON 9
#define NEWEST_PYTHON 14

/* For 3.`minor`, or NULL. */
const struct python_layout *python_layout(unsigned minor);
