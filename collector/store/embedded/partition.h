/* One SQLite file: an hour's profiles with their roll-ups, the roll-up of six hours or a day, or
 * what was thinned out of such a stretch's hours. It is shared by reference, and outlives its file.
 */
#pragma once

#include "collector/store/embedded/database.h"
#include "collector/store/embedded/holdings.h"
#include "collector/store/embedded/plan.h"
#include "collector/store/embedded/row_adder.h"
#include "collector/store/profile_id.h"

typedef enum {
    PARTITION_UNFINISHED, /* being made; deleted if found at start */
    PARTITION_READY,
    PARTITION_SET_ASIDE,
    PARTITION_DELETED,
} PartitionState;

/* What is known without opening the file. It may claim too much, never too little. */
typedef struct {
    PartitionState state;
    int64_t imports_from, imports_to; /* what its imports cover: [from, to) */
    bool has_losses;
    bool has_stale;
    bool is_weighed; /* whether the bytes of its holdings are known */
    uint64_t writes; /* of profiles, since the store was opened */
    int64_t written_at;
    uint64_t bytes;
} PartitionFacts;

/* What a file's name says. */
typedef struct {
    int64_t start;
    Level level;      /* LEVEL_HOUR, or one of FILE_ROLLUP_LEVELS */
    bool is_thinned;  /* for the latter: whether its rows were moved here, and are nowhere else */
    uint32_t tag;     /* random: a file made again for the same time shares no name or id */
    uint32_t edition; /* rises each time that it is rewritten, which keeps ids; 0 for format 2 */
} PartitionName;

typedef struct {
    int64_t start;
    Level level;
    bool is_thinned;
    uint32_t tag, edition;
    char *stem; /* the path without its ending */
    Holdings *holdings;
    int copies; /* atomic: how many were begun */

    /* Under the catalog's lock. */
    PartitionFacts facts;
    char *damage;
} Partition;

static inline PartitionName partition_first_edition(Level level, int64_t start, bool is_thinned)
{
    return (PartitionName){start, level, is_thinned, g_random_int(), 1};
}

/* Two threads may copy one file at once, so each call gives another. */
static inline PartitionName partition_next_edition(Partition *old)
{
    return (PartitionName){old->start, old->level, old->is_thinned, old->tag,
                           old->edition + 1 + g_atomic_int_add(&old->copies, 1)};
}

/* With no file yet. */
Partition *partition_new(const char *folder, PartitionName name);

/* Makes an empty, unfinished file. */
Partition *partition_create(const char *folder, PartitionName name, GError **error);

/* For a file in the folder; NULL if the name is not a partition's. */
Partition *partition_from_name(const char *folder, const char *name);

Partition *partition_ref(Partition *partition);
void partition_unref(Partition *partition);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Partition, partition_unref)

/* Whether it is made from hours, and can be made again. */
static inline bool partition_is_rollup(const Partition *partition)
{
    return partition->level != LEVEL_HOUR && !partition->is_thinned;
}

/* Such a file has no checksums and no thinned rows, and is never written to. */
static inline bool partition_is_of_format_2(const Partition *partition)
{
    return !partition->edition;
}

static inline int64_t partition_end(const Partition *partition)
{
    return partition->start + level_span(partition->level);
}

/* Rows hold times as seconds from the partition's start. */
static inline int64_t partition_offset(const Partition *partition, int64_t time)
{
    return (time - partition->start) / NS_PER_SECOND;
}

/* The time in a column that holds milliseconds from there; 0 for NULL, and for a column that an
 * older file lacks. */
int64_t partition_read_end(const Partition *partition, sqlite3_stmt *rows, int column);

char *partition_path(const Partition *partition, PartitionState state);

Database *partition_open(const Partition *partition, PartitionState state, DatabaseMode mode);

/* Gives a file of format 2 the tables and columns that a writer needs. It stays one of format 2. */
void partition_make_writable(const Partition *partition, Database *db);

/* Reads the facts and holdings from the file. KILN_ERROR_CONFLICT for one of another format. */
bool partition_load_facts(Partition *partition, PartitionState state, GError **error);

/* For a file that cannot be read: takes what its witness knows. */
void partition_recall_facts(Partition *partition, PartitionState state);

/* The columns of the tables `profiles` and `thinned`. Format 2 has none after COLUMN_TOTAL, and
 * `profiles` none after COLUMN_END. */
enum {
    COLUMN_SERVICE,
    COLUMN_LEVEL,
    COLUMN_TIME,
    COLUMN_SERIES,
    COLUMN_SAMPLES,
    COLUMN_COUNT,
    COLUMN_ACTIVE,
    COLUMN_TOTAL,
    COLUMN_END,
    COLUMN_FIRST,
    COLUMN_LAST,
};

/* See outlines.h. */
bool partition_has_outlines(Database *db);

/* A service's id in the file, or 0. */
int64_t partition_find_service(Database *db, const char *namespace, const char *name);

/* Starts reading a service's series: id, family and key. */
sqlite3_stmt *partition_query_series(Database *db, int64_t service);

/* Reads and checks the level and time of a stale roll-up, from `column` and the next. */
bool partition_read_slot(const Partition *partition, Database *db, sqlite3_stmt *rows, int column,
                         Level *level, int64_t *time);

/* Appends the samples with this id. */
void partition_read_samples(Database *db, int64_t id, GArray *samples);

/* Gives them to an adder instead, and returns their number. */
uint64_t partition_add_up_samples(Database *db, int64_t id, RowAdder *adder);

/* Of the file's log. */
uint64_t partition_measure_log(const Partition *partition);

/* The size of the file and its log; 0 if they are gone. */
uint64_t partition_measure(const Partition *partition, PartitionState state);

/* Cuts a file that is set aside to no bytes. False if it had none. */
bool partition_empty(const Partition *partition);

/* Renames or deletes the file and those beside it. */
bool partition_move(const Partition *partition, PartitionState from, PartitionState to,
                    GError **error);
