/* The symbolizer's state, for the files that make it up. Only the calling thread touches it, except
 * where a member says otherwise. */
#pragma once

#include "agent/files/handle.h"
#include "agent/symbols/debug_files.h"
#include "agent/symbols/kallsyms.h"
#include "agent/symbols/lane.h"
#include "agent/symbols/name_cache.h"
#include "agent/symbols/range_cache.h"
#include "agent/symbols/symbolizer.h"
#include "lib/profile/intern.h"

typedef enum {
    LANE_TABLES, /* inspection first, then unwind tables from the smallest file up */
    LANE_SYMBOLS,
    LANE_DWARF,
    LANE_DOWNLOADS,
    LANE_COUNT,
} LaneName;

/* The best that a binary's frames can get. Each failure takes it one step down. */
typedef enum {
    NAMES_NONE,
    NAMES_FROM_SYMBOLS,
    NAMES_FROM_DWARF,
} NameSource;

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

struct Binary {
    /* These never change, so lanes may read them. */
    Symbolizer *symbolizer;
    char *path;
    int fd; /* a handle */
    FileStatus status;
    uint64_t identity;

    int released; /* atomic: nobody wants its jobs done any more */
    unsigned references;
    unsigned job_count; /* it is freed once both are 0 */

    bool inspected;
    bool wants_unwind_table;
    char *build_id;
    LoadSegment *segments;
    size_t segment_count;
    Export exports[EXPORT_COUNT];
    DebugFiles debug;
    uint64_t downloaded_bytes;

    uint64_t key; /* in the caches: its identity, mixed with that of its debug file */
    NameSource source;
    RangeCache ranges; /* under `key` */
    InternArray asked; /* offsets; emptied whenever all are answered */
    uint32_t answered;
    bool resolving;
    bool kept_by[LANE_COUNT]; /* the children that may have it mapped */
    int64_t opened_at, dwarf_cpu_ns;
    uint32_t counted_problems; /* a bit for each */
};

typedef struct Job Job;

/* The first member of a larger struct from g_new0, which is freed after `finish`. A job whose
 * reply says that a mount hangs is run again later. */
struct Job {
    LaneJob lane_job;
    Binary *binary;
    LaneName lane;
    void (*run)(Job *job, Parser *parser); /* in the lane, unless the binary was released */
    void (*finish)(Job *job);              /* in symbolizer_dispatch, with the same exception */
    void (*clear)(Job *job);               /* always; may be NULL */
    int64_t parked_at;
    ParseReply reply; /* its problem is counted, and its bytes freed */
};

/* symbolizer.c */
void symbolizer_submit(Job *job, Binary *binary, LaneName lane);

/* binary.c */
Binary *binary_new(Symbolizer *symbolizer, const char *path);
void binary_free_if_unused(Binary *binary);
FileSet binary_files(const Binary *binary);
void binary_count_problem(Binary *binary, SymbolProblem problem);
/* Takes over the files, and has names resolved afresh with them. */
void binary_set_debug_files(Binary *binary, DebugFiles *files);
/* Whether the file was written to since it was opened. For lanes. */
bool binary_changed(const Binary *binary);

/* inspect_job.c, which takes over `root_fd` */
void inspect_job_start(Binary *binary, int root_fd);

/* unwind_job.c */
void unwind_job_start(Binary *binary);

/* resolve_job.c */
void resolve_job_start_next(Binary *binary);
void resolve_job_forget(Binary *binary);
