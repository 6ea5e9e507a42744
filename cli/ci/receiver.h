/* Takes what Pyroscope's SDKs push, on a free port of 127.0.0.1. */
#pragma once

#include "lib/profile/profile.h"

/* Of the pushes of one run, in memory. */
#define MAX_RECEIVED_BYTES ((size_t)512 << 20)

typedef struct Receiver Receiver;

Receiver *receiver_start(GError **error);
void receiver_free(Receiver *receiver);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Receiver, receiver_free)

const char *receiver_url(const Receiver *receiver);

/* The profiles that came since the last call. Adds a line to `warnings` if any were refused. */
GPtrArray *receiver_take(Receiver *receiver, GPtrArray *warnings);

/* One profile for each type. Pushes that ended before `start` are left out. Snapshots are averaged
 * for each sender, and the senders added up. */
GPtrArray *pushes_merge(const GPtrArray *pushes, int64_t start);
