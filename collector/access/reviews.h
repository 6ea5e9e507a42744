/* Asks the Kubernetes API who holds a token and what they may do. Nothing here is cached. A user is
 * {"user", "uid", "groups", "extra"}, as in a SubjectAccessReview. */
#pragma once

#include "lib/kube/client.h"

typedef struct Reviews Reviews;

/* What someone would do to profiles.kiln.dev. */
typedef struct {
    const char *verb;
    const char *subresource; /* may be NULL */
} Action;

/* `kube` must outlive it. Any thread may use it. */
Reviews *reviews_new(KubeClient *kube);
void reviews_free(Reviews *reviews);

/* The user of a token with Kiln's audience. */
json_t *review_token(Reviews *reviews, const char *token, GError **error);

/* A NULL `namespace` asks about the whole cluster. */
bool review_action(Reviews *reviews, const json_t *user, Action action, const char *namespace,
                   bool *allowed, GError **error);
