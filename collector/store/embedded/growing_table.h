/* One service's stack table in a file that is being written. Memory holds only its latest entries,
 * and may let go of those at any commit: a stack that comes again is then stored again under a new
 * id, and readers take the two for one. So no table is too large to be written to. */
#pragma once

#include "collector/store/embedded/codec.h"
#include "collector/store/embedded/database.h"
#include "lib/profile/stack_map.h"

typedef struct GrowingTable GrowingTable;

/* The translation of a table that does not come again. It starts as zeros. */
typedef struct {
    StackTable *from, *to;
    StackMap *map;
} PassingMap;

void passing_map_clear(PassingMap *passing);

/* Samples on some other table. */
typedef struct {
    StackTable *table;
    const GArray *samples;
    GRWLock *lock;       /* held to read the table, or NULL */
    bool comes_again;    /* whether its translation is worth keeping */
    PassingMap *passing; /* if not, where that is held */
} ForeignSamples;

/* Reads the stored entries back, if they are few. It borrows `db` and `codec`. */
GrowingTable *growing_table_open(Database *db, TailCodec *codec, int64_t service,
                                 bool limits_labels);
void growing_table_free(GrowingTable *table);

/* Appends the next `count` samples to `own`, which has those before them, with the file's ids. */
void growing_table_translate(GrowingTable *table, ForeignSamples foreign, unsigned count,
                             int64_t now, GArray *own);

/* Writes the entries that are new, and returns about how many bytes the file gains. */
int64_t growing_table_store(GrowingTable *table);

/* Lets go of all entries. They must have been stored. */
void growing_table_start_afresh(GrowingTable *table);

/* Frees the translations that were last used before this time, and says whether any is left. */
bool growing_table_forget_maps(GrowingTable *table, int64_t before);

/* In memory: what it holds, what is not yet stored, and what all of the file's entries would. */
size_t growing_table_bytes(const GrowingTable *table);
size_t growing_table_new_bytes(const GrowingTable *table);
size_t growing_table_whole_bytes(const GrowingTable *table);
