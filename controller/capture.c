#include "controller/capture.h"

#include "lib/base/time.h"

#define DEFAULT_FREQUENCY 999

const char *capture_phase_name(CapturePhase phase)
{
    static const char *const names[] = {"Pending",   "WarmingUp", "Running",  "Collecting",
                                        "Completed", "Failed",    "Cancelled"};
    return names[phase];
}

static int64_t time_at(const json_t *object, const char *path)
{
    int64_t time = 0;
    return time_parse(json_string_at(object, path) ?: "", 0, &time, NULL) ? time : 0;
}

void *capture_from_json(json_t *object)
{
    Capture *capture = g_new0(Capture, 1);
    resource_init(&capture->resource, object, DEFAULT_FREQUENCY);
    capture->id = g_strdup_printf("%s-%.8s", capture->resource.name,
                                  json_string_at(object, "metadata.uid") ?: "");
    for (CapturePhase phase = CAPTURE_PENDING; phase <= CAPTURE_CANCELLED; phase++)
        if (g_strcmp0(json_string_at(object, "status.phase"), capture_phase_name(phase)) == 0)
            capture->phase = phase;
    capture->start = time_at(object, "status.startTime");
    capture->end = time_at(object, "status.endTime");
    /* completionTime was rounded down. */
    capture->expiry = time_at(object, "status.completionTime") + NS_PER_SECOND +
                      resource_duration(object, "spec.ttl", NS_PER_HOUR);
    return capture;
}

void capture_free(void *item)
{
    Capture *capture = item;
    resource_clear(&capture->resource);
    g_free(capture->id);
    g_free(capture);
}

bool capture_has_ended(const Capture *capture)
{
    return capture->phase >= CAPTURE_COMPLETED;
}

const Capture *capture_for_pod(const State *state, const PodInfo *pod)
{
    const Capture *capture;
    for (Each each = state_each(state, KIND_CAPTURE); each_next(&each, &capture);) {
        if ((capture->phase != CAPTURE_WARMING_UP && capture->phase != CAPTURE_RUNNING) ||
            !g_str_equal(capture->resource.namespace, pod->namespace))
            continue;
        if (json_find(json_at(capture->resource.status, "pods"), "uid", pod->uid))
            return capture;
    }
    return NULL;
}
