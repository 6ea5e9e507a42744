#include "cli/view/ranking.h"

#include "cli/remote/answer.h"
#include "cli/source/load.h"
#include "cli/source/query_rows.h"
#include "cli/view/view.h"
#include "lib/profile/units.h"
#include "lib/profile/view_json.h"

typedef struct {
    const char *value;
    int64_t total;
} Rank;

static int by_total_descending(const void *a, const void *b)
{
    const Rank *left = *(Rank *const *)a, *right = *(Rank *const *)b;
    if (left->total != right->total)
        return left->total < right->total ? 1 : -1;
    return g_strcmp0(left->value, right->value);
}

static GPtrArray *rank_samples(const Profile *profile, const char *label)
{
    GPtrArray *ranks = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) by_value = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; i < profile->samples->len; i++) {
        Sample sample = profile_samples(profile)[i];
        const char *value = stack_table_label(profile->table, sample.labels, label);
        Rank *rank = g_hash_table_lookup(by_value, value);
        if (!rank) {
            rank = g_memdup2(&(Rank){value, 0}, sizeof(Rank));
            g_hash_table_insert(by_value, (char *)value, rank);
            g_ptr_array_add(ranks, rank);
        }
        rank->total += sample.value;
    }
    g_ptr_array_sort(ranks, by_total_descending);
    return ranks;
}

/* In the form of /api/v1/ranking. */
static json_t *rank_file(Source *source, const char *label, unsigned limit, GError **error)
{
    g_autoptr(Profile) profile = source_load_and_warn(source, error);
    if (!profile)
        return NULL;
    g_autoptr(GPtrArray) ranks = rank_samples(profile, label);
    json_t *rows = json_array();
    int64_t total = profile_total(profile);
    for (unsigned i = 0; i < view_shown(ranks->len, limit); i++) {
        const Rank *rank = ranks->pdata[i];
        json_array_append_new(rows, json_pack("{s:s, s:I, s:f}", "value", rank->value, "total",
                                              (json_int_t)rank->total, "share",
                                              total ? (double)rank->total / (double)total : 0));
    }
    json_t *answer = profile_summary_json(profile);
    json_object_update_new(answer,
                           json_pack("{s:s, s:I, s:o, s:i, s:o}", "unit", profile->type.unit,
                                     "total", (json_int_t)total, "group_by", json_text(label),
                                     "count", ranks->len, "rows", rows));
    return answer;
}

static json_t *rank_query(Source *source, const char *label, unsigned limit, GError **error)
{
    g_autoptr(GString) path = query_path(source, "ranking", QUERY_STACKS);
    url_append_query(path, "group_by", label);
    query_append_number(path, "limit", limit);
    return query_rows(source, path, "rows", error);
}

static void rate_cell(Table *table, const json_t *rate, const char *unit)
{
    if (json_is_number(rate))
        table_take(table, value_format(json_number_value(rate), unit));
    else
        table_text(table, "-");
}

static void print_table(const Source *source, const json_t *answer, const char *label)
{
    const json_t *rows = json_at(answer, "rows"), *first = json_array_get(rows, 0), *row;
    const char *unit = answer_text(answer, "unit"), *rate_unit = answer_text(answer, "rate_unit");
    bool in_hours = json_is_number(json_at(first, "core_hours"));
    bool is_snapshot = answer_is_snapshot(answer), has_rates = *rate_unit;
    bool has_namespaces = answer_spans_namespaces(rows);
    g_autofree char *columns =
        g_strconcat(is_snapshot ? ">AVERAGE" : ">TOTAL", ",>SHARE,", in_hours ? ">CORE-HOURS," : "",
                    has_rates && !is_snapshot ? ">AVERAGE," : "", has_rates ? ">PER-POD," : "",
                    has_namespaces ? "NAMESPACE," : "", label, NULL);
    g_autofree char *headings = g_ascii_strup(columns, -1);
    g_autoptr(Table) table = table_new(headings);

    size_t index;
    json_array_foreach (rows, index, row) {
        table_take(table, value_format(answer_number(row, "total"), unit));
        table_cell(table, "%.1f%%", 100 * answer_number(row, "share"));
        if (in_hours)
            table_cell(table, "%.4f", answer_number(row, "core_hours"));
        if (has_rates && !is_snapshot)
            rate_cell(table, json_at(row, "average"), rate_unit);
        if (has_rates)
            rate_cell(table, json_at(row, "rate_per_pod"), rate_unit);
        if (has_namespaces)
            view_label_cell(table, answer_text(row, "namespace"));
        view_label_cell(table, answer_text(row, "value"));
    }

    g_autofree char *subject = source_describe(source);
    g_autofree char *total = value_format(answer_number(answer, "total"), unit);
    output_line("%s of %s: %s%s", answer_text(answer, "type"), subject, total,
                is_snapshot ? " on average" : "");
    output_line("%s", "");
    table_print(table);
    view_print_more((unsigned)answer_number(answer, "count"), json_array_size(rows));
}

static void print_csv(const json_t *answer, const char *label)
{
    static const char *const numbers[] = {"total", "share",       "core_hours",
                                          "rate",  "pod_seconds", "rate_per_pod"};
    bool has_namespaces = answer_has_namespaces(json_at(answer, "rows"));
    g_autofree char *columns = g_strconcat(
        label, ",>total,>share,>core_hours,>rate,>pod_seconds,>rate_per_pod,unit,rate_unit",
        has_namespaces ? ",namespace" : "", ",>average", NULL);
    g_autoptr(Table) table = table_new(columns);
    size_t index;
    const json_t *row;
    json_array_foreach (json_at(answer, "rows"), index, row) {
        table_text(table, answer_text(row, "value"));
        for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
            answer_exact_cell(table, json_at(row, numbers[i]));
        table_text(table, answer_text(answer, "unit"));
        table_text(table, answer_text(answer, "rate_unit"));
        if (has_namespaces)
            table_text(table, answer_text(row, "namespace"));
        answer_exact_cell(table, json_at(row, "average"));
    }
    table_print_csv(table);
}

bool ranking_print(Source *source, const char *label, GError **error)
{
    if (!view_check_label("by", label, error))
        return false;
    unsigned limit = view_limit(source->args, DEFAULT_ROWS);
    g_autoptr(json_t) answer =
        (source->kind == SOURCE_QUERY ? rank_query : rank_file)(source, label, limit, error);
    if (!answer)
        return false;

    view_warn_if_unlabelled(json_at(answer, "rows"), label);
    if (print_format(source->args) == PRINT_JSON)
        output_json(answer);
    else if (print_format(source->args) == PRINT_CSV)
        print_csv(answer, label);
    else
        print_table(source, answer, label);
    return true;
}
