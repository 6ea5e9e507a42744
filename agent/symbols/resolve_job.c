/* Turns offsets into frames. A binary has one batch out at a time, and its next goes to the back
 * of the lane, so binaries take turns. */
#include "agent/symbols/resolve_job.h"

#include "agent/symbols/frame_codec.h"
#include "agent/symbols/job.h"
#include "lib/base/time.h"

/* The CPU time that one binary's DWARF may take: this much, and a share of the time it is open. */
#define DWARF_START_NS (20 * NS_PER_SECOND)
#define DWARF_NS_PER_MICROSECOND 10

/* Modules and BPF programs come and go, but reading the list takes tens of milliseconds. */
#define KALLSYMS_MAX_AGE_MICROSECONDS ((int64_t)60 * G_USEC_PER_SEC)

typedef struct {
    Job job;
    FileSet files;
    bool maybe_kept; /* by the child, from an earlier request */
    ParseRequest request;
} ResolveJob;

Frame binary_unnamed_frame(const Binary *binary, StackTable *table)
{
    return (Frame){
        .kind = binary == binary->symbolizer->kernel ? FRAME_KERNEL : FRAME_NATIVE,
        .binary = stack_table_add_string(table, binary->path),
        .build_id = stack_table_add_string(table, binary->build_id),
    };
}

static void run_in_child(Job *job, Parser *parser)
{
    ResolveJob *resolve = (ResolveJob *)job;
    bool try_without_files = resolve->maybe_kept && parser_running(parser);
    if (try_without_files)
        job->reply = parser_call(parser, &resolve->request, FILE_SET_OF(-1));
    if (!try_without_files || job->reply.problem == PROBLEM_NOT_ELF) {
        parse_reply_clear(&job->reply);
        job->reply = parser_call(parser, &resolve->request, resolve->files);
    }
    if (binary_changed(job->binary))
        job->reply.problem = PROBLEM_CHANGED;
}

static void refresh_kallsyms(Symbolizer *symbolizer, const ParseRequest *request)
{
    bool covered = symbolizer->kallsyms;
    for (uint32_t i = 0; covered && i < request->offset_count; i++)
        covered = kallsyms_is_built_in(symbolizer->kallsyms, request->offsets[i]);
    int64_t now = g_get_monotonic_time();
    if (covered || (symbolizer->kallsyms &&
                    now - symbolizer->kallsyms_read_at < KALLSYMS_MAX_AGE_MICROSECONDS))
        return;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&symbolizer->kallsyms_lock);
    g_clear_pointer(&symbolizer->kallsyms, kallsyms_free);
    symbolizer->kallsyms = kallsyms_read("/proc/kallsyms");
    symbolizer->kallsyms_read_at = now;
}

static void run_for_kernel(Job *job, Parser *parser)
{
    const ParseRequest *request = &((ResolveJob *)job)->request;
    Symbolizer *symbolizer = job->binary->symbolizer;
    refresh_kallsyms(symbolizer, request);
    if (!symbolizer->kallsyms) {
        job->reply.problem = PROBLEM_KERNEL_HIDDEN;
        return;
    }
    g_autoptr(GByteArray) frames = g_byte_array_new();
    SourceChain chain = {0};
    for (uint32_t i = 0; i < request->offset_count; i++) {
        chain.frames[0].name = kallsyms_find(symbolizer->kallsyms, request->offsets[i]);
        chain.count = chain.frames[0].name != NULL;
        frame_codec_write(frames, &chain);
    }
    job->reply = parse_reply_copy((Span){frames->data, frames->len});
}

/* False if the reply answers nothing, or makes no sense. */
static bool cache_frames(Binary *binary, const ParseRequest *request, Span reply)
{
    NameCache *cache = binary->symbolizer->names;
    StackTable *table = name_cache_table(cache);
    Frame unnamed = binary_unnamed_frame(binary, table);
    Cursor cursor = {.rest = reply};
    for (uint32_t i = 0; i < request->offset_count && cursor.rest.size && !cursor.failed; i++) {
        unnamed.offset = request->offsets[i];
        Reach reach;
        StackId frames = frame_codec_read(&cursor, table, unnamed, &reach);
        name_cache_add(cache, (CodePlace){request->key, unnamed.offset}, frames);
        bool named = stack_table_frames(table)[stack_table_stacks(table)[frames].frame].function;
        if (!cursor.failed)
            range_cache_add(&binary->ranges, unnamed.offset, reach, named);
        binary->answered++;
        binary->symbolizer->resolved_count++;
    }
    return reply.size && !cursor.failed;
}

static bool dwarf_over_budget(Binary *binary, int64_t spent_ns)
{
    int64_t age = g_get_monotonic_time() - binary->opened_at;
    binary->dwarf_cpu_ns += spent_ns;
    return binary->dwarf_cpu_ns > DWARF_START_NS + age * DWARF_NS_PER_MICROSECOND;
}

static void finish(Job *job)
{
    const ParseRequest *request = &((ResolveJob *)job)->request;
    Binary *binary = job->binary;
    binary->resolving = false;
    /* If a debug file came meanwhile, the same offsets are asked about again. */
    if (request->key == binary->key) {
        SymbolProblem problem = job->reply.problem;
        if (!problem && !cache_frames(binary, request, job->reply.bytes))
            problem = PROBLEM_PARSER_CRASHED;
        if (!problem && request->use_dwarf && dwarf_over_budget(binary, job->reply.cpu_ns))
            problem = PROBLEM_DEBUG_TOO_SLOW;
        binary_count_problem(binary, problem);
        if (problem) {
            binary->source = request->use_dwarf ? NAMES_FROM_SYMBOLS : NAMES_NONE;
            resolve_job_forget(binary);
        }
    }
    resolve_job_start_next(binary);
}

/* Offsets that were asked for before the binary was inspected may be known from an earlier life. */
static void skip_known(Binary *binary)
{
    const uint64_t *offsets = binary->asked.entries;
    while (binary->answered < binary->asked.count &&
           name_cache_find(binary->symbolizer->names,
                           (CodePlace){binary->key, offsets[binary->answered]}))
        binary->answered++;
}

void resolve_job_start_next(Binary *binary)
{
    if (!binary->inspected || binary->resolving)
        return;
    skip_known(binary);
    if (binary->answered == binary->asked.count || binary->source == NAMES_NONE) {
        intern_clear(&binary->asked);
        binary->asked = INTERN_ARRAY_OF(uint64_t);
        binary->answered = 0;
        return;
    }

    ResolveJob *resolve = g_new0(ResolveJob, 1);
    resolve->job.run = binary == binary->symbolizer->kernel ? run_for_kernel : run_in_child;
    resolve->job.finish = finish;
    resolve->files = binary_files(binary);
    ParseRequest *request = &resolve->request;
    request->operation = PARSE_RESOLVE;
    request->key = binary->key;
    request->use_dwarf = binary->source == NAMES_FROM_DWARF;
    request->offset_count = MIN(binary->asked.count - binary->answered, MAX_BATCH);
    memcpy(request->offsets, (uint64_t *)binary->asked.entries + binary->answered,
           request->offset_count * sizeof(uint64_t));

    LaneName lane = request->use_dwarf ? LANE_DWARF : LANE_SYMBOLS;
    resolve->maybe_kept = binary->kept_by[lane];
    binary->kept_by[lane] = binary->fd >= 0;
    binary->resolving = true;
    job_submit(&resolve->job, binary, lane);
}

static void run_forget(LaneJob *job, Parser *parser)
{
    ResolveJob *forget = (ResolveJob *)job;
    if (parser_running(parser))
        forget->job.reply = parser_call(parser, &forget->request, FILE_SET_OF(-1));
}

void resolve_job_forget(Binary *binary)
{
    for (LaneName lane = 0; lane < LANE_COUNT; lane++) {
        if (!binary->kept_by[lane])
            continue;
        binary->kept_by[lane] = false;
        ResolveJob *forget = g_new0(ResolveJob, 1);
        forget->job.lane_job.run = run_forget;
        forget->request.operation = PARSE_FORGET;
        forget->request.key = binary->key;
        job_submit(&forget->job, binary, lane);
    }
}
