#include "cli/commands/commands.h"
#include "cli/source/load.h"
#include "cli/view/view.h"
#include "lib/profile/view_json.h"

#define DEFAULT_NODES 100
#define SHORT_TREE 40 /* nodes; a longer one is abridged */
#define MIN_ELIDED 3

/* For each node, the next child of its parent, or 0. */
static uint32_t *find_next_siblings(const CallTree *tree)
{
    uint32_t *next = g_new0(uint32_t, tree->count);
    g_autofree uint32_t *first_child = g_new0(uint32_t, tree->count);
    for (uint32_t id = tree->count - 1; id > 0; id--) {
        uint32_t parent = tree->nodes[id].parent;
        next[id] = first_child[parent];
        first_child[parent] = id;
    }
    return next;
}

/* How many frames from `id` on only pass their caller's whole cost to one callee. */
static uint32_t count_pass_through(const CallTree *tree, uint32_t id)
{
    uint32_t end = id;
    while (end + 1 < tree->count && tree->nodes[end].parent == end - 1 &&
           tree->nodes[end + 1].parent == end && tree->nodes[end].depth > 1 &&
           tree->values[end - 1].total == tree->values[end + 1].total)
        end++;
    return end - id;
}

/* Only a fork indents, so that a deep stack stays on the screen: an only child goes right below
 * its parent. A tree of callers shows no self: there it is the stacks that start at a frame, and
 * not that frame's own cost. */
static Table *tree_table(const CallTree *tree, TreeShape shape, const char *unit, bool abridged)
{
    bool has_self = shape == TREE_TOP_DOWN || shape == TREE_CALLEES;
    Table *table =
        table_new(has_self ? ">TOTAL,>TOTAL%,>SELF,>SELF%,FUNCTION" : ">TOTAL,>TOTAL%,FUNCTION");
    g_autofree uint32_t *next = find_next_siblings(tree);
    g_autofree size_t *margins = g_new0(size_t, tree->count); /* in bytes, of a node's children */
    g_autoptr(GString) margin = g_string_new(NULL);
    double total = (double)tree->values[0].total;

    for (uint32_t id = 1; id < tree->count; id++) {
        uint32_t parent = tree->nodes[id].parent;
        bool only_child = id == parent + 1 && !next[id];
        const char *branch = !parent ? "" : only_child ? "↳ " : next[id] ? "├─ " : "└─ ";
        uint32_t elided = abridged && only_child ? count_pass_through(tree, id) : 0;
        g_autofree char *name = elided >= MIN_ELIDED
                                    ? g_strdup_printf("… %u frames", elided)
                                    : view_site_text(&tree->sites[tree->nodes[id].site]);
        id += elided >= MIN_ELIDED ? elided - 1 : 0;
        g_string_truncate(margin, margins[parent]);

        view_value_cells(table, (double)tree->values[id].total, total, unit);
        if (has_self)
            view_value_cells(table, (double)tree->values[id].self, total, unit);
        table_cell(table, "%s%s%s", margin->str, branch, name);

        if (parent && !only_child)
            g_string_append(margin, next[id] ? "│  " : "   ");
        margins[id] = margin->len;
    }
    return table;
}

static Table *tree_csv(const CallTree *tree, const char *unit)
{
    Table *table = table_new(">id,>parent,>depth,name,>self,>total");
    for (uint32_t id = 1; id < tree->count; id++) {
        table_cell(table, "%u", id);
        table_cell(table, "%u", tree->nodes[id].parent);
        table_cell(table, "%u", tree->nodes[id].depth);
        table_take(table, site_to_string(&tree->sites[tree->nodes[id].site]));
        view_exact_cell(table, tree->values[id].self, unit);
        view_exact_cell(table, tree->values[id].total, unit);
    }
    return table;
}

static void print_table(const Source *source, const Profile *profile, const CallTree *tree,
                        TreeShape shape)
{
    g_autofree char *subject = source_describe(source);
    g_autofree char *heading = view_heading(profile, subject);
    bool abridged = !args_given(source->args, "limit") && tree->count > SHORT_TREE;
    g_autoptr(Table) table = tree_table(tree, shape, profile->type.unit, abridged);
    output_line("%s", heading);
    output_line("%s", "");
    table_print(table);

    bool trimmed = false;
    for (uint32_t id = 0; id < tree->count; id++)
        trimmed = trimmed || tree->values[id].folded;
    if (trimmed)
        output_line("… lighter calls are left out (--limit 0 shows all)");
}

static int run(const Args *args, GError **error)
{
    g_autoptr(Remote) remote = remote_new(args, NULL);
    g_autoptr(Source) source = source_from_operands(args, remote, 0, error);
    g_autoptr(Profile) profile = source ? source_load_and_warn(source, error) : NULL;
    unsigned limit = view_limit(args, DEFAULT_NODES);
    TreeOptions options = {.order = ORDER_BY_TOTAL, .max_nodes = limit ? limit + 1 : 0};
    g_autofree char *function = NULL;
    if (!profile || !view_tree_options(args, profile, &options, &function, error))
        return STATUS_FAILED;

    g_autoptr(CallTree) tree = call_tree_new(profile, &options);
    if (print_format(args) == PRINT_JSON) {
        g_autoptr(json_t) view = tree_json(profile, tree);
        output_json(view);
    } else if (print_format(args) == PRINT_CSV) {
        g_autoptr(Table) table = tree_csv(tree, profile->type.unit);
        table_print_csv(table);
    } else {
        print_table(source, profile, tree, options.shape);
    }
    return STATUS_DONE;
}

const Command tree_command = {
    .name = "tree",
    .summary = "Show the call tree, or the callers or callees of a function",
    .usage = "[SOURCE]",
    .description = SOURCE_HELP,
    .examples = "# The heaviest calls of a Deployment\n"
                "$ tree deploy/web\n"
                "# Start from where the time goes, line by line\n"
                "$ tree deploy/web --inverted --by line\n"
                "# Who calls the allocator?\n"
                "$ tree deploy/web --callers mallocgc\n",
    .groups = {&output_flags, &limit_flags, &by_flags, &shape_flags, PROFILE_FLAGS, REMOTE_FLAGS},
    .max_operands = 2,
    .run = run,
};
