/* Resources as kubectl names them, such as deploy/web, and the stored labels that they stand for.
 * No cluster is asked, so a resource can be queried after its deletion. */
#pragma once

#include "lib/profile/selector.h"

typedef enum {
    MATCH_BY_LABEL,    /* `label` is the name */
    MATCH_BY_WORKLOAD, /* `workload` is the name, and `workload_kind` the kind */
    MATCH_IN_LIST,     /* `label` is a list that holds the name */
    MATCH_BY_POD_NAME, /* the pod's name was generated from the name */
} ResourceMatch;

typedef struct {
    const char *kind;       /* "Deployment"; the singular is this in lower case */
    const char *short_name; /* "deploy" */
    const char *plural;
    const char *api_version;
    ResourceMatch match;
    const char *label;
    bool cluster_wide;
} ResourceKind;

/* Ends with {0}. */
extern const ResourceKind resource_kinds[];

/* By any name that kubectl takes: deploy, deployment, Deployments, deployment.apps. Or NULL. */
const ResourceKind *resource_kind_find(const char *word);

/* The kind of "KIND/NAME", with `*name` pointing into `text`; or NULL. */
const ResourceKind *resource_parse(const char *text, const char **name);

/* Adds the matchers for the resource's profiles. */
void resource_select(const ResourceKind *kind, const char *name, Selector *selector);
