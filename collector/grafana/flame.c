/* SelectMergeStacktraces and SelectMergeSpanProfile. */
#include "collector/grafana/dialect.h"
#include "collector/grafana/querier.h"
#include "collector/query/resolve.h"
#include "lib/base/reserve.h"
#include "lib/net/server/connect.h"
#include "lib/profile/call_tree.h"

#define MAX_FLAME_NODES 262144

typedef struct {
    int64_t next; /* where the next child of the open node one level up starts */
    int64_t end;  /* of the last node written */
} Level;

typedef struct {
    json_t *names, *levels;
    GHashTable *index_of_name;
    Level *depths;
    int64_t max_self;
} Flame;

static int64_t name_index(Flame *flame, const char *name)
{
    void *index;
    if (g_hash_table_lookup_extended(flame->index_of_name, name, NULL, &index))
        return GPOINTER_TO_UINT(index);
    size_t added = json_array_size(flame->names);
    g_hash_table_insert(flame->index_of_name, (char *)name, GUINT_TO_POINTER(added));
    json_array_append_new(flame->names, json_text(name));
    return (int64_t)added;
}

/* Nodes must come depth first, so that each level fills from left to right. */
static void add_node(Flame *flame, uint32_t depth, const char *name, int64_t total, int64_t self)
{
    if (depth == json_array_size(flame->levels))
        json_array_append_new(flame->levels, json_pack("{s:[]}", "values"));
    json_t *values = json_object_get(json_array_get(flame->levels, depth), "values");
    Level *level = &flame->depths[depth];
    const int64_t numbers[] = {level->next - level->end, total, self, name_index(flame, name)};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        json_array_append_new(values, connect_int64(numbers[i]));
    level[1].next = level->next + self;
    level->end = level->next += total;
    flame->max_self = MAX(flame->max_self, self);
}

static json_t *flame_json(const CallTree *tree)
{
    g_autoptr(GHashTable) index_of_name = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree Level *depths = g_new0(Level, tree->count + 2);
    Flame flame = {json_array(), json_array(), index_of_name, depths};
    for (uint32_t i = 0; i < tree->count && memory_check(i, NULL); i++) {
        CallNode node = tree->nodes[i];
        NodeValue value = tree->values[i];
        add_node(&flame, node.depth, site_function(&tree->sites[node.site]), value.total,
                 value.self);
        if (value.folded)
            add_node(&flame, node.depth + 1, "other", value.folded, value.folded);
    }
    return json_pack("{s:{s:o, s:o, s:o, s:o}}", "flamegraph", "names", flame.names, "levels",
                     flame.levels, "total", connect_int64(tree->values[0].total), "maxSelf",
                     connect_int64(flame.max_self));
}

static void require_one_of(Selector *selector, const char *label, char **values, size_t count)
{
    g_autofree const char **list = g_new0(const char *, count + 1);
    for (size_t i = 0; i < count; i++)
        list[i] = values[i];
    if (count)
        selector_add(selector, label, MATCH_EQUAL, list, NULL);
}

static void keep_call_site(Profile *profile, Pyro__CallSite *site)
{
    Sample *samples = profile_samples(profile);
    for (unsigned i = 0; i < profile->samples->len; i++)
        if (!call_site_matches(profile->table, samples[i].stack, site))
            samples[i].value = 0;
    profile_compact(profile);
}

static uint32_t node_limit(int64_t asked)
{
    return asked == 0  ? DEFAULT_MAX_NODES
           : asked < 0 ? MAX_FLAME_NODES
                       : MIN(asked, MAX_FLAME_NODES);
}

static json_t *merge_stacktraces(const QueryContext *context, const void *message, GError **error)
{
    const Pyro__MergeRequest *request = message;
    if (request->format > PYRO__FORMAT__PROFILE_FORMAT_FLAMEGRAPH) {
        fail_with(error, KILN_ERROR_USAGE, "format: only flame graphs; /api/v1/query has others");
        return NULL;
    }
    g_auto(Question) question = {0};
    if (!question_read(&question, context, request->profile_typeid, request->label_selector,
                       request->start, request->end, error))
        return NULL;
    Selector *selector = question.search.selector;
    require_one_of(selector, "id", request->profile_id_selector, request->n_profile_id_selector);
    require_one_of(selector, "trace_id", request->trace_id_selector, request->n_trace_id_selector);
    require_one_of(selector, "span_id", request->span_selector, request->n_span_selector);

    g_autoptr(Selection) selection = selection_resolve(context, &question.search, error);
    if (!selection)
        return NULL;
    selection->query.by_function = true;
    g_autoptr(Profile) profile = selection_merge(selection, false, error);
    if (!profile ||
        (profile->samples->len && !question_check_unit(&question, profile->type.unit, error)))
        return NULL;
    if (request->stack_trace_selector)
        keep_call_site(profile, request->stack_trace_selector);
    g_autoptr(CallTree) tree =
        call_tree_new(profile, &(TreeOptions){.max_nodes = node_limit(request->max_nodes)});
    return flame_json(tree);
}

static json_t *merge_span_profile(const QueryContext *context, const void *message, GError **error)
{
    const Pyro__SpanRequest *request = message;
    Pyro__MergeRequest merge = {.profile_typeid = request->profile_typeid,
                                .label_selector = request->label_selector,
                                .start = request->start,
                                .end = request->end,
                                .max_nodes = request->max_nodes,
                                .format = request->format,
                                .n_span_selector = request->n_span_selector,
                                .span_selector = request->span_selector};
    return merge_stacktraces(context, &merge, error);
}

const QuerierMethod QUERIER_MERGE_STACKTRACES = {
    &pyro__merge_request__descriptor, &pyro__merge_response__descriptor, merge_stacktraces};
const QuerierMethod QUERIER_MERGE_SPAN_PROFILE = {
    &pyro__span_request__descriptor, &pyro__merge_response__descriptor, merge_span_profile};
