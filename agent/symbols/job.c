#include "agent/symbols/job.h"

#include "lib/base/text.h"

#define DEFAULT_TIME_LIMIT_MS 20000
#define PARKING_MICROSECONDS G_TIME_SPAN_SECOND

/* A child that keeps nothing goes soon. The others would have to index their binaries again. */
static const struct {
    const char *name;
    unsigned idle_seconds;
} LANES[LANE_COUNT] = {
    [LANE_TABLES] = {"kiln-tables", 10},
    [LANE_SYMBOLS] = {"kiln-symbols", 300},
    [LANE_DWARF] = {"kiln-dwarf", 120},
    [LANE_DOWNLOADS] = {"kiln-downloads", 1},
};

void binary_free_if_unused(Binary *binary)
{
    if (binary->references || binary->job_count)
        return;
    __atomic_sub_fetch(&binary->symbolizer->downloaded_bytes, binary->downloaded_bytes,
                       __ATOMIC_RELAXED);
    binary_free(binary);
}

void binary_count_problem(Binary *binary, SymbolProblem problem)
{
    if (!problem || (binary->counted_problems & (1u << problem)))
        return;
    binary->counted_problems |= 1u << problem;

    /* A container can make any number of bad files, so only the first few are logged. */
    const uint64_t logged = 10;
    g_autofree char *path = text_printable(binary->path);
    bool quiet = ++binary->symbolizer->problems[problem] > logged || problem == PROBLEM_NOT_ELF;
    g_log(G_LOG_DOMAIN, quiet ? G_LOG_LEVEL_DEBUG : G_LOG_LEVEL_MESSAGE, "%s: %s", path,
          symbol_problem_text(problem));
}

static void free_job(Job *job)
{
    Binary *binary = job->binary;
    if (job->clear)
        job->clear(job);
    parse_reply_clear(&job->reply);
    binary->job_count--;
    binary_free_if_unused(binary);
    g_free(job);
}

static Lane *lane_of(Symbolizer *symbolizer, LaneName name)
{
    if (!symbolizer->lanes[name]) {
        unsigned limit = symbolizer->options.time_limit_ms;
        LaneOptions options = {symbolizer->finished, symbolizer->wake_fd, symbolizer->cancel,
                               limit ? limit : DEFAULT_TIME_LIMIT_MS, LANES[name].idle_seconds};
        symbolizer->lanes[name] = lane_new(LANES[name].name, &options);
    }
    return symbolizer->lanes[name];
}

static void run_unless_released(LaneJob *lane_job, Parser *parser)
{
    Job *job = (Job *)lane_job;
    if (!g_atomic_int_get(&job->binary->released))
        job->run(job, parser);
}

static void enter_lane(Symbolizer *symbolizer, Job *job)
{
    symbolizer->unanswered += job->lane != LANE_DOWNLOADS;
    lane_push(lane_of(symbolizer, job->lane), &job->lane_job);
}

void job_submit(Job *job, Binary *binary, LaneName lane)
{
    if (!job->lane_job.run)
        job->lane_job.run = run_unless_released;
    job->binary = binary;
    job->lane = lane;
    binary->job_count++;
    enter_lane(binary->symbolizer, job);
}

void job_take_in(Symbolizer *symbolizer, Job *job)
{
    symbolizer->unanswered -= job->lane != LANE_DOWNLOADS;
    symbolizer->parser_cpu_ns += job->reply.cpu_ns;
    binary_count_problem(job->binary, job->reply.problem);
    if (job->binary->references && job->reply.problem == PROBLEM_MOUNT_HUNG) {
        parse_reply_clear(&job->reply);
        job->reply = (ParseReply){0};
        job->parked_at = g_get_monotonic_time();
        g_queue_push_tail(&symbolizer->parked, job);
        return;
    }
    if (job->binary->references && job->finish)
        job->finish(job);
    free_job(job);
}

void jobs_retry_parked(Symbolizer *symbolizer)
{
    for (const Job *oldest; (oldest = g_queue_peek_head(&symbolizer->parked)) &&
                            g_get_monotonic_time() - oldest->parked_at > PARKING_MICROSECONDS;)
        enter_lane(symbolizer, g_queue_pop_head(&symbolizer->parked));
}

void jobs_abandon(Symbolizer *symbolizer)
{
    cancel_trigger(symbolizer->cancel);
    for (int lane = 0; lane < LANE_COUNT; lane++)
        g_clear_pointer(&symbolizer->lanes[lane], lane_free);
    for (Job *job; (job = g_async_queue_try_pop(symbolizer->finished));)
        free_job(job);
    for (Job *job; (job = g_queue_pop_head(&symbolizer->parked));)
        free_job(job);
}
