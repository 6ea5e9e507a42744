/* What `ci run` shows of each type, split by process. */
#pragma once

#include "lib/formats/html.h"

/* Adds sheets to the report, and one line to standard error. `whole` has the processes that
 * --process left out of `merged` too, or is NULL. */
void run_report_add(HtmlReport *report, const Profile *merged, unsigned runs, const Profile *whole);
