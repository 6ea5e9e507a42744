/* The file through which the replay moves the collector's clocks on: one int64, the microseconds
 * that have been skipped. Both map it. */
#pragma once

#include <fcntl.h>
#include <glib.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

static inline _Atomic gint64 *skip_map(void)
{
    int file = open(g_getenv("KILN_SKIP_FILE") ?: "", O_RDWR | O_CLOEXEC);
    void *skipped = mmap(NULL, sizeof(gint64), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (skipped == MAP_FAILED)
        g_error("KILN_SKIP_FILE must name a file of 8 bytes");
    close(file);
    return skipped;
}
