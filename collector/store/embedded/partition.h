/* One SQLite file: an hour's profiles with their roll-ups, or the roll-up of six hours or a day. It
 * is shared by reference, and outlives its file. */
#pragma once

#include "collector/store/embedded/database.h"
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
    uint64_t writes; /* of profiles, since the store was opened */
    int64_t written_at;
    uint64_t bytes;
} PartitionFacts;

typedef struct {
    int64_t start;
    Level level;  /* LEVEL_HOUR, or one of FILE_ROLLUP_LEVELS */
    uint32_t tag; /* random: a file made again for the same time shares no name or id */
    char *stem;   /* the path without its ending */

    /* Under the catalog's lock. */
    PartitionFacts facts;
    char *damage;
} Partition;

/* Makes an empty, unfinished file. */
Partition *partition_create(const char *folder, Level level, int64_t start, GError **error);

/* For a file in the folder; NULL if the name is not a partition's. */
Partition *partition_from_name(const char *folder, const char *name);

Partition *partition_ref(Partition *partition);
void partition_unref(Partition *partition);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Partition, partition_unref)

/* Whether it is made from hours, and can be made again. */
static inline bool partition_is_rollup(const Partition *partition)
{
    return partition->level != LEVEL_HOUR;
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

/* Reads the facts from a ready file. KILN_ERROR_CONFLICT for one of a newer format. */
bool partition_load_facts(Partition *partition, GError **error);

/* Brings a file of an older format to today's, before it is written to. */
void partition_upgrade(Database *db);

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

/* The size of the file and its log; 0 if they are gone. */
uint64_t partition_measure(const Partition *partition, PartitionState state);

/* Renames or deletes the file and its log. */
bool partition_move(const Partition *partition, PartitionState from, PartitionState to,
                    GError **error);
