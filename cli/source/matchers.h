/* Adds the matchers that a user typed to a selector. */
#pragma once

#include "lib/profile/selector.h"

/* `text` is a selector. */
bool matchers_add(Selector *selector, const char *text, GError **error);

/* `text` is the value of -l: a selector, or kubectl's own form with no quotes, "a=1,b!=2". */
bool matchers_add_flag(Selector *selector, const char *text, GError **error);
