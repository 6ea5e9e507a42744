/* The kernel's integer types, for headers that BPF programs and the agent share. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>
