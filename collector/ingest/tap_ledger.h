/* Remembers what each run has given the tap, so that samples which are sent again on a new
 * connection are not tapped again. For one thread. */
#pragma once

#include "collector/ingest/tap.h"

typedef struct TapLedger TapLedger;

TapLedger *tap_ledger_new(void);
void tap_ledger_free(TapLedger *ledger);

/* Takes out of `second` the samples that were tapped before, and says whether to tap the rest.
 * `connection` is a number that no other connection has. */
bool tap_ledger_admit(TapLedger *ledger, const char *run_id, uint64_t connection,
                      IngestSecond *second, bool seals);

/* The connection is gone. What is kept of its window no longer holds a shared table. */
void tap_ledger_detach(TapLedger *ledger, const char *run_id, uint64_t connection);

void tap_ledger_forget(TapLedger *ledger, const char *run_id);
