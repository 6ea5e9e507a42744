/* Kubernetes label selectors, as objects hold them. For Kiln's own {name="value"} selectors see
 * lib/profile/selector.h. */
#pragma once

#include <stdbool.h>

#include "lib/base/json.h"

typedef struct LabelSelector LabelSelector;

/* From {matchLabels, matchExpressions}. NULL or {} selects everything. */
LabelSelector *label_selector_from_json(const json_t *selector, GError **error);

/* From a plain map, such as a Service's spec.selector. */
LabelSelector *label_selector_from_map(const json_t *map);

void label_selector_free(LabelSelector *selector);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LabelSelector, label_selector_free)

/* An object's labels as one block to g_free: key, value, key, value, ..., NULL. Unlike Labels, it
 * tells an empty value from an absent one, as Kubernetes does. */
char **kube_labels_from_json(const json_t *map);

/* The value, or NULL. `labels` may be NULL. */
const char *kube_labels_get(char *const *labels, const char *key);

bool label_selector_matches(const LabelSelector *selector, char *const *labels);

/* How many requirements it has. */
unsigned label_selector_size(const LabelSelector *selector);

/* The form that kubectl -l and KubeQuery take: "app=web,tier in (a,b)". */
char *label_selector_to_string(const LabelSelector *selector);
