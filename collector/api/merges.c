/* /query and /diff: merges, as JSON views or as files. */
#include "collector/api/handlers.h"
#include "collector/query/resolve.h"
#include "collector/query/view.h"
#include "lib/formats/format.h"
#include "lib/profile/function_cut.h"
#include "lib/profile/view_json.h"
#include "lib/profile/view_text.h"

/* Proxies refuse an answer whose headers pass 4 KiB. */
#define MAX_SUMMARY_BYTES 3000

/* Drops the least needed parts until it fits. */
static char *summary_header(json_t *summary)
{
    json_t *warnings = json_object_get(summary, "warnings");
    while (true) {
        g_autofree char *text =
            json_dumps(summary, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
        if (strlen(text) <= MAX_SUMMARY_BYTES)
            return g_steal_pointer(&text);
        if (json_object_del(summary, "query") != 0 &&
            json_array_remove(warnings, json_array_size(warnings) - 1) != 0)
            return g_strdup("{}");
    }
}

/* Of a profile or of a comparison. */
typedef struct {
    OutputFormat format;
    OutputOptions options;
    const Profile *profile;
    const Diff *diff;
} File;

static void write_file(Sink *sink, void *data)
{
    const File *file = data;
    if (file->diff)
        format_write_diff(sink, file->diff, file->format, &file->options);
    else
        format_write(sink, file->profile, file->format, &file->options);
}

static void respond_with_file(HttpRequest *request, File file, const json_t *summary)
{
    OutputFormat format = file.format;
    g_autoptr(json_t) shortened = json_deep_copy(summary);
    g_autofree char *header = summary_header(shortened);
    g_autofree char *disposition = g_strdup_printf("%s; filename=\"profile%s\"",
                                                   format == OUTPUT_SVG ? "inline" : "attachment",
                                                   output_format_extension(format));
    http_add_header(request, "X-Kiln-Summary", header);
    http_add_header(request, "Content-Disposition", disposition);
    http_add_header(request, "Content-Security-Policy",
                    "default-src 'none'; style-src 'unsafe-inline'");
    http_respond_with(request, output_format_media_type(format), write_file, &file);
}

static bool check_still_wanted(const ApiCall *call, GError **error)
{
    return !http_request_cancelled(call->request) ||
           fail_with(error, KILN_ERROR_CANCELLED, "the request was cancelled");
}

typedef struct {
    const View *view;
    const json_t *summary;
    Profile *profile;
} Shown;

static void write_view(Sink *sink, void *data)
{
    const Shown *shown = data;
    view_write(sink, shown->view, shown->summary, shown->profile);
}

static char *title_of_view(const char *query, const TreeOptions *tree)
{
    if (!tree_is_of_function(tree))
        return g_strdup(query);
    return g_strdup_printf("%s of %s in %s", tree->shape == TREE_CALLERS ? "Callers" : "Callees",
                           tree->function, query);
}

bool handle_query(ApiCall *call, GError **error)
{
    static const char *const FORMATS[] = {VIEW_FORMAT_NAMES, "pprof", "folded", "html", "svg",
                                          "speedscope",      "csv",   "kiln",   NULL};
    g_auto(Search) search = search_read(&call->context, call->params);
    search.filter = search_read_filter(call->params);
    unsigned choice = params_choice(call->params, "format", FORMATS);
    OutputFormat format;
    bool is_file = output_format_parse(FORMATS[choice], &format, NULL);
    View view = view_read(call->params, is_file ? VIEW_FLAMEGRAPH : choice);
    bool sample_labels = params_flag(call->params, "sample_labels",
                                     is_file && (format == OUTPUT_PPROF || format == OUTPUT_KILN));
    if (!params_check(call->params, error))
        return false;

    g_autoptr(Selection) selection = selection_resolve(&call->context, &search, error);
    if (!selection)
        return false;
    selection->query.by_function = !is_file && view.tree.by == BY_FUNCTION;
    g_autoptr(Profile) profile = selection_merge(selection, sample_labels, error);
    if (profile && tree_is_of_function(&view.tree) && (is_file || view.format == VIEW_TOP)) {
        g_autoptr(Profile) whole = profile;
        profile = profile_cut(whole, view.tree.shape, view.tree.function, error);
    }
    if (!profile || !check_still_wanted(call, error))
        return false;

    g_autoptr(json_t) summary = selection_describe(selection, profile_summary_json(profile));
    g_autofree char *title = title_of_view(json_string_at(summary, "query"), &view.tree);
    if (is_file)
        respond_with_file(call->request, (File){format, {title, view.tree}, profile}, summary);
    else
        http_respond_with(call->request, "application/json", write_view,
                          &(Shown){&view, summary, g_steal_pointer(&profile)});
    return true;
}

static const char *const DIFF_FORMATS[] = {"top", "flamegraph", "html", "svg", NULL};

typedef struct {
    Normalize normalize;
    const char *format;
    TreeOptions tree;
    unsigned limit;
} DiffView;

static DiffView read_diff_view(Params *params)
{
    DiffView view = {NORMALIZE_POD};
    GError *error = NULL;
    if (!normalize_parse(params_text(params, "normalize", "pod"), &view.normalize, &error))
        params_fail(params, "normalize", error);
    view.format = DIFF_FORMATS[params_choice(params, "format", DIFF_FORMATS)];
    view.tree = view_read_tree(params);
    view.limit = params_count(params, "limit", 0, G_MAXINT);
    return view;
}

typedef struct {
    const DiffView *view;
    const json_t *summary;
    const Diff *diff;
} Compared;

static void write_diff(Sink *sink, void *data)
{
    const Compared *compared = data;
    const DiffView *view = compared->view;
    const Diff *diff = compared->diff;
    g_autoptr(CallTree) tree = g_str_equal(view->format, "flamegraph")
                                   ? call_tree_compare(diff->base, diff->profile, &view->tree)
                                   : NULL;
    json_write_open(sink, compared->summary);
    diff_write(sink, diff, view->limit, tree);
    g_string_append_c(sink->text, '}');
}

static char *title_of_side(const json_t *side)
{
    const char *query = json_string_at(side, "query");
    const char *from = json_string_at(side, "from"), *to = json_string_at(side, "to");
    return from && to ? g_strdup_printf("%s from %s to %s", query, from, to) : g_strdup(query);
}

static bool respond_with_diff(ApiCall *call, const DiffView *view, Selection *base_side,
                              Selection *new_side, GError **error)
{
    OutputFormat format;
    base_side->query.by_function = new_side->query.by_function =
        view->tree.by == BY_FUNCTION && !output_format_parse(view->format, &format, NULL);
    g_autoptr(Profile) base = selection_merge(base_side, false, error);
    g_autoptr(Profile) profile = base ? selection_merge(new_side, false, error) : NULL;
    if (!profile || !check_still_wanted(call, error))
        return false;
    /* A side with no data has only a guess at its unit. */
    if (!base_side->series->len)
        profile_set_type(base, profile->type);
    else if (!new_side->series->len)
        profile_set_type(profile, base->type);
    g_autoptr(Diff) diff = diff_new(base, profile, view->normalize, view->tree.by, error);
    if (!diff)
        return false;

    g_autoptr(json_t) summary = diff_summary_json(diff);
    selection_describe(base_side, json_object_get(summary, "base"));
    selection_describe(new_side, json_object_get(summary, "new"));
    g_autofree char *base_title = title_of_side(json_object_get(summary, "base"));
    g_autofree char *new_title = title_of_side(json_object_get(summary, "new"));
    g_autofree char *title = g_strdup_printf("%s, against %s", new_title, base_title);
    File file = {.options = {title, view->tree}, .diff = diff};
    if (output_format_parse(view->format, &file.format, NULL))
        respond_with_file(call->request, file, summary);
    else
        http_respond_with(call->request, "application/json", write_diff,
                          &(Compared){view, summary, diff});
    return true;
}

bool handle_diff(ApiCall *call, GError **error)
{
    g_auto(Search) search = search_read(&call->context, call->params);
    search.filter = search_read_filter(call->params);
    g_auto(Search) base = search_read_base(&call->context, call->params, &search);
    if (params_flag(call->params, "previous", false)) {
        search.revision = REVISION_CURRENT;
        base.revision = REVISION_PREVIOUS;
    }
    DiffView view = read_diff_view(call->params);
    if (!params_check(call->params, error))
        return false;

    g_autoptr(Selection) new_side = selection_resolve(&call->context, &search, error);
    if (!new_side)
        return false;
    base.type = new_side->type.name;
    g_autoptr(Selection) base_side = selection_resolve(&call->context, &base, error);
    return base_side && respond_with_diff(call, &view, base_side, new_side, error);
}
