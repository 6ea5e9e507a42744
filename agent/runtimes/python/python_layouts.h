/* Where CPython keeps what the unwinder reads, in a 64-bit build. */
#pragma once

#include "bpf/python.h"

#define OLDEST_PYTHON 8
#define NEWEST_PYTHON 15

/* For 3.`minor`, or NULL. */
const struct python_layout *python_layout(unsigned minor);
