/* What the fuzzers of the collector's streams share.
 *
 * An input is one protobuf message whose fields are the stream's messages, so that the mutator can
 * change one, however deep, and keep every length right. The clock stands still at NOW. */
#pragma once

#include "collector/live/feed.h"
#include "lib/formats/proto_fields.h"

/* 00:00:30 on 1 March 2025, UTC; seeds.py has it too. */
#define NOW (INT64_C(1740787230) * NS_PER_SECOND)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A copy of the current field, so that a read past its end is seen. Empty for a number. */
GBytes *field_bytes(const ProtoFields *fields);

/* Runs what has been pushed to thread pools. No thread runs by itself; see threads.c. */
void run_pooled_tasks(void);

/* An embedded store in a temporary folder, whose clock starts at NOW. */
typedef struct {
    char *folder;
    int64_t now;
    Store *store;
} ScratchStore;

void scratch_store_open(ScratchStore *scratch);
void scratch_store_close(ScratchStore *scratch);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ScratchStore, scratch_store_close)

/* Whatever the store took must read back, and a sum must be the same once it is rolled up. */
void scratch_store_check(ScratchStore *scratch);

/* Makes each kind of live message from the seconds (IngestSecond *). */
void check_live_views(const GPtrArray *seconds);
