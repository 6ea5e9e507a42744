/* Which profiles a caller asks for. */
#pragma once

#include "collector/query/context.h"
#include "lib/profile/filter.h"

/* The year 2200: where a range with no end stops. */
#define END_OF_TIME (INT64_C(7258118400) * NS_PER_SECOND)

/* Nanoseconds for a time, and bytes for a size. */
#define BASE_UNIT ""

typedef enum {
    REVISION_ANY,
    REVISION_CURRENT,
    REVISION_PREVIOUS,
} RevisionChoice;

/* Owns its selector, and borrows its strings from the Params. */
typedef struct {
    Selector *selector; /* with the caller's scope and the `id` parameters in it */
    int64_t from, to;   /* whole windows */
    bool ends_now;      /* as in StoreQuery */
    const char *type;   /* NULL lets the data choose */
    const char *unit;   /* taken if the data converts to it with no loss; or BASE_UNIT, or NULL */
    double heaviest;    /* a percentage; 0 for all */
    unsigned max_profiles;
    RevisionChoice revision;
    ProfileFilter filter;
} Search;

void search_clear(Search *search);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Search, search_clear)

/* Problems go to the Params, and the Search may be used only once those are checked. */

/* query, from, to and id. */
Search search_read_range(const QueryContext *context, Params *params);

/* Those, and type, heaviest, max_profiles and revision. */
Search search_read(const QueryContext *context, Params *params);

/* The other side of a comparison: `search`, changed by base_query, base_id, base_from, base_to. */
Search search_read_base(const QueryContext *context, Params *params, const Search *search);

/* show, hide, show_from and hide_frames. */
ProfileFilter search_read_filter(Params *params);
