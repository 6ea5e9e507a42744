#include "collector/memory/memory_limit.h"

#include <malloc.h>
#include <unistd.h>

#include "lib/base/error.h"

#define USABLE_PERCENT 85

static size_t limit;

void memory_set_limit(size_t bytes)
{
    limit = bytes;
}

/* Pages of files are left out, since the kernel can take those back. */
static size_t used_bytes(void)
{
    g_autofree char *text = NULL;
    if (!g_file_get_contents("/proc/self/statm", &text, NULL, NULL))
        return 0;
    char *rest = strchr(text, ' ');
    size_t resident = g_ascii_strtoull(rest, &rest, 10), shared = g_ascii_strtoull(rest, NULL, 10);
    return (resident - shared) * (size_t)getpagesize();
}

bool memory_has_room(size_t more, GError **error)
{
    size_t usable = limit / 100 * USABLE_PERCENT;
    if (!limit || used_bytes() + more <= usable)
        return true;
    if (malloc_trim(0) && used_bytes() + more <= usable)
        return true;
    return fail_with(error, KILN_ERROR_LIMIT,
                     "this would take the collector too near its memory limit of %zu MiB: ask for "
                     "less at once, or give it more memory and raise --memory-limit",
                     limit >> 20);
}
