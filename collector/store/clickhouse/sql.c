#include "collector/store/clickhouse/sql.h"

/* ClickHouse is slow to parse a long list, and quick to split a string. */
#define MAX_LISTED_NUMBERS 200

GArray *numbers_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(uint64_t));
}

void numbers_add(GArray *numbers, uint64_t number)
{
    g_array_append_val(numbers, number);
}

static int compare_numbers(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

void numbers_distinct(GArray *numbers)
{
    g_array_sort(numbers, compare_numbers);
    unsigned kept = 0;
    for (unsigned i = 0; i < numbers->len; i++)
        if (!kept || numbers_at(numbers, i) != numbers_at(numbers, kept - 1))
            g_array_index(numbers, uint64_t, kept++) = numbers_at(numbers, i);
    g_array_set_size(numbers, kept);
}

static char *join(const GArray *numbers)
{
    GString *out = g_string_new(NULL);
    for (unsigned i = 0; i < numbers->len; i++)
        g_string_append_printf(out, "%s%" PRIu64, i ? "," : "", numbers_at(numbers, i));
    return g_string_free(out, FALSE);
}

char *sql_in(const char *column, const GArray *numbers)
{
    if (!numbers->len)
        return g_strdup_printf("%s != %s", column, column);
    g_autofree char *list = join(numbers);
    if (numbers->len <= MAX_LISTED_NUMBERS)
        return g_strdup_printf("%s IN (%s)", column, list);
    return g_strdup_printf("%s IN (SELECT toUInt64(arrayJoin(splitByChar(',', '%s'))))", column,
                           list);
}

char *sql_lookup(const char *column, const GArray *from, const GArray *to)
{
    g_autofree char *keys = join(from);
    g_autofree char *values = join(to);
    return g_strdup_printf("toUInt64(transform(%s, [%s], [%s], 0))", column, keys, values);
}

char *sql_text(const char *text)
{
    GString *out = g_string_new("unhex('");
    for (; *text; text++)
        g_string_append_printf(out, "%02X", (uint8_t)*text);
    return g_string_free(g_string_append(out, "')"), FALSE);
}
