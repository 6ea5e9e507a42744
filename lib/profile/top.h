/* Self and total for each function or line. A stack counts once towards a total, however often
 * the function recurs in it. */
#pragma once

#include "lib/profile/call_tree.h"

typedef struct {
    const Site *site;
    int64_t self, total;
    int64_t base_self, base_total; /* 0 unless the top compares two profiles */
} TopRow;

typedef struct {
    TopRow *rows; /* by self descending, then total descending, then name */
    uint32_t count;
    int64_t total;
    CallTree *owner;
} Top;

Top *top_new(const Profile *profile, Granularity by);
Top *top_compare(const Profile *base, const Profile *profile, Granularity by);

/* Only the rows of one function, by its name or label. A stack counts towards its innermost call
 * alone, so the totals of its lines add up to its own. */
Top *top_of_function(const Profile *profile, Granularity by, const char *function);

void top_free(Top *top);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Top, top_free)

void top_sort_by_total(Top *top);
