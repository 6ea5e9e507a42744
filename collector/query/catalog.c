#include "collector/query/catalog.h"

#include "collector/query/resolve.h"
#include "collector/query/usage.h"
#include "lib/base/reserve.h"
#include "lib/base/text.h"
#include "lib/profile/units.h"

#define DEFAULT_PROFILES 100
#define MAX_LISTED_PROFILES 100000
#define DEFAULT_LABELS 1000

static json_t *stored_profile_json(const StoredProfile *profile, const char *unit)
{
    double own, wanted;
    unit_base(profile->series->type.unit, &own);
    unit_base(unit, &wanted);
    return json_pack("{s:s, s:o, s:o, s:o, s:o}", "id", profile->id, "from",
                     time_json(profile->from), "to", time_json(profile->to), "total",
                     own == wanted ? json_integer(profile->total)
                                   : amount_json((double)profile->total * own / wanted),
                     "labels", labels_to_json(profile->series->labels));
}

json_t *catalog_profiles(const QueryContext *context, Params *params, GError **error)
{
    g_auto(Search) search = search_read(context, params);
    unsigned limit = params_count(params, "limit", DEFAULT_PROFILES, MAX_LISTED_PROFILES);
    if (!params_check(params, error))
        return NULL;
    limit = limit ? limit : MAX_LISTED_PROFILES;
    g_autoptr(Selection) selection = selection_resolve(context, &search, error);
    if (!selection)
        return NULL;
    g_autoptr(GArray) found = selection->series->len
                                  ? store_list(context->store, &selection->query, limit + 1, error)
                                  : g_array_new(FALSE, FALSE, sizeof(StoredProfile));
    if (!found)
        return NULL;
    if (!found->len)
        selection_warn_empty(selection);

    json_t *profiles = json_array();
    for (unsigned i = 0; i < MIN(found->len, limit) && memory_check(i, NULL); i++)
        json_array_append_new(profiles, stored_profile_json(&g_array_index(found, StoredProfile, i),
                                                            selection->type.unit));
    return selection_describe(
        selection, json_pack("{s:o, s:b}", "profiles", profiles, "more", found->len > limit));
}

static int in_natural_order(const void *a, const void *b)
{
    return text_compare_naturally(*(char *const *)a, *(char *const *)b);
}

json_t *catalog_labels(const QueryContext *context, Params *params, GError **error)
{
    g_auto(Search) search = search_read_range(context, params);
    const char *name = params_text(params, "name", NULL);
    const char *prefix = params_text(params, "prefix", "");
    unsigned limit = params_count(params, "limit", DEFAULT_LABELS, G_MAXINT);
    if (!params_check(params, error))
        return NULL;
    g_autoptr(Selection) selection = selection_find_types(context, &search, error);
    if (!selection)
        return NULL;
    g_autoptr(GPtrArray) found = selection->series->len
                                     ? store_labels(context->store, &selection->query, name, error)
                                     : g_ptr_array_new();
    if (!found)
        return NULL;

    g_ptr_array_sort(found, in_natural_order);
    json_t *texts = json_array();
    bool more = false;
    for (unsigned i = 0; i < found->len && !more && memory_check(i, NULL); i++) {
        if (!g_str_has_prefix(found->pdata[i], prefix))
            continue;
        more = limit && json_array_size(texts) == limit;
        if (!more)
            json_array_append_new(texts, json_text(found->pdata[i]));
    }
    return selection_describe(selection, json_pack("{s:s*, s:o, s:b}", "name", name,
                                                   name ? "values" : "names", texts, "more", more));
}

json_t *catalog_types(const QueryContext *context, Params *params, GError **error)
{
    g_auto(Search) search = search_read_range(context, params);
    if (!params_check(params, error))
        return NULL;
    g_autoptr(Selection) selection = selection_find_types(context, &search, error);
    if (!selection)
        return NULL;

    json_t *types = json_array();
    for (unsigned i = 0; i < selection->types->len; i++) {
        ProfileType type = ((Series *)selection->types->pdata[i])->type;
        json_array_append_new(types, json_pack("{s:o, s:o, s:s}", "name", json_text(type.name),
                                               "unit", json_text(type.unit), "kind",
                                               type.kind == TYPE_SUM ? "sum" : "snapshot"));
    }
    return selection_describe(selection, json_pack("{s:o}", "types", types));
}
