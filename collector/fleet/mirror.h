/* The receiving end of a relay: checks another collector's seconds, and puts them on a table that
 * all mirrors share. For one thread at a time. */
#pragma once

#include "collector/fleet/overlap.h"
#include "collector/ingest/shared_table.h"
#include "proto/peer.pb-c.h"

/* Start with zeros, and end with shared_tables_clear. */
typedef struct {
    GMutex lock; /* held to take a table or to give one back */
    SharedTables tables;
} MirrorTables;

typedef struct Mirror Mirror;

/* Both must outlive it. */
Mirror *mirror_new(MirrorTables *tables, Overlap *overlap);
void mirror_free(Mirror *mirror);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Mirror, mirror_free)

/* Gives the overlap the reply's seconds, but for those before `floor`. Raises `*left` to the latest
 * second that was left to the store. After an error the mirror is of no more use. */
bool mirror_take(Mirror *mirror, const Kiln__PeerReply *reply, int64_t floor, int64_t *left,
                 int64_t now, GError **error);
