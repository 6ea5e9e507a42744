/* A search resolved against the store: one type and unit, one revision and a
 * sample of the profiles if it asks for those, and what its reader should be told. */
#pragma once

#include "collector/query/search.h"
#include "lib/profile/view_json.h"

typedef struct {
    const QueryContext *context;
    const Search *search;
    ProfileType type;
    GPtrArray *types;    /* one Series for each type that the selector matches, by name */
    GPtrArray *series;   /* those chosen, or examples if the query has parts; may be empty */
    GPtrArray *warnings; /* of char * */
    StoreQuery query;    /* ready for the store, unless `series` is empty */

    Selector *selector;
    GPtrArray *ids;
} Selection;

/* Borrows its arguments. It has no series until selection_find_series. */
Selection *selection_new(const QueryContext *context, const Search *search);

/* Finds every matching series, of whatever type. */
bool selection_find_series(Selection *selection, GError **error);

/* A selection that has its types, and of its series only some examples. */
Selection *selection_find_types(const QueryContext *context, const Search *search, GError **error);

void selection_free(Selection *selection);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Selection, selection_free)

/* The store's form of a search, with no series, ids or warnings. */
StoreQuery selection_store_query(const QueryContext *context, const Selector *selector,
                                 int64_t from, int64_t to);

void selection_warn(Selection *selection, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Warns that nothing matched, naming the namespace, type and range that were searched. */
void selection_warn_empty(Selection *selection);

/* The merge, filtered, with the selection's warnings. It is empty if nothing matched. */
Profile *selection_merge(Selection *selection, bool keep_sample_labels, GError **error);

/* Sets those of "query", "type", "types", "unit", "from", "to" and "warnings" that the answer
 * lacks, and returns it. */
json_t *selection_describe(const Selection *selection, json_t *answer);
