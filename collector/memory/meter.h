/* Measures memory: the process's as the kernel counts it, and each thread's as malloc does. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

/* Call before other threads start. It makes large blocks go back to the kernel when freed. */
void meter_start(void);

/* Pages of files are left out, since the kernel can take those back. It takes microseconds. */
size_t meter_resident_bytes(void);

/* What this thread has allocated, less what it has freed. Any thread may read it while this one
 * lives. Under a sanitizer, which brings its own malloc, it stays 0. */
const _Atomic int64_t *meter_of_thread(void);

/* Returns free pages to the kernel. */
void meter_trim(void);
