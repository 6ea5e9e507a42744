/* ProfileTypes, LabelNames and LabelValues. */
#include "collector/grafana/dialect.h"
#include "collector/grafana/querier.h"
#include "lib/base/text.h"

#define MAX_MATCHER_SETS 16

static json_t *type_json(ProfileType type)
{
    g_autofree char *id = dialect_type_id(type);
    g_auto(GStrv) parts = g_strsplit(id, ":", -1);
    return json_pack("{s:s, s:s, s:s, s:s, s:s, s:s}", "ID", id, "name", parts[0], "sampleType",
                     parts[1], "sampleUnit", parts[2], "periodType", parts[3], "periodUnit",
                     parts[4]);
}

static json_t *profile_types(const QueryContext *context, const void *message, GError **error)
{
    const Pyro__TypesRequest *request = message;
    g_auto(Question) question = {0};
    if (!question_read(&question, context, NULL, "", request->start, request->end, error))
        return NULL;
    g_autoptr(Selection) selection = selection_find_types(context, &question.search, error);
    if (!selection)
        return NULL;
    json_t *types = json_array();
    for (unsigned i = 0; i < selection->types->len; i++)
        json_array_append_new(types, type_json(((Series *)selection->types->pdata[i])->type));
    return json_pack("{s:o}", "profileTypes", types);
}

/* A request with no name asks for the names. */
static bool add_labels(GPtrArray *all, const QueryContext *context, const char *selector,
                       const Pyro__ValuesRequest *request, GError **error)
{
    g_auto(Question) question = {0};
    if (!question_read(&question, context, NULL, selector, request->start, request->end, error))
        return false;
    const Search *search = &question.search;
    StoreQuery query = selection_store_query(context, search->selector, search->from, search->to);
    const char *name = request->name ? dialect_label(request->name) : NULL;
    g_autoptr(GPtrArray) found = store_labels(context->store, &query, name, error);
    if (!found)
        return false;
    for (unsigned i = 0; i < found->len; i++) {
        bool is_service = !name && g_str_equal(found->pdata[i], "service");
        g_ptr_array_add(all, g_strdup(is_service ? "service_name" : found->pdata[i]));
    }
    return selector_check(search->selector, error);
}

/* Those of the series that any one of the matchers selects. */
static json_t *label_values(const QueryContext *context, const void *message, GError **error)
{
    const Pyro__ValuesRequest *request = message;
    if (request->n_matchers > MAX_MATCHER_SETS) {
        fail_with(error, KILN_ERROR_LIMIT, "past the limit of %d matchers", MAX_MATCHER_SETS);
        return NULL;
    }
    g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < MAX(request->n_matchers, 1); i++)
        if (!add_labels(all, context, request->n_matchers ? request->matchers[i] : "", request,
                        error))
            return NULL;
    g_ptr_array_sort(all, text_compare);
    json_t *names = json_array();
    for (unsigned i = 0; i < all->len; i++)
        if (i == 0 || !g_str_equal(all->pdata[i], all->pdata[i - 1]))
            json_array_append_new(names, json_text(all->pdata[i]));
    return json_pack("{s:o}", "names", names);
}

static json_t *label_names(const QueryContext *context, const void *message, GError **error)
{
    const Pyro__NamesRequest *request = message;
    Pyro__ValuesRequest nameless = {.n_matchers = request->n_matchers,
                                    .matchers = request->matchers,
                                    .start = request->start,
                                    .end = request->end};
    return label_values(context, &nameless, error);
}

const QuerierMethod QUERIER_PROFILE_TYPES = {&pyro__types_request__descriptor,
                                             &pyro__types_response__descriptor, profile_types};
const QuerierMethod QUERIER_LABEL_NAMES = {&pyro__names_request__descriptor,
                                           &pyro__names_response__descriptor, label_names};
const QuerierMethod QUERIER_LABEL_VALUES = {&pyro__values_request__descriptor,
                                            &pyro__names_response__descriptor, label_values};
