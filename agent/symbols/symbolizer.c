#include "agent/symbols/symbolizer.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <xxhash.h>

#include "agent/symbols/inspect_job.h"
#include "agent/symbols/job.h"
#include "agent/symbols/resolve_job.h"
#include "agent/symbols/unwind_job.h"
#include "lib/base/error.h"
#include "lib/base/metrics.h"
#include "lib/base/time.h"

#define DISPATCH_MICROSECONDS 50000
#define NAME_GENERATION_BYTES ((size_t)6 << 20)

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

void symbolizer_free(Symbolizer *symbolizer)
{
    binary_unref(symbolizer->kernel);
    jobs_abandon(symbolizer);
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

Binary *symbolizer_open(Symbolizer *symbolizer, const BinaryFile *file, GError **error)
{
    const char *path = file->path;
    FileStatus status;
    if (!handle_status(file->fd, &status)) {
        fail_with(error, KILN_ERROR_INVALID, "%s is not a regular file", path);
        return NULL;
    }
    uint64_t identity = file_identity(&status, file->in_overlay, symbolizer->seed);
    Binary *binary = g_hash_table_lookup(symbolizer->binaries, &identity);
    if (binary)
        return binary_ref(binary);

    int own_fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
    if (own_fd < 0) {
        fail_with(error, KILN_ERROR_UNAVAILABLE, "cannot keep %s open: %s", path,
                  g_strerror(errno));
        return NULL;
    }
    binary = binary_new(symbolizer, path);
    binary->fd = own_fd;
    binary->status = status;
    /* Frames carry the path, so those cached under another name for the file will not do. */
    binary->identity = identity;
    binary->key = XXH3_64bits_withSeed(path, strlen(path), identity);
    g_hash_table_insert(symbolizer->binaries, &binary->identity, binary);
    inspect_job_start(binary, file->root_fd >= 0 ? fcntl(file->root_fd, F_DUPFD_CLOEXEC, 0) : -1);
    return binary;
}

void binary_unref(Binary *binary)
{
    if (--binary->references)
        return;
    g_atomic_int_set(&binary->released, true);
    g_hash_table_remove(binary->symbolizer->binaries, &binary->identity);
    while (g_ptr_array_remove_fast(binary->symbolizer->asking, binary))
        continue;
    resolve_job_forget(binary);
    binary_free_if_unused(binary);
}

void binary_request_unwind_table(Binary *binary)
{
    binary->wants_unwind_table = true;
    if (binary->inspected)
        unwind_job_start(binary);
}

void symbolizer_dispatch(Symbolizer *symbolizer)
{
    name_cache_trim(symbolizer->names);
    eventfd_t ignored;
    eventfd_read(symbolizer->wake_fd, &ignored);

    /* Only those that are finished already: finishing one may start the next. */
    int64_t deadline = g_get_monotonic_time() + DISPATCH_MICROSECONDS;
    for (int left = g_async_queue_length(symbolizer->finished); left > 0; left--) {
        job_take_in(symbolizer, g_async_queue_pop(symbolizer->finished));
        /* The kernel takes milliseconds to accept a table, and the caller has a ring to empty. */
        if (left > 1 && g_get_monotonic_time() > deadline) {
            eventfd_write(symbolizer->wake_fd, 1);
            break;
        }
    }
    jobs_retry_parked(symbolizer);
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

Symbolizer *binary_symbolizer(const Binary *binary)
{
    return binary->symbolizer;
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
