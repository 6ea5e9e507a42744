/* What the agent knows of one marked pod, and what follows from it: the rate at each second, the
 * names of its containers and the labels of their samples. No I/O. */
#pragma once

#include "lib/kube/target.h"

typedef struct Pod Pod;

/* NULL unless the Pod object is a target. Its rates are lowered to `max_frequency`. */
Pod *pod_new(json_t *object, unsigned max_frequency, int64_t second);
void pod_free(Pod *pod);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pod, pod_free)

/* Takes a later version of the same object. False, with nothing changed, if that is no target. */
bool pod_update(Pod *pod, json_t *object, int64_t second);

const json_t *pod_object(const Pod *pod);
const PodTarget *pod_settings(const Pod *pod);

/* The UID in the name of its cgroup, which for a static pod is not the object's. */
const char *pod_cgroup_uid(const Pod *pod);

/* Whether it has succeeded or failed, so that nothing will run in it again. */
bool pod_is_finished(const Pod *pod);

/* The capture that covers this Unix second, or NULL. */
const TargetCapture *pod_capture_at(const Pod *pod, int64_t second);

/* The rate to sample at during this second; 0 for not at all. */
unsigned pod_frequency_at(const Pod *pod, int64_t second);

/* Whether time off the CPU is wanted during this second. */
bool pod_wants_waits_at(const Pod *pod, int64_t second);

/* The name of the container whose cgroup is called `group`: "" for a group that is no container's,
 * and NULL for an id that the pod's status has not shown yet. */
const char *pod_container_in(const Pod *pod, const char *group);

/* The names of the containers that are running, ending with NULL. Borrowed until an update. */
const char *const *pod_running_containers(const Pod *pod);

/* The labels for one type of sample from `container` ("" for none) in this second, or NULL if such
 * samples are not wanted. Borrowed until an update; equal labels are the same pointer. */
const Labels *pod_sample_labels(Pod *pod, const char *container, const char *type, int64_t second);
