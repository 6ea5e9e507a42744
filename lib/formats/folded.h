/* Folded stacks: "main;parse;read 12" on each line. */
#pragma once

#include "lib/base/sink.h"
#include "lib/formats/profile_file.h"
#include "lib/profile/site_tree.h"

typedef enum {
    FOLDED_ANY,    /* also negative counts, and the two counts of a comparison */
    FOLDED_COUNTS, /* one count on each line, which is not negative */
    FOLDED_LINES,  /* no counts: each line is one sample */
} FoldedForm;

/* Gives one profile, of the type "samples"; a comparison gives "before", "after" and "change".
 * Text that is something else is refused, by name where that is known. */
ProfileFile *folded_decode(GBytes *bytes, FoldedForm form, GError **error);

/* Root first and sorted. A ";" in a name becomes ":", and a control character U+FFFD. */
void folded_write(Sink *sink, const Profile *profile, Granularity by);
