#include "collector/grafana/dialect.h"

#include "lib/profile/site_tree.h"

#define ID_PARTS 5

/* Where Pyroscope has an id, it is that one, so that its dashboards go on working. */
char *dialect_type_id(ProfileType type)
{
    for (const KnownType *known = KNOWN_TYPES; known->type.name; known++)
        if (known->pyroscope_id && g_str_equal(known->type.name, type.name) &&
            g_str_equal(known->type.unit, type.unit))
            return g_strdup(known->pyroscope_id);
    g_autofree char *name = g_uri_escape_string(type.name, NULL, TRUE);
    g_autofree char *unit = g_uri_escape_string(type.unit, NULL, TRUE);
    return g_strjoin(":", name, name, unit, name, unit, NULL);
}

static bool read_type_id(Question *question, const char *id, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(id, ":", ID_PARTS + 1);
    if (g_strv_length(parts) >= ID_PARTS) {
        /* The period says nothing more, and differs between Pyroscope's SDKs. */
        g_autofree char *start = g_strconcat(parts[0], ":", parts[1], ":", NULL);
        const char *name = parts[1];
        for (const KnownType *known = KNOWN_TYPES; known->type.name; known++)
            if (known->pyroscope_id && g_str_has_prefix(known->pyroscope_id, start))
                name = known->type.name;
        question->search.type = question->type = g_uri_unescape_string(name, NULL);
        question->unit = g_uri_unescape_string(parts[2], NULL);
    }
    return (question->type && question->unit) ||
           fail_with(error, KILN_ERROR_USAGE, "expected a profile type such as %s, not \"%s\"",
                     KNOWN_TYPES->pyroscope_id, id);
}

const char *dialect_label(const char *name)
{
    return g_str_equal(name, "service_name") ? "service" : name;
}

static void translate_matchers(Selector *selector)
{
    for (unsigned i = selector->matchers->len; i-- > 0;) {
        Matcher *matcher = selector->matchers->pdata[i];
        g_autofree char *name = matcher->name;
        matcher->name = g_strdup(dialect_label(name));
        /* A type is no label in Kiln. */
        if (g_str_equal(name, "__profile_type__") || g_str_equal(name, "__name__"))
            g_ptr_array_remove_index(selector->matchers, i);
    }
}

static int64_t from_milliseconds(int64_t time)
{
    return CLAMP(time, 0, END_OF_TIME / NS_PER_MS) * NS_PER_MS;
}

bool question_read(Question *question, const QueryContext *context, const char *type_id,
                   const char *selector, int64_t start, int64_t end, GError **error)
{
    int64_t to = end ? from_milliseconds(end) : context->now;
    int64_t from = start || end ? from_milliseconds(start) : to - NS_PER_DAY;
    g_autoptr(json_t) values =
        json_pack("{s:o, s:o, s:o}", "query", json_text(selector), "from",
                  time_json(window_floor(from)), "to", time_json(window_ceil(to)));
    g_autoptr(Params) params = params_new(values);
    question->search = search_read_range(context, params);
    translate_matchers(question->search.selector);
    if (!params_check(params, error) || (type_id && !read_type_id(question, type_id, error)))
        return false;
    question->search.unit = question->unit;
    return true;
}

void question_clear(Question *question)
{
    search_clear(&question->search);
    g_free(question->type);
    g_free(question->unit);
}

bool question_check_unit(const Question *question, const char *unit, GError **error)
{
    return g_str_equal(unit, question->unit) ||
           fail_with(error, KILN_ERROR_USAGE, "%s is in %s here, not in %s; select less",
                     question->type, unit, question->unit);
}

bool call_site_matches(const StackTable *table, StackId stack, void *call_site)
{
    const Pyro__CallSite *site = call_site;
    const StackNode *nodes = stack_table_stacks(table);
    size_t depth = 0;
    for (StackId at = stack; at != STACK_ROOT; at = nodes[at].caller)
        depth++;
    if (depth < site->n_call_site)
        return false;
    for (; depth-- > 0; stack = nodes[stack].caller) {
        if (depth >= site->n_call_site)
            continue;
        g_autofree char *name = frame_name(table, nodes[stack].frame, BY_FUNCTION);
        const char *wanted = site->call_site[depth]->name;
        if (!g_str_equal(name, wanted) && !label_fits_frame(wanted, table, nodes[stack].frame))
            return false;
    }
    return true;
}
