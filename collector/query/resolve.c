#include "collector/query/resolve.h"

#include "collector/query/choose.h"
#include "collector/query/revisions.h"
#include "collector/query/silence.h"

/* By name, and not as a dashboard's "all" does. */
static bool lists_sources(const Selector *selector)
{
    const Matcher *source = selector_find(selector, "source");
    return source && (source->op == MATCH_EQUAL ||
                      (source->op == MATCH_REGEX && !strchr(source->values[0], '.')));
}

Selection *selection_resolve(const QueryContext *context, const Search *search, GError **error)
{
    g_autoptr(Selection) selection = selection_new(context, search);
    if (search->revision && !revision_narrow(selection, error))
        return NULL;
    if (!selection_find_series(selection, error) || !silence_warn(selection, error))
        return NULL;
    choose_type(selection);
    selection->query.one_source = !selection->ids && !lists_sources(selection->selector);
    return choose_profiles(selection, error) ? g_steal_pointer(&selection) : NULL;
}
