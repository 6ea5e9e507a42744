/* One read of the store: the partitions that it needs, what it has cost, and a walk over the rows
 * that answer it, a service at a time. The first error sticks, and ends every walk. */
#pragma once

#include "collector/store/embedded/state.h"
#include "collector/store/loss_report.h"

/* A partition that a scan reads. */
typedef struct {
    Partition *partition;
    bool profiles; /* whether its own windows and roll-ups answer */
    bool imports;
    int64_t from, to; /* narrower than the query's when it names ids */
    Database *db;     /* while it is being read */
    bool pinned;      /* read in one transaction for the whole scan */
} Source;

typedef struct {
    Embedded *store;
    const StoreQuery *query;
    int64_t step;
    GArray *sources; /* of Source, oldest first */
    GHashTable *ids; /* the query's, or NULL */
    uint64_t rows, samples, cost, next_check;
    GError *error;
} Scan;

/* Rows will not straddle steps; 0 is one step. Adds warnings about the range to the query. */
Scan scan_begin(Store *store, const StoreQuery *query, int64_t step);

/* Ends the scan. False if it failed; KILN_ERROR_CONFLICT means that a partition went away. */
bool scan_end(Scan *scan, GError **error);

/* Calls `attempt` again for as long as it fails because a partition went away under it. */
void *scan_retry(void *(*attempt)(void *data, GError **error), void *data, GError **error);

/* Counts work, and fails the scan if it is too costly or abandoned. */
bool scan_charge(Scan *scan, uint64_t cost);

/* Fails the scan if a stack table of this size is past the limit. False if it has failed. */
bool scan_check_table(Scan *scan, size_t bytes);

Database *scan_open(Scan *scan, Source *source);
void scan_close(Scan *scan, Source *source);

/* A stored profile or roll-up. */
typedef struct {
    uint32_t series; /* as the scan's caller numbers them */
    int64_t from, to;
    int64_t count, active;
    double total;
    int64_t exact_total; /* of a stored profile */
    ProfileId id;
    int64_t samples; /* the id to read them by; 0 when a family's row holds them */
    bool is_family;  /* has the samples of a whole family, and no count, time or total */
} Row;

/* One of a service's series in one partition. */
typedef struct {
    uint32_t series;
    int64_t family; /* 0 unless a family's row may stand in for it */
} Member;

/* Appends the rows that answer for a service's `members` (ids to Member *) in an open source. */
void scan_rows(Scan *scan, const Source *source, int64_t service, GHashTable *members,
               GArray *rows);

/* The present row of the table `losses`. */
StoredLoss scan_loss_at(sqlite3_stmt *rows);

/* Warns of what agents dropped on the nodes of the query's series. */
void scan_warn_of_losses(Scan *scan);
