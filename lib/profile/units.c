#include "lib/profile/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdbool.h>

#define KIB 1024.0

typedef struct {
    const char *name;
    const char *base;
    double factor;
    const char *symbol; /* NULL for a unit that values are not shown in */
} Unit;

/* Finest first within each base. As in pprof, a kilobyte is 1024 bytes. */
static const Unit UNITS[] = {
    {"nanoseconds", "nanoseconds", 1, "ns"},
    {"microseconds", "nanoseconds", 1e3, "us"},
    {"milliseconds", "nanoseconds", 1e6, "ms"},
    {"seconds", "nanoseconds", 1e9, "s"},
    {"hours", "nanoseconds", 3600e9, "h"},
    {"bytes", "bytes", 1, "B"},
    {"kilobytes", "bytes", KIB, "KiB"},
    {"megabytes", "bytes", KIB *KIB, "MiB"},
    {"gigabytes", "bytes", KIB *KIB *KIB, "GiB"},
    {"terabytes", "bytes", KIB *KIB *KIB *KIB, "TiB"},
    {"microcount", "count", 1e-6, NULL},
    {"millicount", "count", 1e-3, NULL},
    {"count", "count", 1, NULL},
    {"kilocount", "count", 1e3, NULL},
    {"megacount", "count", 1e6, NULL},
};
static const Unit *const UNITS_END = UNITS + G_N_ELEMENTS(UNITS);

static const Unit *find_unit(const char *name)
{
    for (const Unit *unit = UNITS; unit < UNITS_END; unit++)
        if (g_str_equal(name, unit->name) || g_strcmp0(name, unit->symbol) == 0)
            return unit;
    return NULL;
}

static bool has_coarser(const Unit *unit)
{
    return unit + 1 < UNITS_END && g_str_equal(unit[1].base, unit->base);
}

const char *unit_base(const char *name, double *factor)
{
    const Unit *unit = find_unit(name);
    *factor = unit ? unit->factor : 1;
    return unit ? unit->base : name;
}

char *unit_coarser(const char *name, int *ratio)
{
    const Unit *unit = find_unit(name);
    if (unit && has_coarser(unit)) {
        *ratio = (int)round(unit[1].factor / unit->factor);
        return g_strdup(unit[1].name);
    }
    *ratio = 1000;
    return g_strconcat("thousand ", name, NULL);
}

int unit_decimals(const char *unit)
{
    return g_str_equal(unit, "millicount") ? 3 : g_str_equal(unit, "microcount") ? 6 : 0;
}

void value_append_exact(GString *out, int64_t value, const char *unit)
{
    int decimals = unit_decimals(unit);
    if (!decimals) {
        g_string_append_printf(out, "%" PRId64, value);
        return;
    }
    g_string_append_printf(out, "%s%0*" PRId64, value < 0 ? "-" : "", decimals + 1, ABS(value));
    g_string_insert_c(out, out->len - decimals, '.');
    size_t end = out->len;
    while (out->str[end - 1] == '0')
        end--;
    g_string_truncate(out, end - (out->str[end - 1] == '.'));
}

/* Three significant digits, or all that are before the point. */
static char *format_number(double value, const char *suffix)
{
    double size = fabs(value);
    const char *format = size >= 99.95   ? "%.0f"
                         : size >= 9.995 ? "%.1f"
                         : size >= 0.1   ? "%.2f"
                                         : "%.3f";
    char number[G_ASCII_DTOSTR_BUF_SIZE];
    return g_strconcat(g_ascii_formatd(number, sizeof number, format, value), suffix, NULL);
}

char *value_format(double value, const char *name)
{
    if (value == 0)
        return g_strdup("0");
    if (g_str_equal(name, "share"))
        return format_number(value * 100, "%");
    if (g_str_equal(name, "cores"))
        return format_number(value, " cores");
    if (g_str_has_suffix(name, "/s")) {
        g_autofree char *per_second = g_strndup(name, strlen(name) - 2);
        g_autofree char *amount = value_format(value, per_second);
        return g_strconcat(amount, "/s", NULL);
    }

    double factor;
    const Unit *unit = find_unit(unit_base(name, &factor));
    value *= factor;
    const char *symbol = "";
    if (unit && unit->symbol) {
        while (has_coarser(unit) && fabs(value) >= unit[1].factor)
            unit++;
        value /= unit->factor;
        symbol = unit->symbol;
    }
    if (value == round(value) && (!unit || unit->factor == 1))
        return g_strdup_printf("%.0f%s", value, symbol);
    return format_number(value, symbol);
}
