#include "cli/frame/output.h"

#include <inttypes.h>
#include <stdio.h>

#include "lib/base/text.h"
#include "lib/base/time.h"

const FlagGroup output_flags = {
    "Flags",
    (const Flag[]){
        {"output", 'o', FLAG_CHOICE, "table|json|csv", "table", "How to print the answer"},
        {0},
    },
};

PrintFormat print_format(const Args *args)
{
    const char *name = args_text(args, "output");
    if (g_strcmp0(name, "json") == 0)
        return PRINT_JSON;
    return g_strcmp0(name, "csv") == 0 ? PRINT_CSV : PRINT_TABLE;
}

static void print_json(const json_t *value, size_t layout)
{
    /* ASCII only, so that names cannot carry C1 controls or direction overrides to a terminal. */
    json_dumpf(value, stdout, layout | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
    putchar('\n');
}

void output_json(const json_t *value)
{
    print_json(value, JSON_INDENT(2));
}

void output_json_line(const json_t *value)
{
    print_json(value, JSON_COMPACT);
}

void output_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *printable = text_printable(text);
    puts(printable);
}

char *output_age(int64_t duration)
{
    if (duration < 2 * NS_PER_MINUTE)
        return g_strdup_printf("%" PRId64 "s", MAX(duration, 0) / NS_PER_SECOND);
    if (duration < 2 * NS_PER_HOUR)
        return g_strdup_printf("%" PRId64 "m", duration / NS_PER_MINUTE);
    if (duration < 2 * NS_PER_DAY)
        return g_strdup_printf("%" PRId64 "h", duration / NS_PER_HOUR);
    return g_strdup_printf("%" PRId64 "d", duration / NS_PER_DAY);
}

char *output_local_time(const char *time, const char *format)
{
    g_autoptr(GDateTime) parsed = time ? g_date_time_new_from_iso8601(time, NULL) : NULL;
    g_autoptr(GDateTime) local = parsed ? g_date_time_to_local(parsed) : NULL;
    return local ? g_date_time_format(local, format) : g_strdup("");
}
