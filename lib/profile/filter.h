/* Narrows a profile to what someone is looking for. */
#pragma once

#include "lib/profile/selector.h"

#define MAX_FILTER_PATTERNS 32

/* NULL-terminated lists, or NULL; the filter does not own them. A frame matches a pattern that is
 * a case-sensitive substring of its name or its file, or its function's label. "^NAME$" matches
 * only the function with that name or label. */
typedef struct {
    char **show;        /* keep stacks that hold a match for each pattern */
    char **hide;        /* drop stacks that hold a match for any */
    char **show_from;   /* keep stacks that hold a match for any, from the outermost one down */
    char **hide_frames; /* leave out matching frames; their self goes to the caller */
} ProfileFilter;

bool profile_filter_is_empty(const ProfileFilter *filter);

/* A new profile on a table of its own. It fails only on too many patterns. */
Profile *profile_filter(const Profile *profile, const ProfileFilter *filter, GError **error);

/* The same for single stacks, of any tables, at a cost that follows their depth. It borrows the
 * filter, which has at most MAX_FILTER_PATTERNS, and holds a reference to the last table. */
typedef struct StackFilter StackFilter;

StackFilter *stack_filter_new(const ProfileFilter *filter);
void stack_filter_free(StackFilter *filter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StackFilter, stack_filter_free)

/* What is left of the stack, as FrameIds, root first, until the next call. NULL if it is dropped.
 */
const GArray *stack_filter_apply(StackFilter *filter, const StackTable *table, StackId stack);

/* Drops the samples that the selector's matchers reject; see selector_matches_sample. */
bool profile_select(Profile *profile, const Selector *selector, GError **error);
