/* What the symbolizer's jobs share. Only the calling thread touches it, except where a member says
 * otherwise. */
#pragma once

#include "agent/symbols/kallsyms.h"
#include "agent/symbols/lane.h"
#include "agent/symbols/name_cache.h"
#include "agent/symbols/symbolizer_options.h"

typedef struct Symbolizer Symbolizer;

struct Symbolizer {
    SymbolizerOptions options;
    GStrv debuginfod_urls;
    Cancel *cancel;
    GAsyncQueue *finished;
    int wake_fd;
    Lane *lanes[LANE_COUNT];
    unsigned unanswered; /* jobs in lanes, other than downloads */
    GQueue parked;       /* jobs that met a hung mount, oldest first */

    uint64_t seed;
    GHashTable *binaries; /* by identity */
    GPtrArray *asking;    /* binaries that may have offsets to send */
    bool holding_offsets;
    NameCache *names;
    uint64_t downloaded_bytes; /* held now; lanes use it too, atomically */

    Binary *kernel;
    GMutex kallsyms_lock; /* LANE_SYMBOLS holds it to change the next two */
    Kallsyms *kallsyms;
    int64_t kallsyms_read_at;

    uint64_t problems[PROBLEM_COUNT];
    uint64_t resolved_count;
    int64_t parser_cpu_ns;
};
