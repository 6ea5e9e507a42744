/* An embedded store in a temporary folder, on a clock that the test moves, with short ways to
 * write and read. Labels are "a=1,b=2". Samples are "main;f 3, main;g{thread=io} 4". */
#pragma once

#include "collector/store/clickhouse/clickhouse.h"
#include "collector/store/embedded/embedded.h"
#include "tests/unit/support/test.h"

/* Midnight on 1 March 2025, UTC. */
#define T0 (INT64_C(1740787200) * NS_PER_SECOND)
#define HEAP ((ProfileType){"inuse_space", "bytes", TYPE_SNAPSHOT})

typedef struct {
    char *folder;
    int64_t now; /* starts an hour after T0 */
    EmbeddedOptions options;
    ClickHouseOptions clickhouse; /* with a URL, the store is there instead */
    Store *store;
    ProfileType type;   /* of what rig_put writes; starts as CPU */
    bool keeps_no_ends; /* whether rig_push writes as format 2 did */

    /* What rig_select last chose, and the warnings of the reads since. */
    StoreQuery query;
    GPtrArray *held; /* of text that was returned */
} Rig;

int rig_setup(void **state);
int rig_teardown(void **state);
#define rig_test(test) cmocka_unit_test_setup_teardown(test, rig_setup, rig_teardown)

/* The same, but in ClickHouse if KILN_TEST_CLICKHOUSE has the URL of each of its shards.
 * KILN_TEST_DATABASE, which is emptied, and KILN_TEST_CLUSTER go with it. */
int rig_setup_any(void **state);
#define any_engine_test(test) cmocka_unit_test_setup_teardown(test, rig_setup_any, rig_teardown)

void rig_close(Rig *rig);
void rig_reopen(Rig *rig);

/* Moves the clock, and lets the store catch up. */
void rig_advance(Rig *rig, int64_t time);

Profile *rig_profile(ProfileType type, const char *labels, const char *samples);

/* Commits one series' window. With no run, it always counts. */
bool rig_commit(Rig *rig, StoreWindow window, const char *labels, const char *samples,
                GError **error);
void rig_put(Rig *rig, int64_t start, const char *labels, const char *samples);

/* A push or a scrape that covers [from, to). */
void rig_push(Rig *rig, int64_t from, int64_t to, const char *labels, const char *samples);

/* The id. */
const char *rig_import(Rig *rig, int64_t from, const char *labels, const char *samples);

/* Sets the rig's query, with all the series that match. */
StoreQuery *rig_select(Rig *rig, const char *selector, int64_t from, int64_t to);

/* Sorted, in the form above. */
char *samples_to_text(const StackTable *table, const GArray *samples);

/* These last as long as the rig. */
const char *rig_merged(Rig *rig, const char *selector, int64_t from, int64_t to);
const char *rig_merged_query(Rig *rig);
const char *rig_join(Rig *rig, const GPtrArray *texts);
const char *rig_warnings(Rig *rig);

double rig_metric(Rig *rig, const char *name);

/* The paths in the folder that match a pattern, sorted. */
GPtrArray *rig_files(Rig *rig, const char *pattern);
