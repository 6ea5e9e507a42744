#include "lib/base/time.h"

#include <inttypes.h>

#include "lib/base/error.h"

#define DIGITS "0123456789"

/* Largest first. */
static const struct {
    const char *name;
    int64_t size;
} UNITS[] = {
    {"w", 7 * NS_PER_DAY}, {"d", NS_PER_DAY}, {"h", NS_PER_HOUR}, {"m", NS_PER_MINUTE},
    {"s", NS_PER_SECOND},  {"ms", NS_PER_MS}, {"us", 1000},       {"ns", 1},
};

int64_t time_now(void)
{
    return g_get_real_time() * 1000;
}

int64_t time_monotonic(void)
{
    return g_get_monotonic_time() * 1000;
}

/* The length of the "12" or "12.5" that `text` starts with. */
static size_t decimal_length(const char *text)
{
    size_t length = strspn(text, DIGITS);
    if (length && text[length] == '.' && g_ascii_isdigit(text[length + 1]))
        length += 1 + strspn(text + length + 1, DIGITS);
    return length;
}

/* Adds the decimal at `text` times `unit` to `sum`, without rounding through a double. */
static bool add_decimal(const char *text, int64_t unit, int64_t *sum)
{
    char *end;
    int64_t value;
    if (__builtin_mul_overflow(g_ascii_strtoull(text, &end, 10), unit, &value) ||
        __builtin_add_overflow(*sum, value, sum))
        return false;
    for (end += *end == '.'; g_ascii_isdigit(*end); end++) {
        unit /= 10;
        if (__builtin_add_overflow(*sum, (*end - '0') * unit, sum))
            return false;
    }
    return true;
}

static int64_t unit_size(const char *name, size_t length)
{
    for (size_t i = 0; i < G_N_ELEMENTS(UNITS); i++)
        if (strlen(UNITS[i].name) == length && strncmp(name, UNITS[i].name, length) == 0)
            return UNITS[i].size;
    return 0;
}

bool duration_parse(const char *text, int64_t *duration, GError **error)
{
    *duration = 0;
    if (g_str_equal(text, "0"))
        return true;

    const char *at = text;
    do {
        size_t digits = decimal_length(at);
        size_t letters = strcspn(at + digits, DIGITS);
        int64_t unit = unit_size(at + digits, letters);
        if (!digits || !unit)
            return fail_with(error, KILN_ERROR_USAGE,
                             "\"%s\" is not a duration: write it like 30s, 5m, 1h30m or 7d", text);
        if (!add_decimal(at, unit, duration))
            return fail_with(error, KILN_ERROR_USAGE, "the duration %s is over 292 years", text);
        at += digits + letters;
    } while (*at);
    return true;
}

char *duration_format(int64_t duration)
{
    GString *out = g_string_new(duration > 0 ? "" : "0s");
    for (size_t i = 1; i < G_N_ELEMENTS(UNITS); i++) { /* "14d" reads better than "2w" */
        if (duration >= UNITS[i].size)
            g_string_append_printf(out, "%" PRId64 "%s", duration / UNITS[i].size, UNITS[i].name);
        duration %= UNITS[i].size;
    }
    return g_string_free(out, FALSE);
}

static bool parse_unix(const char *text, int64_t *time)
{
    size_t digits = strspn(text, DIGITS);
    int64_t unit = digits <= 11   ? NS_PER_SECOND
                   : digits <= 14 ? NS_PER_MS
                   : digits <= 17 ? 1000
                                  : 1;
    *time = 0;
    return add_decimal(text, unit, time);
}

static bool parse_relative(const char *offset, int64_t now, int64_t *time)
{
    int64_t duration = 0;
    if (*offset && (!strchr("+-", *offset) || !duration_parse(offset + 1, &duration, NULL)))
        return false;
    return !__builtin_add_overflow(now, *offset == '-' ? -duration : duration, time);
}

static bool parse_rfc3339(const char *text, int64_t *time)
{
    g_autoptr(GDateTime) date = g_date_time_new_from_iso8601(text, NULL);
    return date && !__builtin_mul_overflow(g_date_time_to_unix(date), NS_PER_SECOND, time) &&
           !__builtin_add_overflow(*time, g_date_time_get_microsecond(date) * 1000, time);
}

bool time_parse(const char *text, int64_t now, int64_t *time, GError **error)
{
    bool parsed = g_str_has_prefix(text, "now")          ? parse_relative(text + 3, now, time)
                  : *text && !text[decimal_length(text)] ? parse_unix(text, time)
                                                         : parse_rfc3339(text, time);
    return parsed || fail_with(error, KILN_ERROR_USAGE,
                               "\"%s\" is not a time: write it like 2026-01-31T09:00:00Z (with a "
                               "time zone), 1769850000 or now-1h",
                               text);
}

char *time_format(int64_t time)
{
    g_autoptr(GDateTime) epoch = g_date_time_new_from_unix_utc(0);
    g_autoptr(GDateTime) date = g_date_time_add(epoch, time / 1000);
    return g_date_time_format_iso8601(date);
}
