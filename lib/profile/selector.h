/* Selectors: {service="web", node=~"spot-.*", timestamp>"now-1h"}.
 *
 * = and != take alternatives, "a|b"; "\|" is a literal bar. =~ and !~ take a regular expression
 * that must match the whole value. A missing label counts as "". `id` picks stored profiles, and
 * `timestamp` takes <, <=, > and >=. Any number of threads may match with one selector. */
#pragma once

#include "lib/profile/profile.h"

#define MAX_SELECTOR_BYTES 16384
#define MAX_SELECTOR_MATCHERS 64
#define MAX_REGEX_STEPS 100000 /* for one value */

typedef enum {
    MATCH_EQUAL,
    MATCH_NOT_EQUAL,
    MATCH_REGEX,
    MATCH_NOT_REGEX
} MatchOp;

typedef struct {
    char *name;
    MatchOp op;
    char **values; /* NULL-terminated: the alternatives, or the one regular expression */
    GRegex *regex;
    int gave_up; /* see selector_check */
} Matcher;

typedef struct {
    GPtrArray *matchers; /* of Matcher; all must match */
    int64_t from, to;    /* from `timestamp`: [from, to), else INT64_MIN and INT64_MAX */
} Selector;

/* Matches everything. */
Selector *selector_new(void);

/* The braces may be left out. An error gives the position, counting characters from 1, and what
 * was expected there. `now` is what a timestamp of "now" means. */
Selector *selector_parse(const char *text, int64_t now, GError **error);

/* Given `is_local`, a timestamp may also be in local time, which sets it; see local_time_parse. */
Selector *selector_parse_local(const char *text, int64_t now, bool *is_local, GError **error);

Selector *selector_copy(const Selector *selector);
void selector_free(Selector *selector);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Selector, selector_free)

/* Adds name="value", with the value taken literally. */
void selector_add_equal(Selector *selector, const char *name, const char *value);

/* Adds a matcher; `values` are as in Matcher, and literal. Only a regular expression can fail.
 * MATCH_EQUAL with no values matches nothing. */
bool selector_add(Selector *selector, const char *name, MatchOp op, const char *const *values,
                  GError **error);

/* The first matcher on this label, or NULL. */
const Matcher *selector_find(const Selector *selector, const char *name);

/* Text that parses back to this selector, the same whatever the order of the matchers. */
char *selector_to_string(const Selector *selector);

bool matcher_matches(const Matcher *matcher, const char *value);

/* Whether a profile's labels pass every matcher other than those on `id`. */
bool selector_matches(const Selector *selector, const Labels *labels);

/* The same for one sample: a label that the profile lacks is looked up in the sample's. A sample
 * label never stands in for `namespace`, which decides who may see the profile. */
bool selector_matches_sample(const Selector *selector, const Labels *labels,
                             const StackTable *table, LabelSetId set);

/* Call after matching. A regular expression that ran past MAX_REGEX_STEPS matches nothing from
 * then on, and this reports it. */
bool selector_check(const Selector *selector, GError **error);
