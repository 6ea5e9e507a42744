/* A new binary's first job reads its headers and looks for its debug files. If there are none, a
 * second may download them, while its frames make do with the names that it has. */
#include "agent/symbols/inspect_job.h"

#include <unistd.h>

#include "agent/symbols/debuginfod.h"
#include "agent/symbols/job.h"
#include "agent/symbols/resolve_job.h"
#include "agent/symbols/unwind_job.h"

/* No download starts while those that are in use take this much disk. */
#define DOWNLOADS_BUDGET ((uint64_t)1 << 30)

typedef struct {
    Job job;
    int root_fd;
    ElfSummary summary;
    DebugFiles found;
} InspectJob;

static void clear(Job *job)
{
    InspectJob *inspect = (InspectJob *)job;
    if (inspect->root_fd >= 0)
        close(inspect->root_fd);
    debug_files_close(&inspect->found);
}

static void run_download(Job *job, Parser *parser)
{
    InspectJob *download = (InspectJob *)job;
    const Symbolizer *symbolizer = job->binary->symbolizer;
    if (__atomic_load_n(&symbolizer->downloaded_bytes, __ATOMIC_RELAXED) >= DOWNLOADS_BUDGET)
        job->reply.problem = PROBLEM_DOWNLOAD_FAILED;
    else
        job->reply.problem =
            debuginfod_fetch(parser, symbolizer->debuginfod_urls, download->summary.build_id,
                             symbolizer->cancel, &download->found);
}

/* Takes over the files, and has names resolved afresh with them. */
static void set_debug_files(Binary *binary, DebugFiles *files)
{
    resolve_job_forget(binary);
    range_cache_clear(&binary->ranges);
    binary->debug = *files;
    *files = NO_DEBUG_FILES;
    binary->source = binary->debug.has_dwarf ? NAMES_FROM_DWARF : NAMES_FROM_SYMBOLS;
    FileStatus status;
    if (handle_status(binary->debug.debug_fd, &status))
        binary->key = file_identity(&status, false, binary->key);
}

static uint64_t file_size(int fd)
{
    FileStatus status;
    return handle_status(fd, &status) ? status.size : 0;
}

static void finish_download(Job *job)
{
    DebugFiles *found = &((InspectJob *)job)->found;
    Binary *binary = job->binary;
    if (found->debug_fd < 0 || binary->source == NAMES_NONE)
        return;
    binary->downloaded_bytes = file_size(found->debug_fd) + file_size(found->shared_debug_fd);
    __atomic_add_fetch(&binary->symbolizer->downloaded_bytes, binary->downloaded_bytes,
                       __ATOMIC_RELAXED);
    set_debug_files(binary, found);
}

static void start_download(Binary *binary, const ElfSummary *summary)
{
    InspectJob *download = g_new(InspectJob, 1);
    *download = (InspectJob){
        .job = {.run = run_download, .finish = finish_download, .clear = clear},
        .root_fd = -1,
        .summary = *summary,
        .found = NO_DEBUG_FILES,
    };
    job_submit(&download->job, binary, LANE_DOWNLOADS);
}

static bool worth_downloading(const Binary *binary, const ElfSummary *summary)
{
    return binary->symbolizer->debuginfod_urls[0] && summary->build_id[0] && !summary->is_go &&
           !summary->is_assembly && !binary->debug.has_dwarf && binary->debug.debug_fd < 0 &&
           binary->debug.shared_debug_fd < 0;
}

static void run(Job *job, Parser *parser)
{
    InspectJob *inspect = (InspectJob *)job;
    job->reply.problem = debug_files_inspect(parser, job->binary->fd, &inspect->summary);
    if (job->reply.problem != PROBLEM_MOUNT_HUNG)
        inspect->found =
            debug_files_search(parser, inspect->root_fd, job->binary->path, &inspect->summary);
}

static void finish(Job *job)
{
    InspectJob *inspect = (InspectJob *)job;
    const ElfSummary *summary = &inspect->summary;
    Binary *binary = job->binary;
    binary->inspected = true;
    binary->build_id = g_strdup(summary->build_id);
    binary->segment_count = summary->segment_count;
    binary->segments = g_memdup2(summary->segments, summary->segment_count * sizeof(LoadSegment));
    memcpy(binary->exports, summary->exports, sizeof binary->exports);
    if (inspect->found.saw_mismatch)
        binary_count_problem(binary, PROBLEM_DEBUG_FILE_MISMATCH);
    set_debug_files(binary, &inspect->found);
    if (!binary->segment_count)
        binary->source = NAMES_NONE;

    if (worth_downloading(binary, summary))
        start_download(binary, summary);
    if (binary->wants_unwind_table)
        unwind_job_start(binary);
    resolve_job_start_next(binary);
    const SymbolizerOptions *options = &binary->symbolizer->options;
    if (options->on_inspected)
        options->on_inspected(binary, options->data);
}

void inspect_job_start(Binary *binary, int root_fd)
{
    InspectJob *inspect = g_new(InspectJob, 1);
    *inspect = (InspectJob){
        .job = {.run = run, .finish = finish, .clear = clear},
        .root_fd = root_fd,
        .found = NO_DEBUG_FILES,
    };
    job_submit(&inspect->job, binary, LANE_TABLES);
}
