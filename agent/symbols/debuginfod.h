/* Fetches debug files from debuginfod servers into unnamed files in TMPDIR, which go when they are
 * closed. Runs in a lane of its own. */
#pragma once

#include "agent/symbols/debug_files.h"

#define MAX_DOWNLOAD_BYTES ((uint64_t)512 << 20)

/* Asks each of `urls` in turn for the file with this build id, and for the shared file that it
 * refers to. Not finding them is no problem. What a server sends is checked like any other file. */
SymbolProblem debuginfod_fetch(Parser *parser, char *const *urls, const char *build_id,
                               const Cancel *cancel, DebugFiles *found);
