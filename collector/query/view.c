#include "collector/query/view.h"

#include <inttypes.h>

#include "lib/profile/view_text.h"

Granularity view_read_by(Params *params)
{
    return params_choice(params, "by", (const char *[]){"function", "line", NULL});
}

/* `takes_function` lets a function come with no shape. */
static TreeOptions read_tree(Params *params, bool takes_function)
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
    if (tree_is_of_function(&tree) ? !tree.function : tree.function && !takes_function)
        params_reject(params, "function", "goes with shape=callers or shape=callees");
    tree.max_nodes = params_count(params, "max_nodes", DEFAULT_MAX_NODES, G_MAXINT);

    const char *focus = params_text(params, "focus", "0");
    guint64 key = 0;
    if (!g_ascii_string_to_unsigned(focus, 16, 0, G_MAXUINT64, &key, NULL))
        params_reject(params, "focus", "expected up to 16 hexadecimal digits, not \"%s\"", focus);
    tree.focus = key;
    return tree;
}

TreeOptions view_read_tree(Params *params)
{
    return read_tree(params, false);
}

View view_read(Params *params, ViewFormat format)
{
    View view = {format, read_tree(params, format == VIEW_TOP)};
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

static Top *top_of_view(const Profile *profile, const TreeOptions *tree)
{
    return tree->function && !tree_is_of_function(tree)
               ? top_of_function(profile, tree->by, tree->function)
               : top_new(profile, tree->by);
}

void view_write(Sink *sink, const View *view, const json_t *summary, Profile *profile)
{
    g_autofree char *unit = g_strdup(profile->type.unit);
    g_autoptr(Top) top = view->format == VIEW_TOP ? top_of_view(profile, &view->tree) : NULL;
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
