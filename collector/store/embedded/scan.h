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
    int64_t from, to; /* in which rows start: narrower than the query's when it names ids */
    Database *db;     /* while it is being read */
    bool pinned;      /* read in one transaction for the whole scan */
} Source;

typedef struct {
    Embedded *store;
    const StoreQuery *query;
    Detail detail;
    GArray *sources; /* of Source, oldest first */
    GHashTable *ids; /* the query's, or NULL */
    uint64_t rows, samples, cost, next_check;
    GError *error;
} Scan;

/* Adds warnings about the range to the query. */
Scan scan_begin(Store *store, const StoreQuery *query, Detail detail);

/* Ends the scan. False if it failed; KILN_ERROR_CONFLICT means that a partition went away. */
bool scan_end(Scan *scan, GError **error);

/* Counts work, and fails the scan if it is too costly or abandoned. */
bool scan_charge(Scan *scan, uint64_t cost);

/* Fails the scan if a stack table of this size is past the limit. False if it has failed. */
bool scan_check_table(Scan *scan, size_t bytes);

Database *scan_open(Scan *scan, Source *source);
void scan_close(Scan *scan, Source *source);

/* A stored profile or roll-up. */
typedef struct {
    uint32_t series;  /* as the scan's caller numbers them */
    int64_t from, to; /* of its window or roll-up; an import's own */
    int64_t end;      /* as in StoredRow */
    int64_t count, active;
    double total;
    int64_t exact_total; /* of a stored profile */
    ProfileId id;
    int64_t samples; /* the id to read them by; 0 when a family's row holds them */
    int64_t family;  /* as in Member */
    Span thinned;    /* as in StoredRow */
    bool is_import;
    bool is_family; /* has the samples of a whole family, and no count, time or total */
} Row;

/* The part of a thinned row's time that lies in the range, and in the step (0 for none) that holds
 * `time` or comes first after it. Empty after the last. */
Span scan_next_part(const Scan *scan, const Row *row, int64_t step, int64_t time);

/* Stays the same from one scan to the next, unless the row is built again with other content. */
uint64_t row_key(const Row *row);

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
