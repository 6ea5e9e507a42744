/* The inside of a Binary, for the jobs that work on it. */
#pragma once

#include "agent/files/handle.h"
#include "agent/symbols/binary.h"
#include "agent/symbols/debug_files.h"
#include "agent/symbols/lane.h"
#include "agent/symbols/range_cache.h"
#include "lib/profile/intern.h"

/* The best that a binary's frames can get. Each failure takes it one step down. */
typedef enum {
    NAMES_NONE,
    NAMES_FROM_SYMBOLS,
    NAMES_FROM_DWARF,
} NameSource;

struct Binary {
    /* These never change, so lanes may read them. */
    struct Symbolizer *symbolizer; /* its owner, for jobs */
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

Binary *binary_new(struct Symbolizer *symbolizer, const char *path);
void binary_free(Binary *binary);

/* Tells files, and versions of one file, apart. */
uint64_t file_identity(const FileStatus *status, bool in_overlay, uint64_t seed);

FileSet binary_files(const Binary *binary);

/* Whether the file was written to since it was opened. For lanes. */
bool binary_changed(const Binary *binary);
