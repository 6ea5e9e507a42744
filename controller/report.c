#include "controller/report.h"

#include "controller/kinds.h"
#include "lib/base/metrics.h"

void report_count_objects(Report *report, const State *state)
{
    for (Kind kind = 0; kind < KIND_COUNT; kind++)
        report->objects[kind] = g_hash_table_size(state->objects[kind]);

    report->targets = 0;
    const PodInfo *pod;
    for (Each each = state_each(state, KIND_POD); each_next(&each, &pod);)
        report->targets += pod_target_annotation(pod) && !pod->finished;

    memset(report->captures, 0, sizeof report->captures);
    const Capture *capture;
    for (Each each = state_each(state, KIND_CAPTURE); each_next(&each, &capture);)
        report->captures[capture->phase]++;
}

void report_write_metrics(const Report *report, GString *out)
{
    metrics_gauge(out, "kiln_controller_ready", "1 while its watches and its Lease work.",
                  !report->problem);
    metrics_gauge(out, "kiln_controller_leader", "1 on the replica that writes.", report->leading);
    metrics_gauge(out, "kiln_controller_targets", "Marked pods that have not finished.",
                  report->targets);
    metrics_family(out, "kiln_controller_objects", "gauge", "Objects kept in memory.");
    for (Kind kind = 0; kind < KIND_COUNT; kind++)
        metrics_labelled(out, "kiln_controller_objects", "resource", kind_info(kind)->resource,
                         report->objects[kind]);
    metrics_family(out, "kiln_controller_captures", "gauge", "ProfileCaptures by phase.");
    for (CapturePhase phase = CAPTURE_PENDING; phase <= CAPTURE_CANCELLED; phase++)
        metrics_labelled(out, "kiln_controller_captures", "phase", capture_phase_name(phase),
                         report->captures[phase]);
    metrics_gauge(out, "kiln_controller_queue_length", "Objects that may need a write.",
                  report->writes.waiting);
    metrics_counter(out, "kiln_controller_writes_total",
                    "Pod labels, statuses and deletions written.", (double)report->writes.written);
    metrics_counter(out, "kiln_controller_write_errors_total",
                    "Writes that failed and were retried.", (double)report->writes.failed);
    metrics_counter(out, "kiln_controller_corrections_total",
                    "Changes by others to Kiln's label or annotation that were undone.",
                    (double)report->corrections);
}
