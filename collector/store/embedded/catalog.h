/* The partitions that the store has, and the connections that read them. Any thread may call. */
#pragma once

#include "collector/store/embedded/fairness.h"
#include "collector/store/embedded/folder.h"

#define MAX_IDLE_READERS 64

typedef struct Catalog Catalog;

/* Finds the folder's partitions, and sets aside those that cannot be read. */
Catalog *catalog_open(const char *folder, GError **error);
void catalog_free(Catalog *catalog);

Folder *catalog_folder(Catalog *catalog);

/* Of the files as they were last measured. */
Fairness *catalog_fairness(Catalog *catalog);

/* A partition, with its facts at one moment. */
typedef struct {
    Partition *partition;
    PartitionFacts facts;
} Listed;

/* Of Listed: what is ready or set aside, oldest first, and a roll-up before its parts. */
GArray *catalog_list(Catalog *catalog);

PartitionFacts catalog_facts(Catalog *catalog, const Partition *partition);

/* Lends the facts for a change, until catalog_unlock. */
PartitionFacts *catalog_lock_facts(Catalog *catalog, Partition *partition);
void catalog_unlock(Catalog *catalog);

/* A reference to the ready hour or roll-up for this time, or NULL. */
Partition *catalog_find(Catalog *catalog, Level level, int64_t time);

/* Whether a thinned file of six hours or a day holds this time for the namespace. */
bool catalog_has_thinned(Catalog *catalog, const char *namespace, int64_t time);

/* Makes an unfinished file, which is nobody's until catalog_publish. */
Partition *catalog_create(Catalog *catalog, PartitionName name, GError **error);
bool catalog_publish(Catalog *catalog, Partition *partition, GError **error);

/* Publishes `made` and deletes `replaced`, both of Partition, in one step: for readers, and across
 * a crash. After a failure, `made` are deleted instead. */
bool catalog_replace(Catalog *catalog, const GPtrArray *replaced, const GPtrArray *made,
                     GError **error);

/* Durably deletes the files that roll up the hour which holds `time`. */
bool catalog_drop_rollups(Catalog *catalog, int64_t time, GError **error);

/* Deletes a partition and, since they no longer agree with their hours, the roll-ups over it. */
void catalog_delete(Catalog *catalog, Partition *partition);

/* Takes an error that came from a partition's file. A damaged file is set aside. When that, or
 * retention, has taken the partition away, the error becomes KILN_ERROR_CONFLICT: try again. */
void catalog_handle_error(Catalog *catalog, Partition *partition, GError *error);

/* Why a partition was set aside. */
char *catalog_damage(Catalog *catalog, const Partition *partition);

/* Brings each size up to date, forgets set-aside files that are gone, and returns the total. */
uint64_t catalog_measure(Catalog *catalog);

/* The same for one partition, and the total as last measured. */
void catalog_measure_one(Catalog *catalog, Partition *partition);
uint64_t catalog_bytes(Catalog *catalog);

/* Lends a connection, in a transaction: it sees one state of the file until it is given back. */
Database *catalog_read(Catalog *catalog, Partition *partition);
bool catalog_end_read(Catalog *catalog, Partition *partition, Database *db, GError **error);
