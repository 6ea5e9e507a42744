/* The table of what changed between two profiles. A `limit` of 0 is all rows. */
#pragma once

#include "cli/view/view.h"
#include "lib/profile/diff.h"

/* Names both sides, and leaves out functions whose self did not change. */
void diff_table_print(const Diff *diff, const char *base_subject, const char *subject,
                      unsigned limit);

void diff_table_print_csv(const Diff *diff, unsigned limit);
