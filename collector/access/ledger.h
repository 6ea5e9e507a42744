/* All that collectors share about sessions, in one Secret which each of them watches:
 *
 *   key              what sessions are sealed with; the first sign-in makes it
 *   ended.TIME.ID    the session ID, which would last until the Unix time TIME, was signed out
 *   ended.TIME.all   so was every session that would end by then; it keeps the list short
 *
 * Any thread may call these, and each may wait for the API server. */
#pragma once

#include <stdint.h>

#include "lib/base/json.h"
#include "lib/kube/client.h"

#define LEDGER_MAX_ENDED 2000

typedef struct Ledger Ledger;

/* `kube` must outlive it. `secret` is NAMESPACE/NAME. */
Ledger *ledger_new(KubeClient *kube, const char *secret);
void ledger_free(Ledger *ledger);

/* A copy of the key. With none yet, `make` says whether to make one or to give "". */
char *ledger_key(Ledger *ledger, bool make, GError **error);

/* Only after ledger_key has succeeded. */
bool ledger_has_ended(Ledger *ledger, const char *id, int64_t ends);

/* Once it returns, this collector knows. The others follow as their watches do. */
bool ledger_end(Ledger *ledger, const char *id, int64_t ends, GError **error);

/* The change to the Secret's `data` that adds a session and drops what is no longer needed. */
json_t *ledger_changes(json_t *data, const char *id, int64_t ends, int64_t now);
