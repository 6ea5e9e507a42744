/* The sampler's numbers, as a struct, as JSON and as metrics. */
#include "agent/sampler/sampler_private.h"
#include "lib/base/metrics.h"
#include "lib/base/time.h"

SamplerStats sampler_stats(const Sampler *sampler)
{
    QueueStats queue = sample_queue_stats(sampler->queue);
    SamplerStats stats = {
        .samples_dropped = programs_shared(sampler->programs)->samples_overflowed + queue.dropped,
        .outside_ns = programs_shared(sampler->programs)->outside_ns,
        .excluded_ns = programs_shared(sampler->programs)->excluded_ns,
    };
    for (int reason = 0; reason < TRUNCATION_COUNT; reason++)
        stats.samples += queue.by_truncation[reason];
    stats.stacks_truncated = stats.samples - queue.by_truncation[STACK_COMPLETE];
    return stats;
}

static json_t *dropped_by_reason(const Sampler *sampler)
{
    return json_pack("{sI sI}", "ring_full",
                     (json_int_t)programs_shared(sampler->programs)->samples_overflowed,
                     "queue_full", (json_int_t)sample_queue_stats(sampler->queue).dropped);
}

static json_t *truncated_by_reason(const Sampler *sampler)
{
    QueueStats queue = sample_queue_stats(sampler->queue);
    json_t *counts = json_object();
    for (int reason = STACK_COMPLETE + 1; reason < TRUNCATION_COUNT; reason++)
        json_object_set_new(counts, truncation_name(reason),
                            json_integer((json_int_t)queue.by_truncation[reason]));
    return counts;
}

static json_t *problems_by_reason(const Sampler *sampler)
{
    BinaryStats binaries = binaries_stats(sampler->binaries);
    return json_pack("{sI sI sI sI}", "process_events_lost", (json_int_t)sampler->event_losses,
                     "file_not_opened", (json_int_t)binaries.unopened, "no_room_for_table",
                     (json_int_t)binaries.tables_refused, "no_room_for_process",
                     (json_int_t)code_map_overflows(sampler->code_map));
}

static json_t *warnings(const Sampler *sampler)
{
    json_t *lines = json_array();
    for (unsigned i = 0; i < sampler->warnings->len; i++)
        json_array_append_new(lines, json_text(sampler->warnings->pdata[i]));
    const char *feature;
    json_t *loss;
    json_object_foreach ((json_t *)programs_losses(sampler->programs), feature, loss)
        json_array_append_new(lines, json_copy(loss));
    const char *stuck = sampler->waits ? waits_problem(sampler->waits) : NULL;
    if (stuck)
        json_array_append_new(lines, json_string(stuck));
    const char *kernel_problem = symbolizer_kernel_problem(sampler->symbolizer);
    if (kernel_problem)
        json_array_append_new(lines, json_text(kernel_problem));
    if (sample_queue_stats(sampler->queue).by_truncation[TRUNCATED_HIDDEN_PROCESS])
        json_array_append_new(lines, json_text("processes outside the agent's PID namespace have "
                                               "no stacks: run it with hostPID: true"));
    return lines;
}

json_t *sampler_status(const Sampler *sampler)
{
    SamplerStats stats = sampler_stats(sampler);
    BinaryStats binaries = binaries_stats(sampler->binaries);
    KernelVersion kernel = sampler->kernel.version;
    json_t *status = json_object();
    json_object_set_new(status, "kernel",
                        json_sprintf("%u.%u.%u", kernel.major, kernel.minor, kernel.patch));
    json_object_set_new(
        status, "unwinder",
        json_string(programs_use_tables(sampler->programs) ? "tables" : "frame_pointers"));
    json_object_set_new(status, "warnings", warnings(sampler));
    json_object_set_new(status, "samples", json_integer((json_int_t)stats.samples));
    json_object_set_new(status, "waiting",
                        json_integer(sample_queue_stats(sampler->queue).waiting));
    json_object_set_new(status, "dropped", dropped_by_reason(sampler));
    json_object_set_new(status, "truncated", truncated_by_reason(sampler));
    json_object_set_new(status, "problems", problems_by_reason(sampler));
    json_object_set_new(status, "outside_cpu_seconds",
                        json_real((double)stats.outside_ns / NS_PER_SECOND));
    json_object_set_new(status, "processes",
                        json_integer(code_map_process_count(sampler->code_map)));
    json_object_set_new(status, "binaries", json_integer(binaries.count));
    json_object_set_new(status, "tables_pending", json_integer(binaries.tables_pending));
    json_object_set_new(status, "unwind_table_bytes",
                        json_integer((json_int_t)binaries.table_bytes));
    json_object_set_new(status, "runtimes", runtimes_census(sampler->runtimes));
    return status;
}

json_t *sampler_runtime_problems(const Sampler *sampler, TargetId target)
{
    return runtimes_problems(sampler->runtimes, target);
}

/* Takes over `counts`. */
static void write_counts(GString *out, const char *name, const char *label, json_t *counts)
{
    const char *reason;
    json_t *count;
    json_object_foreach (counts, reason, count)
        metrics_labelled(out, name, label, reason, json_number_value(count));
    json_decref(counts);
}

void sampler_write_metrics(const Sampler *sampler, GString *out)
{
    SamplerStats stats = sampler_stats(sampler);
    BinaryStats binaries = binaries_stats(sampler->binaries);
    metrics_counter(out, "kiln_agent_samples_total", "Samples of targets.", (double)stats.samples);
    metrics_counter(out, "kiln_agent_frames_total", "Frames unwound, not counting inlined ones.",
                    (double)sample_queue_stats(sampler->queue).frames);
    const char *dropped = "kiln_agent_samples_dropped_total";
    metrics_family(out, dropped, "counter", "Samples that were lost.");
    write_counts(out, dropped, "reason", dropped_by_reason(sampler));
    const char *truncated = "kiln_agent_stacks_truncated_total";
    metrics_family(out, truncated, "counter",
                   "Stacks that did not reach their thread's entry point.");
    write_counts(out, truncated, "reason", truncated_by_reason(sampler));
    const char *problems = "kiln_agent_sampler_problems_total";
    metrics_family(out, problems, "counter", "Setbacks that can cost stacks their depth or names.");
    write_counts(out, problems, "reason", problems_by_reason(sampler));
    metrics_counter(out, "kiln_agent_outside_cpu_seconds_total",
                    "CPU time that was neither idle nor in a target.",
                    (double)stats.outside_ns / NS_PER_SECOND);
    metrics_gauge(out, "kiln_agent_table_unwinding", "1 with unwind tables, 0 with frame pointers.",
                  programs_use_tables(sampler->programs));
    metrics_gauge(out, "kiln_agent_processes", "Processes whose mappings are in the kernel.",
                  code_map_process_count(sampler->code_map));
    metrics_gauge(out, "kiln_agent_binaries", "Binaries that are held open.", binaries.count);
    metrics_gauge(out, "kiln_agent_unwind_table_bytes", "Kernel memory in unwind tables.",
                  (double)binaries.table_bytes);
    symbolizer_write_metrics(sampler->symbolizer, out);
}
