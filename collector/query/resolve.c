#include "collector/query/resolve.h"

#include "collector/query/choose.h"
#include "collector/query/revisions.h"
#include "collector/query/silence.h"

Selection *selection_resolve(const QueryContext *context, const Search *search, GError **error)
{
    g_autoptr(Selection) selection = selection_new(context, search);
    if (search->revision && !revision_narrow(selection, error))
        return NULL;
    if (!selection_find_series(selection, error) || !silence_warn(selection, error))
        return NULL;
    choose_type(selection);
    const Matcher *source = selector_find(selection->selector, "source");
    selection->query.one_source = !selection->ids && !(source && source->op == MATCH_EQUAL);
    return choose_profiles(selection, error) ? g_steal_pointer(&selection) : NULL;
}
