#include <sys/eventfd.h>
#include <unistd.h>

#include "agent/symbols/symbolizer_private.h"
#include "lib/base/metrics.h"
#include "lib/base/time.h"

#define DEFAULT_TIME_LIMIT_MS 20000
#define DISPATCH_MICROSECONDS 50000
#define PARKING_MICROSECONDS G_TIME_SPAN_SECOND
#define NAME_GENERATION_BYTES ((size_t)6 << 20)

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

static GStrv split_urls(const char *text)
{
    g_auto(GStrv) words = g_strsplit_set(text ? text : "", " \t\r\n", -1);
    g_autoptr(GStrvBuilder) urls = g_strv_builder_new();
    for (char **word = words; *word; word++)
        if (**word)
            g_strv_builder_add(urls, *word);
    return g_strv_builder_end(urls);
}

Symbolizer *symbolizer_new(const SymbolizerOptions *options)
{
    Symbolizer *symbolizer = g_new(Symbolizer, 1);
    *symbolizer = (Symbolizer){
        .options = *options,
        .debuginfod_urls = split_urls(options->debuginfod_urls),
        .cancel = cancel_new(),
        .finished = g_async_queue_new(),
        .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .seed = (uint64_t)g_random_int() << 32 | g_random_int(),
        .binaries = g_hash_table_new(g_int64_hash, g_int64_equal),
        .asking = g_ptr_array_new(),
        .names = name_cache_new(NAME_GENERATION_BYTES),
    };
    g_mutex_init(&symbolizer->kallsyms_lock);
    symbolizer->kernel = binary_new(symbolizer, "[kernel]");
    symbolizer->kernel->inspected = true;
    return symbolizer;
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

void symbolizer_free(Symbolizer *symbolizer)
{
    binary_unref(symbolizer->kernel);
    cancel_trigger(symbolizer->cancel);
    for (int lane = 0; lane < LANE_COUNT; lane++)
        g_clear_pointer(&symbolizer->lanes[lane], lane_free);
    for (Job *job; (job = g_async_queue_try_pop(symbolizer->finished));)
        free_job(job);
    for (Job *job; (job = g_queue_pop_head(&symbolizer->parked));)
        free_job(job);

    g_clear_pointer(&symbolizer->kallsyms, kallsyms_free);
    g_mutex_clear(&symbolizer->kallsyms_lock);
    name_cache_free(symbolizer->names);
    g_ptr_array_unref(symbolizer->asking);
    g_hash_table_unref(symbolizer->binaries);
    close(symbolizer->wake_fd);
    g_async_queue_unref(symbolizer->finished);
    cancel_free(symbolizer->cancel);
    g_strfreev(symbolizer->debuginfod_urls);
    g_free(symbolizer);
}

int symbolizer_fd(const Symbolizer *symbolizer)
{
    return symbolizer->wake_fd;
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

void symbolizer_submit(Job *job, Binary *binary, LaneName lane)
{
    if (!job->lane_job.run)
        job->lane_job.run = run_unless_released;
    job->binary = binary;
    job->lane = lane;
    binary->job_count++;
    enter_lane(binary->symbolizer, job);
}

static void take_in(Symbolizer *symbolizer, Job *job)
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

static void retry_parked(Symbolizer *symbolizer)
{
    for (const Job *oldest; (oldest = g_queue_peek_head(&symbolizer->parked)) &&
                            g_get_monotonic_time() - oldest->parked_at > PARKING_MICROSECONDS;)
        enter_lane(symbolizer, g_queue_pop_head(&symbolizer->parked));
}

void symbolizer_dispatch(Symbolizer *symbolizer)
{
    name_cache_trim(symbolizer->names);
    eventfd_t ignored;
    eventfd_read(symbolizer->wake_fd, &ignored);

    /* Only those that are finished already: finishing one may start the next. */
    int64_t deadline = g_get_monotonic_time() + DISPATCH_MICROSECONDS;
    for (int left = g_async_queue_length(symbolizer->finished); left > 0; left--) {
        take_in(symbolizer, g_async_queue_pop(symbolizer->finished));
        /* The kernel takes milliseconds to accept a table, and the caller has a ring to empty. */
        if (left > 1 && g_get_monotonic_time() > deadline) {
            eventfd_write(symbolizer->wake_fd, 1);
            break;
        }
    }
    retry_parked(symbolizer);
    if (symbolizer->holding_offsets)
        return;
    for (guint i = 0; i < symbolizer->asking->len; i++)
        resolve_job_start_next(symbolizer->asking->pdata[i]);
    g_ptr_array_set_size(symbolizer->asking, 0);
}

void symbolizer_hold_offsets(Symbolizer *symbolizer, bool hold)
{
    symbolizer->holding_offsets = hold;
}

bool symbolizer_busy(const Symbolizer *symbolizer)
{
    return symbolizer->unanswered || symbolizer->asking->len;
}

Binary *symbolizer_kernel(Symbolizer *symbolizer)
{
    return symbolizer->kernel;
}

const char *symbolizer_kernel_problem(const Symbolizer *symbolizer)
{
    bool hidden = symbolizer->problems[PROBLEM_KERNEL_HIDDEN];
    return hidden ? symbol_problem_text(PROBLEM_KERNEL_HIDDEN) : NULL;
}

void symbolizer_write_metrics(const Symbolizer *symbolizer, GString *out)
{
    const char *problems = "kiln_agent_symbol_problems_total";
    metrics_family(out, problems, "counter",
                   "Binaries that got less than full names or no unwind table.");
    for (SymbolProblem problem = PROBLEM_NONE + 1; problem < PROBLEM_COUNT; problem++)
        metrics_labelled(out, problems, "reason", symbol_problem_name(problem),
                         (double)symbolizer->problems[problem]);
    metrics_gauge(out, "kiln_agent_symbol_binaries", "Binaries that are open.",
                  g_hash_table_size(symbolizer->binaries));
    metrics_gauge(out, "kiln_agent_symbol_cache_bytes", "Memory held by resolved names.",
                  (double)name_cache_bytes(symbolizer->names));
    metrics_counter(out, "kiln_agent_symbol_addresses_total", "Addresses that were looked up.",
                    (double)symbolizer->resolved_count);
    metrics_counter(out, "kiln_agent_symbol_parser_cpu_seconds_total",
                    "CPU time of the ELF parser children.",
                    (double)symbolizer->parser_cpu_ns / NS_PER_SECOND);
}
