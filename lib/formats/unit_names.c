#include "lib/formats/unit_names.h"

#include <glib.h>
#include <string.h>

/* Each may also be in capitals, or end in "s". As in pprof, a kilobyte is 1024 bytes. */
static const struct {
    const char *name;
    const char *spellings[7];
} UNITS[] = {
    {"nanoseconds", {"nanosecond", "ns", "nsec", "nano"}},
    {"microseconds", {"microsecond", "us", "\u00b5s", "\u03bcs", "usec", "micro"}},
    {"milliseconds", {"millisecond", "ms", "msec", "milli"}},
    {"seconds", {"second", "s", "sec"}},
    {"hours", {"hour", "h", "hr"}},
    {"bytes", {"byte", "b"}},
    {"kilobytes", {"kilobyte", "kb", "kib", "kbyte", "kibibyte"}},
    {"megabytes", {"megabyte", "mb", "mib", "mbyte", "mebibyte"}},
    {"gigabytes", {"gigabyte", "gb", "gib", "gbyte", "gibibyte"}},
    {"terabytes", {"terabyte", "tb", "tib", "tbyte", "tebibyte"}},
    {"count", {"count", "sample", "object", "none", "unit"}},
};

const char *unit_usual_name(const char *spelling)
{
    for (size_t i = 0; i < G_N_ELEMENTS(UNITS); i++) {
        for (const char *const *known = UNITS[i].spellings; *known; known++) {
            size_t length = strlen(*known);
            if (g_ascii_strncasecmp(spelling, *known, length) == 0 &&
                (!spelling[length] || g_ascii_strcasecmp(spelling + length, "s") == 0))
                return UNITS[i].name;
        }
    }
    return *spelling ? spelling : "count";
}
