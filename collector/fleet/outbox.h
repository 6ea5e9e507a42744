/* What has reached this collector in the last seconds, in order of arrival, for other collectors
 * to fetch. It shares the samples with the live views. Any thread may call these. */
#pragma once

#include "collector/ingest/ingest.h"

typedef struct Outbox Outbox;

/* Never changes. With no `second.entries`, it says that the store was given something for the
 * window that starts at `second.second`. */
typedef struct {
    uint64_t number; /* from 1 */
    int64_t arrived;
    IngestSecond second;
} Arrival;

Outbox *outbox_new(void);
void outbox_free(Outbox *outbox);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Outbox, outbox_free)

void outbox_add_second(Outbox *outbox, const IngestSecond *second, int64_t now);
void outbox_add_stored(Outbox *outbox, int64_t window, int64_t now);

/* Of Arrival *: those that are held and have a higher number, oldest first. */
GPtrArray *outbox_after(Outbox *outbox, uint64_t number);

/* Lets go of what is too old to be of use. */
void outbox_expire(Outbox *outbox, int64_t now);
