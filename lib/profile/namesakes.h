/* Tells apart the different functions of one name in some profiles. Each gets a label, which is its
 * name and as little of its path as it takes: "flush (journal.c)". Other functions have none. */
#pragma once

#include "lib/profile/profile.h"

typedef struct Namesakes Namesakes;

/* Of the stacks that have samples. The first `first_side` profiles are one side of a comparison,
 * and any others are the other. It does not refer to the profiles. */
Namesakes *namesakes_new(const Profile *const *profiles, unsigned count, unsigned first_side);

/* Of all of a table's stacks. */
Namesakes *namesakes_of_table(const StackTable *table);

/* Whether more stacks of the same frames could change a label. */
bool namesakes_went_by_calls(const Namesakes *namesakes);

void namesakes_free(Namesakes *namesakes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Namesakes, namesakes_free)

/* The label of the frame's function, or NULL. The frame may be of any table. */
const char *namesakes_label(Namesakes *namesakes, const StackTable *table, FrameId frame);

/* Whether `text` is the label of the frame's function. A label from another answer, where other
 * functions met, stands for those whose path ends as it says. */
bool namesakes_select(Namesakes *namesakes, const char *text, const StackTable *table,
                      FrameId frame);

/* Whether `text` has the form of a label. */
bool label_is_possible(const char *text);

/* Whether `text` is a label that the frame can have, judging by that frame alone. */
bool label_fits_frame(const char *text, const StackTable *table, FrameId frame);
