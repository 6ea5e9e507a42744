/* Leader election on the Lease `kiln-controller`, from a thread of its own. Expiry is judged by
 * how long the Lease has stayed unchanged, so the candidates' clocks need not agree. */
#pragma once

#include "lib/kube/client.h"

typedef struct Leader Leader;

Leader *leader_new(KubeClient *client, const char *namespace);

/* Hands the Lease back, so that a standby need not wait for it to expire. */
void leader_free(Leader *leader);

/* Turns false well before another candidate can take over. */
bool leader_is_leading(const Leader *leader);

/* False, with the cause, if the last attempt to read or write the Lease failed. */
bool leader_check(Leader *leader, GError **error);
