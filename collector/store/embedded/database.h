/* One SQLite connection, for one thread at a time. The first error sticks: later calls do nothing
 * until database_end reports it, so a transaction reads top to bottom and is checked once.
 *
 * A damaged file gives KILN_ERROR_INVALID, and other trouble KILN_ERROR_UNAVAILABLE. */
#pragma once

#include <errno.h>
#include <sqlite3.h>
#include <stdint.h>

#include "lib/base/error.h"

#define DISK_FULL_MESSAGE "the disk is full: enlarge the volume or lower --retention-size"

static inline bool error_is_of_full_disk(const GError *error)
{
    return strstr(error->message, DISK_FULL_MESSAGE) || strstr(error->message, g_strerror(ENOSPC));
}

typedef struct Database Database;

typedef enum {
    DATABASE_READ,
    DATABASE_WRITE,
    DATABASE_CREATE,
} DatabaseMode;

/* A file that cannot be opened gives a connection that has failed. `summed` says whether its pages
 * carry checksums: see page_sums.h. */
Database *database_open(const char *path, DatabaseMode mode, bool summed);
void database_close(Database *db);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Database, database_close)

/* One parameter of a statement. Text and bytes must last while it runs. */
typedef struct {
    int type;
    int64_t number; /* or the length of the bytes */
    double real;
    const void *bytes;
} Value;

#define NUMBER(value) ((Value){SQLITE_INTEGER, .number = (value)})
#define REAL(value) ((Value){SQLITE_FLOAT, .real = (value)})
#define NOTHING ((Value){SQLITE_NULL})
#define TEXT(value) ((Value){SQLITE_TEXT, .bytes = (value)})
#define BYTES(data, length) ((Value){SQLITE_BLOB, .number = (length), .bytes = (data)})
#define VALUES(...) ((const Value[]){__VA_ARGS__})

/* Starts a statement, which is prepared once and found again by the address of `sql`. `values`
 * holds one for each parameter. */
sqlite3_stmt *database_query(Database *db, const char *sql, const Value *values);

/* Moves to the next row; false at the end or after an error. */
bool database_next(Database *db, sqlite3_stmt *rows);

/* A column as text; "" for NULL. */
const char *database_text(sqlite3_stmt *rows, int column);

/* Runs a statement to its end, and returns the id of the last row inserted. */
int64_t database_run(Database *db, const char *sql, const Value *values);

/* The first column of the first row, or 0. */
int64_t database_number(Database *db, const char *sql, const Value *values);

void database_script(Database *db, const char *sql);

/* Runs `sql` with the present row of another statement as its values, and NULL for any more.
 * Returns the length of the row's text and bytes. */
size_t database_copy_row(Database *db, const char *sql, sqlite3_stmt *row);

/* Takes the file for damaged unless it has all the tables and columns that `sql` names. */
void database_expect(Database *db, const char *sql);

/* Moves the log into the file and empties it, unless a reader is in the way. */
bool database_empty_log(Database *db);

/* Reads PAGE_BYTES from the file itself, whatever its log holds. */
void database_read_page(Database *db, int64_t offset, uint8_t *page);

/* Fills a new file with what `from` sees in its transaction. Damage fails `from`. */
void database_copy_file(Database *db, Database *from);

/* Fails the connection because what it read makes no sense. */
void database_damaged(Database *db, const char *what);

/* How many rows the connection has written so far. */
int64_t database_changes(const Database *db);

bool database_failed(const Database *db);

void database_begin(Database *db);

/* Commits, or rolls back and reports the first error. A failed connection stays failed. */
bool database_end(Database *db, GError **error);
