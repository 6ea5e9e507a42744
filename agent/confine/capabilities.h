/* The calling thread's capabilities, as bits. Threads that it starts later inherit them. */
#pragma once

#include <linux/capability.h>
#include <stdbool.h>
#include <stdint.h>

#define CAPABILITY(name) (UINT64_C(1) << CAP_##name)

uint64_t capabilities_effective(void);

/* Those left out stay permitted, so they can be made effective again. */
bool capabilities_set_effective(uint64_t effective);

/* Gives them up for good, also for programs that this one runs. They leave the bounding set too if
 * the thread has CAP_SETPCAP. */
bool capabilities_drop(uint64_t unwanted);
