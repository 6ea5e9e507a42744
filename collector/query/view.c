#include "collector/query/view.h"

#include <inttypes.h>

#include "lib/profile/view_text.h"

Granularity view_read_by(Params *params)
{
    return params_choice(params, "by", (const char *[]){"function", "line", NULL});
}

TreeOptions view_read_tree(Params *params)
{
    static const char *const SHAPES[] = {
        [TREE_TOP_DOWN] = "top_down",
        [TREE_INVERTED] = "inverted",
        [TREE_CALLEES] = "callees",
        [TREE_CALLERS] = "callers",
        NULL,
    };
    TreeOptions tree = {.by = view_read_by(params)};
    tree.shape = params_choice(params, "shape", SHAPES);
    tree.function = params_text(params, "function", NULL);
    if ((tree.shape == TREE_CALLEES || tree.shape == TREE_CALLERS) != (tree.function != NULL))
        params_reject(params, "function", "goes with shape=callers or shape=callees");
    tree.max_nodes = params_count(params, "max_nodes", DEFAULT_MAX_NODES, G_MAXINT);

    const char *focus = params_text(params, "focus", "0");
    guint64 key = 0;
    if (!g_ascii_string_to_unsigned(focus, 16, 0, G_MAXUINT64, &key, NULL))
        params_reject(params, "focus", "expected up to 16 hexadecimal digits, not \"%s\"", focus);
    tree.focus = key;
    return tree;
}

View view_read(Params *params, ViewFormat format)
{
    View view = {format, view_read_tree(params)};
    view.tree.order = format == VIEW_TREE ? ORDER_BY_TOTAL : ORDER_BY_NAME;
    view.limit = params_count(params, "limit", 0, G_MAXINT);
    view.sort_by_total = params_choice(params, "sort", (const char *[]){"self", "total", NULL});
    return view;
}

char *view_key(const View *view)
{
    const TreeOptions *tree = &view->tree;
    return g_strdup_printf("%u %u %d %u %u %" PRIu32 " %" PRIx64 " %s", view->format, view->limit,
                           view->sort_by_total, tree->by, tree->shape, tree->max_nodes, tree->focus,
                           tree->function ? tree->function : "");
}

void view_write(Sink *sink, const View *view, const json_t *summary, Profile *profile)
{
    g_autofree char *unit = g_strdup(profile->type.unit);
    g_autoptr(Top) top = view->format == VIEW_TOP ? top_new(profile, view->tree.by) : NULL;
    g_autoptr(CallTree) tree = top ? NULL : call_tree_new(profile, &view->tree);
    profile_free(profile);
    if (top && view->sort_by_total)
        top_sort_by_total(top);

    json_write_open(sink, summary);
    if (top)
        top_write(sink, top, unit, view->limit);
    else if (view->format == VIEW_TREE)
        tree_write(sink, tree, unit);
    else
        flamegraph_write(sink, tree, unit, NULL);
    g_string_append_c(sink->text, '}');
}
