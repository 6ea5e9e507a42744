/* The marks that the controller puts on a pod. Agents and collectors read the annotation
 * kiln.dev/target, which holds a PodTarget as JSON. The label of that name is for users' selectors,
 * and may be left out.
 *
 * Whoever may edit a pod can forge both until the controller corrects them. So the parser bounds
 * every value, and the labels that say where a profile came from are never read from there. */
#pragma once

#include <stdint.h>

#include "lib/base/json.h"
#include "lib/profile/labels.h"

#define TARGET_LABEL "kiln.dev/target"
#define TARGET_ANNOTATION "kiln.dev/target"
#define PROFILE_ANNOTATION "kiln.dev/profile" /* "false" opts a pod out */
#define SERVICE_ANNOTATION "kiln.dev/service"

#define TARGET_DEFAULT_FREQUENCY 49
#define TARGET_MAX_COPIED_LABELS 32
#define TARGET_MAX_SCRAPES 8
#define TARGET_DEFAULT_SCRAPE_SECONDS 30

/* What the agent samples. Lists of strings end with NULL, and are never NULL in a parsed target. */
typedef struct {
    unsigned frequency; /* Hz */
    char **types;       /* of "cpu", "wall" and "offcpu"; empty for nothing */
    char **containers;  /* empty for all */
} TargetSampling;

/* From `start` until `end` by the agent's own clock, `sampling` REPLACES the target's for the
 * containers and types that it names, and those profiles also get the label capture=`id`. Nothing
 * is sampled twice, so a query without that label still adds up to the CPU time used. */
typedef struct {
    char *id;
    int64_t start;
    int64_t end;
    TargetSampling sampling;
} TargetCapture;

/* A /debug/pprof endpoint on the pod's own IP. */
typedef struct {
    unsigned port;
    char *container; /* the one that declares the port, else the first */
    bool https;
    char *path;      /* "/debug/pprof": only [A-Za-z0-9/._~-], with no slash at the end */
    char **profiles; /* of "heap", "allocs", "goroutine", "mutex", "block" and "cpu" */
    unsigned interval_seconds;
} TargetScrape;

/* Owns all that it points to. A string that is not known is NULL. */
typedef struct {
    char *policy; /* "namespace/name"; NULL if only a capture or an annotation selects the pod */
    char *service;
    char *services; /* every Service that selects the pod: sorted, joined by commas */
    char *workload;
    char *workload_kind;
    char *job;
    char *revision;
    char *zone;
    char *cluster;
    char *warning;  /* what is wrong with the pod's own kiln.dev annotations */
    Labels *labels; /* copied pod labels, under their profile label names; never NULL */

    TargetSampling sampling;
    TargetCapture *capture; /* or NULL */
    TargetScrape scrapes[TARGET_MAX_SCRAPES];
    unsigned scrape_count;
} PodTarget;

PodTarget *pod_target_new(void);
void pod_target_free(PodTarget *target);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PodTarget, pod_target_free)

/* The annotation's value. Equal targets give equal text. */
char *pod_target_encode(const PodTarget *target);

/* Unknown members are ignored, wrong ones take their defaults, and rates are lowered to
 * `max_frequency`. NULL only if `text` is NULL or not a JSON object. */
PodTarget *pod_target_parse(const char *text, unsigned max_frequency);

/* pod_target_parse for an annotation that is already parsed, or was built as JSON. */
PodTarget *pod_target_from_json(const json_t *object, unsigned max_frequency);

/* The target of a Pod object; NULL if it lacks the annotation or opts out. */
PodTarget *pod_target_from_pod(const json_t *pod, unsigned max_frequency);

/* Whether a value of kiln.dev/profile, which may be NULL, opts out. */
bool pod_target_opts_out(const char *profile_annotation);

/* Whether `sampling` covers this container and this type. */
bool target_sampling_covers(const TargetSampling *sampling, const char *container,
                            const char *type);

/* The labels of the profiles of one container, always valid; the caller adds `source` and
 * `capture`. namespace, pod, container, node, image and version come from the Pod itself.
 * A NULL `container` leaves out container and image. */
Labels *pod_target_labels(const PodTarget *target, const json_t *pod, const char *container);

/* Whether Kiln sets the profile label `name` itself, so that no copied label may have it. */
bool pod_target_label_is_reserved(const char *name);
