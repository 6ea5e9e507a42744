/* The tables, and the numbers that their rows hold. docs/internals/clickhouse.md describes each. */
#pragma once

#include "collector/store/clickhouse/connection.h"

#define SCHEMA_VERSION 1

#define SLOT_NS (10 * NS_PER_MINUTE) /* the unit of the column `slot` */

/* What a row of `profiles` is. */
typedef enum {
    TIER_WINDOW,
    TIER_TEN_MINUTES,
    TIER_HOUR,
    TIER_DAY,
    TIER_UPLOAD,
} Tier;

/* Not for TIER_UPLOAD. */
int64_t tier_span(Tier tier);

/* What a row of `names` spells out. */
typedef enum {
    NAME_SERVICE,
    NAME_SERIES,
    NAME_LABEL_SET,
    NAME_STACK,
    NAME_FRAME,
} NameKind;

/* A row of `slots`: one write to a service's slot, or else the version that a roll-up was built of.
 */
typedef struct {
    Tier tier;
    uint64_t service;
    int64_t start;
    uint64_t entries;
    double magnitude; /* the sum of the samples, whatever their signs */
    uint64_t built;
} SlotRow;

void slot_row_put(GString *out, SlotRow row);

/* Brings the database to SCHEMA_VERSION. Any number of collectors may do so at once. A newer
 * version, or tables made for another cluster, give KILN_ERROR_FAILED. */
bool schema_prepare(Connection *connection, const ClickHouseOptions *options, const Cancel *cancel,
                    GError **error);

/* Drops the days before this one, counted from 1970, and adds to `dropped` for each partition. */
bool schema_drop_days(Connection *connection, const ClickHouseOptions *options, int64_t day,
                      const Cancel *cancel, uint64_t *dropped, GError **error);

/* Changes one of a server's own tables, on every server. */
bool schema_alter(Connection *connection, const ClickHouseOptions *options, const char *table,
                  const char *change, const Cancel *cancel, GError **error);

/* When the tables were last made or upgraded. */
#define FACT_MADE "made"

/* The highest value that the table `facts` has under a name, or 0. */
bool facts_get(Connection *connection, const char *name, const Cancel *cancel, uint64_t *value,
               GError **error);
void facts_add(GString *rows, const char *name, uint64_t value);
bool facts_put(Connection *connection, const char *name, uint64_t value, GError **error);
