/* The order of the commits that have stored runs. The UI's page of CI runs has the same one. */
#pragma once

#include <stdbool.h>

#include "lib/base/json.h"

/* Of `listed`, as /api/v1/profiles gives them, the runs of the newest commit: the one that was made
 * last or, where its runs do not say, first run last. So a re-run changes nothing. Unless
 * `with_failed`, runs that failed are left out, and so is a commit with no others. */
json_t *commits_newest_runs(const json_t *listed, bool with_failed);
