#include "cli/ci/comparison.h"

#include <math.h>

#include "cli/ci/runs.h"
#include "cli/view/view.h"
#include "lib/formats/runtime_types.h"
#include "lib/profile/view_json.h"

static json_t *finite_or_null(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

static json_t *finding_json(const Finding *finding)
{
    json_t *object = finding->site ? site_json(finding->site) : json_object();
    if (finding->site)
        json_object_set_new(object, "measure",
                            json_string(finding->with_callees ? "total" : "self"));
    /* clang-format off */
    json_object_update_new(object, json_pack("{ss so so so so so so}",
        "verdict", verdict_name(finding->verdict),
        "base", finite_or_null(finding->base),
        "new", finite_or_null(finding->value),
        "growth", finite_or_null(finding->growth),
        "excess", finite_or_null(finding->excess),
        "noise", finite_or_null(finding->noise),
        "p_value", finite_or_null(finding->chance)));
    /* clang-format on */
    return object;
}

static json_t *side_json(const Side *side)
{
    return json_pack("{so si}", "name", json_text(side->name), "runs", (int)side->runs->len);
}

void comparison_write_json(const Comparison *comparison, unsigned limit, GString *out)
{
    const Gate *gate = comparison->gate;
    json_t *functions = json_array();
    for (unsigned i = 0; i < view_shown(gate->findings->len, limit); i++)
        json_array_append_new(functions, finding_json(&g_array_index(gate->findings, Finding, i)));
    g_autofree char *verdict = comparison_verdict(comparison);
    /* clang-format off */
    g_autoptr(json_t) answer = json_pack("{ss ss so so sf sf so so so so so}",
        "verdict", verdict_name(gate->verdict),
        "summary", verdict,
        "type", json_text(comparison->type),
        "unit", json_text(comparison->unit),
        "threshold", comparison->options->threshold,
        "common_factor", gate->common_factor,
        "base", side_json(comparison->base),
        "new", side_json(comparison->side),
        "whole", finding_json(&gate->whole),
        "functions", functions,
        "warnings", texts_json(comparison->warnings));
    /* clang-format on */
    g_autofree char *text =
        json_dumps(answer, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12));
    g_string_append_printf(out, "%s\n", text);
}

/* A mean of counts has fractions, which whole values would lose. */
static Profile *mean_run(const Side *side, double factor)
{
    Profile *mean = profiles_sum(side->runs, 1);
    ProfileType type = mean->type;
    if (g_str_equal(type.unit, "count")) {
        type.unit = "millicount";
        factor *= 1000;
    }
    runtime_type_convert(mean, type, factor / side->runs->len);
    return mean;
}

GBytes *comparison_draw(const Comparison *comparison, OutputFormat format, GError **error)
{
    const Gate *gate = comparison->gate;
    /* Where all functions grew alike, and that is the regression, it is what to show. */
    bool as_measured =
        gate->whole.verdict == VERDICT_REGRESSION && !comparison->options->ignore_whole;
    double common = as_measured ? 1 : gate->common_factor;
    g_autoptr(Profile) base = mean_run(comparison->base, common);
    g_autoptr(Profile) profile = mean_run(comparison->side, 1);
    g_autoptr(Diff) diff = diff_new(base, profile, NORMALIZE_TOTAL, BY_FUNCTION, error);
    if (!diff)
        return NULL;
    g_ptr_array_insert(diff->warnings, 0, comparison_verdict(comparison));
    g_autofree char *title =
        g_strdup_printf("A mean run of %s, against %.2f times one of %s", comparison->side->name,
                        common, comparison->base->name);
    return format_encode_diff(diff, format,
                              &(OutputOptions){title, {.max_nodes = DEFAULT_MAX_NODES}});
}
