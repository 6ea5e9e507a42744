#include <errno.h>
#include <poll.h>

#include "agent/sampler/sampler_private.h"
#include "lib/base/error.h"
#include "lib/base/time.h"

/* How long a collection waits for names. Most come in less, and so keep their own second. */
#define NAME_WAIT (50 * NS_PER_MS)
#define SCAN_WAIT (50 * NS_PER_MS)

/* A dispatch leaves what comes this long after its start to the next, so that it always ends. */
#define DISPATCH_REACH (100 * NS_PER_MS)

/* Asking for one name costs as much as thirty samples, and asking for many costs little more. */
#define MAX_STRAGGLERS 16
#define STRAGGLER_WAIT (3500 * NS_PER_MS)

static void apply_events(Sampler *sampler, uint64_t until)
{
    for (const ProcessEvent *event; (event = process_events_next(sampler->events, until));) {
        sampler->event_losses += event->type == PROCESS_EVENTS_LOST;
        process_table_apply(sampler->processes, event);
    }
}

/* Process events are applied up to each record, so a sample meets the mappings of its own moment.
 */
static void take_record(Sampler *sampler, void *bytes, size_t size)
{
    const struct record_header *header = bytes;
    int64_t time = (int64_t)header->time + sampler->clock_offset;
    if (header->type == RECORD_WAIT_TIME) {
        waiting_threads_add_time(sampler->waiting, bytes, time);
        return;
    }
    if (header->type == RECORD_RUNTIME) {
        runtimes_take_record(sampler->runtimes, header, size);
        return;
    }
    apply_events(sampler, header->time);
    const struct sample_record *sample =
        header->type == RECORD_PROCESS ? NULL : container_names_fill(sampler->containers, bytes);
    bool announce = !sample || sample->truncation == TRUNCATED_NEW_PROCESS;
    AddressSpace *space =
        process_table_follow(sampler->processes, (pid_t)header->pid, header->target, announce);
    if (!sample)
        return;
    RuntimeSet *runtimes = runtimes_take_sample(sampler->runtimes, sample, space);
    if (header->type == RECORD_WAIT)
        waiting_threads_set_stack(sampler->waiting, sample, space, runtimes);
    else
        sample_queue_add(sampler->queue, sample, space, runtimes, time);
}

static int on_record(void *data, void *bytes, size_t size)
{
    Sampler *sampler = data;
    take_record(sampler, bytes, size);
    int64_t time = (int64_t)((const struct record_header *)bytes)->time;
    return time > sampler->dispatched_at + DISPATCH_REACH ? -EAGAIN : 0;
}

static void on_space_changed(pid_t pid, uint32_t target, AddressSpace *space, void *data)
{
    Sampler *sampler = data;
    sampler->met_new_files |= code_map_set(sampler->code_map, pid, target, space);
    runtimes_update(sampler->runtimes, pid, target, space);
}

static void on_link_changed(pid_t pid, struct runtime_link link, void *data)
{
    Sampler *sampler = data;
    if (sampler->waits)
        waits_follow_walkers(sampler->waits);
    code_map_link(sampler->code_map, pid, link);
}

static void on_inspected(Binary *binary, void *data)
{
    Sampler *sampler = data;
    runtimes_binary_inspected(sampler->runtimes, binary);
}

static void on_unwind_table(Binary *binary, const struct unwind_row *rows, size_t row_count,
                            const struct unwind_rule *rules, size_t rule_count, void *data)
{
    Sampler *sampler = data;
    binaries_set_table(sampler->binaries, binary,
                       &(UnwindRows){rows, row_count, rules, rule_count});
    code_map_table_settled(sampler->code_map, binary);
}

static bool load_programs(Sampler *sampler, const SamplerOptions *options, GError **error)
{
    if (!host_check_capabilities(host_capabilities(), sampler->warnings, error) ||
        !kernel_traits_probe(&sampler->kernel, sampler->warnings, error))
        return false;
    g_autofree char *why_no_tables =
        options->frame_pointers_only
            ? g_strdup("--frame-pointers is set")
            : host_why_no_tables(sampler->kernel.version, options->allow_freezing_kernel);
    sampler->programs = programs_load(&sampler->kernel, why_no_tables, error);
    return sampler->programs;
}

static bool start_reading(Sampler *sampler, GError **error)
{
    sampler->events = process_events_new(error);
    if (!sampler->events)
        return false;
    sampler->records =
        ring_buffer__new(programs_map(sampler->programs, "records"), on_record, sampler, NULL);
    if (!sampler->records)
        return fail_with(error, KILN_ERROR_FAILED, "cannot map the BPF ring: %s",
                         g_strerror(errno));
    sampler->wakeups = wakeups_new();
    wakeups_watch(sampler->wakeups, process_events_fd(sampler->events));
    wakeups_watch(sampler->wakeups, programs_map(sampler->programs, "records"));
    wakeups_watch(sampler->wakeups, symbolizer_fd(sampler->symbolizer));
    return true;
}

Sampler *sampler_new(const SamplerOptions *options, GError **error)
{
    g_autoptr(Sampler) sampler = g_new0(Sampler, 1);
    sampler->warnings = g_ptr_array_new_with_free_func(g_free);
    sampler->gather_stragglers = options->gather_stragglers;
    if (!load_programs(sampler, options, error))
        return NULL;

    sampler->symbolizer = symbolizer_new(&(SymbolizerOptions){
        .debuginfod_urls = options->debuginfod_urls,
        .on_inspected = on_inspected,
        .on_unwind_table = on_unwind_table,
        .data = sampler,
    });
    sampler->processes = process_table_new();
    sampler->binaries = binaries_new(sampler->programs, sampler->symbolizer,
                                     programs_use_tables(sampler->programs));
    sampler->runtimes = runtimes_new(sampler->programs, on_link_changed, sampler);
    sampler->containers = container_names_new();
    sampler->queue = sample_queue_new(
        stack_namer_new(sampler->binaries, sampler->symbolizer, sampler->runtimes));
    sampler->waiting = waiting_threads_new(sampler->queue);
    sampler->code_map = code_map_new(sampler->programs, sampler->binaries, error);
    if (!sampler->code_map || !start_reading(sampler, error))
        return NULL;
    sampler->targets = targets_new(sampler->programs, options->frequency, error);
    return sampler->targets ? g_steal_pointer(&sampler) : NULL;
}

void sampler_free(Sampler *sampler)
{
    g_clear_pointer(&sampler->targets, targets_free);
    g_clear_pointer(&sampler->waits, waits_free);
    g_clear_pointer(&sampler->waiting, waiting_threads_free);
    g_clear_pointer(&sampler->wakeups, wakeups_free);
    g_clear_pointer(&sampler->records, ring_buffer__free);
    g_clear_pointer(&sampler->events, process_events_free);
    g_clear_pointer(&sampler->queue, sample_queue_free);
    g_clear_pointer(&sampler->containers, container_names_free);
    g_clear_pointer(&sampler->runtimes, runtimes_free);
    g_clear_pointer(&sampler->code_map, code_map_free);
    g_clear_pointer(&sampler->processes, process_table_free);
    g_clear_pointer(&sampler->binaries, binaries_free);
    g_clear_pointer(&sampler->symbolizer, symbolizer_free);
    g_clear_pointer(&sampler->programs, programs_free);
    g_ptr_array_unref(sampler->warnings);
    g_free(sampler);
}

TargetId sampler_add_cgroup(Sampler *sampler, const char *directory, const char *timer_directory,
                            unsigned frequency, GError **error)
{
    TargetId target =
        targets_add_cgroup(sampler->targets, directory, timer_directory, frequency, error);
    if (target && !sampler->kernel.may_read_kernel)
        container_names_add_target(sampler->containers, target, directory);
    return target;
}

TargetId sampler_exclude_cgroup(Sampler *sampler, const char *directory, GError **error)
{
    return targets_exclude_cgroup(sampler->targets, directory, error);
}

TargetId sampler_add_process(Sampler *sampler, pid_t pid, unsigned frequency, GError **error)
{
    TargetId target = targets_add_process(sampler->targets, pid, frequency, error);
    if (target) { /* its tables need not wait for its first sample */
        apply_events(sampler, time_monotonic());
        process_table_follow(sampler->processes, pid, target, true);
        sampler_dispatch(sampler);
    }
    return target;
}

bool sampler_set_frequency(Sampler *sampler, TargetId target, unsigned frequency, GError **error)
{
    return targets_set_frequency(sampler->targets, target, frequency, error);
}

const char *sampler_loss(const Sampler *sampler, const char *feature)
{
    return json_string_at(programs_losses(sampler->programs), feature);
}

json_t *sampler_load_runtimes(Sampler *sampler)
{
    json_t *features = runtimes_load_walkers(sampler->runtimes);
    if (sampler->waits)
        waits_follow_walkers(sampler->waits);
    return features;
}

/* A load that failed is not tried again. */
static void load_waits(Sampler *sampler)
{
    if (sampler->waits || sampler_loss(sampler, FEATURE_WALL))
        return;
    g_autoptr(GError) cause = NULL;
    sampler->waits = waits_new(sampler->programs, &cause);
    if (cause)
        programs_lose(sampler->programs, FEATURE_WALL, "cannot measure time off the CPU: %s",
                      cause->message);
}

void sampler_expect_waits(Sampler *sampler)
{
    load_waits(sampler);
    sampler->expects_waits = true;
}

bool sampler_set_waits(Sampler *sampler, TargetId target, bool wanted, GError **error)
{
    if (wanted)
        load_waits(sampler);
    if (wanted && !sampler->waits)
        return fail_with(error, KILN_ERROR_FAILED, "%s", sampler_loss(sampler, FEATURE_WALL));
    targets_set_waits(sampler->targets, target, wanted);
    if (wanted) /* a scan is what starts tracking the threads that exist */
        waits_scan(sampler->waits, false, 0);
    return true;
}

static void collect_waits(Sampler *sampler)
{
    if (sampler->waits && targets_want_waits(sampler->targets))
        waits_scan(sampler->waits, false, SCAN_WAIT);
    else if (sampler->waits && !sampler->expects_waits && !waits_are_scanning(sampler->waits))
        g_clear_pointer(&sampler->waits, waits_free);
    sampler->expects_waits = false;
}

void sampler_remove_target(Sampler *sampler, TargetId target)
{
    if (sampler->targets)
        targets_remove(sampler->targets, target);
    sampler_dispatch(sampler); /* while its last samples can still meet their processes */
    process_table_forget_target(sampler->processes, target);
    container_names_forget_target(sampler->containers, target);
    sample_queue_forget_target(sampler->queue, target);
}

int sampler_fd(const Sampler *sampler)
{
    return wakeups_fd(sampler->wakeups);
}

void sampler_dispatch(Sampler *sampler)
{
    int64_t start = sampler->dispatched_at = time_monotonic();
    sampler->clock_offset = time_now() - start;
    ring_buffer__consume(sampler->records);
    apply_events(sampler, start + 1000); /* `start` was rounded down to the microsecond */

    sampler->met_new_files = false;
    process_table_report(sampler->processes, on_space_changed, sampler);
    symbolizer_dispatch(sampler->symbolizer);
    wakeups_adjust(sampler->wakeups, sampler->met_new_files);
}

static bool take_named(Sampler *sampler, int64_t until, GArray *samples)
{
    int64_t overdue = time_now() - SAMPLER_MAX_DELAY_SECONDS * NS_PER_SECOND;
    return sample_queue_take(sampler->queue, until, overdue, samples);
}

/* Asks for the names that take_named found missing, and takes the samples that get theirs within
 * `patience` ns. */
static void take_rest(Sampler *sampler, int64_t until, int64_t patience, GArray *samples)
{
    sampler->asked_at = time_monotonic();
    symbolizer_hold_offsets(sampler->symbolizer, false);
    /* With no request out, what is still missing is on a hung mount. */
    for (int64_t left = patience; left > 0 && symbolizer_busy(sampler->symbolizer);) {
        symbolizer_dispatch(sampler->symbolizer);
        while (left > 0 && symbolizer_busy(sampler->symbolizer)) {
            poll(&(struct pollfd){sampler_fd(sampler), POLLIN}, 1, (int)(left / NS_PER_MS) + 1);
            sampler_dispatch(sampler);
            left = sampler->asked_at + patience - time_monotonic();
        }
        if (take_named(sampler, until, samples))
            return;
    }
    symbolizer_dispatch(sampler->symbolizer);
}

static bool stragglers_may_wait(const Sampler *sampler, unsigned taken)
{
    return sampler->gather_stragglers &&
           sample_queue_stats(sampler->queue).waiting <= MIN(MAX_STRAGGLERS, taken / 4) &&
           time_monotonic() - sampler->asked_at < STRAGGLER_WAIT;
}

void sampler_collect(Sampler *sampler, int64_t until, StackTable *table, GArray *samples)
{
    process_table_sweep(sampler->processes);
    runtimes_retry(sampler->runtimes);
    collect_waits(sampler);
    sampler_dispatch(sampler);
    waiting_threads_sweep(sampler->waiting, time_monotonic());
    sample_queue_begin(sampler->queue, table);
    unsigned before = samples->len;
    if (!take_named(sampler, until, samples)) {
        if (stragglers_may_wait(sampler, samples->len - before))
            symbolizer_hold_offsets(sampler->symbolizer, true);
        else
            take_rest(sampler, until, NAME_WAIT, samples);
    }
    binaries_trim(sampler->binaries);
}

void sampler_finish(Sampler *sampler, int64_t timeout, StackTable *table, GArray *samples)
{
    g_clear_pointer(&sampler->targets, targets_free);
    if (sampler->waits)
        waits_scan(sampler->waits, true, timeout);
    g_clear_pointer(&sampler->waits, waits_free);
    sampler_dispatch(sampler);
    sample_queue_begin(sampler->queue, table);
    if (!take_named(sampler, INT64_MAX, samples))
        take_rest(sampler, INT64_MAX, timeout, samples);
    sample_queue_take(sampler->queue, INT64_MAX, INT64_MAX, samples);
}
