#include "collector/store/embedded/database.h"

#include <errno.h>

#include "collector/store/embedded/page_sums.h"

#define BUSY_TIMEOUT_MS 10000
#define BAD_PAGE "a page fails its checksum"

struct Database {
    sqlite3 *handle;
    GHashTable *statements; /* by the address of their text */
    GError *error;
};

static bool check(Database *db, int result)
{
    if (db->error)
        return false;
    if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE)
        return true;

    int cause = sqlite3_system_errno(db->handle);
    const char *message = sqlite3_errmsg(db->handle);
    bool from_system = result == SQLITE_IOERR || result == SQLITE_CANTOPEN;
    if (result == SQLITE_FULL || (from_system && (cause == ENOSPC || cause == EDQUOT)))
        return fail_with(&db->error, KILN_ERROR_UNAVAILABLE, "%s", DISK_FULL_MESSAGE);
    if (sqlite3_extended_errcode(db->handle) == SQLITE_IOERR_DATA)
        return fail_with(&db->error, KILN_ERROR_INVALID, BAD_PAGE);
    if (result == SQLITE_CORRUPT || result == SQLITE_NOTADB ||
        (result == SQLITE_CANTOPEN && cause == ENOENT))
        return fail_with(&db->error, KILN_ERROR_INVALID, "%s", message);
    return fail_with(&db->error, KILN_ERROR_UNAVAILABLE, "%s%s%s", message, from_system ? ": " : "",
                     from_system ? g_strerror(cause) : "");
}

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

Database *database_open(const char *path, DatabaseMode mode, bool summed)
{
    Database *db = g_new0(Database, 1);
    db->statements = g_hash_table_new_full(NULL, NULL, NULL, finalize);

    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX |
                (mode == DATABASE_CREATE ? SQLITE_OPEN_CREATE : 0);
    if (!check(db, sqlite3_open_v2(path, &db->handle, flags, summed ? page_sums_vfs() : PLAIN_VFS)))
        return db;
    if (mode == DATABASE_CREATE && summed) {
        database_script(db, "PRAGMA page_size = " G_STRINGIFY(PAGE_BYTES));
        sqlite3_file_control(db->handle, "main", SQLITE_FCNTL_RESERVE_BYTES,
                             &(int){PAGE_SUM_BYTES});
    }
    sqlite3_busy_timeout(db->handle, BUSY_TIMEOUT_MS);
    database_script(db, "PRAGMA temp_store = MEMORY; PRAGMA cell_size_check = ON");
    database_script(db, mode == DATABASE_READ
                            ? "PRAGMA query_only = ON; PRAGMA cache_size = -512"
                            : "PRAGMA synchronous = FULL; PRAGMA cache_size = -16384;"
                              "PRAGMA secure_delete = OFF");
    return db;
}

void database_close(Database *db)
{
    g_hash_table_unref(db->statements);
    sqlite3_close(db->handle);
    g_clear_error(&db->error);
    g_free(db);
}

static int bind(sqlite3_stmt *statement, int index, const Value *value)
{
    switch (value->type) {
    case SQLITE_INTEGER:
        return sqlite3_bind_int64(statement, index, value->number);
    case SQLITE_NULL:
        return sqlite3_bind_null(statement, index);
    case SQLITE_FLOAT:
        return sqlite3_bind_double(statement, index, value->real);
    case SQLITE_TEXT:
        return sqlite3_bind_text(statement, index, value->bytes, -1, SQLITE_STATIC);
    default:
        return sqlite3_bind_blob64(statement, index, value->number ? value->bytes : "",
                                   value->number, SQLITE_STATIC);
    }
}

static sqlite3_stmt *prepare(Database *db, const char *sql)
{
    if (db->error)
        return NULL;
    sqlite3_stmt *statement = g_hash_table_lookup(db->statements, sql);
    if (!statement) {
        if (!check(db, sqlite3_prepare_v2(db->handle, sql, -1, &statement, NULL)))
            return NULL;
        g_hash_table_insert(db->statements, (char *)sql, statement);
    }
    sqlite3_reset(statement);
    return statement;
}

sqlite3_stmt *database_query(Database *db, const char *sql, const Value *values)
{
    sqlite3_stmt *statement = prepare(db, sql);
    for (int i = 0; statement && i < sqlite3_bind_parameter_count(statement); i++)
        check(db, bind(statement, i + 1, &values[i]));
    return statement;
}

bool database_next(Database *db, sqlite3_stmt *rows)
{
    if (db->error)
        return false;
    int result = sqlite3_step(rows);
    return check(db, result) && result == SQLITE_ROW;
}

const char *database_text(sqlite3_stmt *rows, int column)
{
    const char *text = (const char *)sqlite3_column_text(rows, column);
    return text ? text : "";
}

int64_t database_run(Database *db, const char *sql, const Value *values)
{
    sqlite3_stmt *statement = database_query(db, sql, values);
    while (database_next(db, statement))
        continue;
    return db->error ? 0 : sqlite3_last_insert_rowid(db->handle);
}

int64_t database_number(Database *db, const char *sql, const Value *values)
{
    sqlite3_stmt *rows = database_query(db, sql, values);
    int64_t number = database_next(db, rows) ? sqlite3_column_int64(rows, 0) : 0;
    sqlite3_reset(rows);
    return number;
}

void database_script(Database *db, const char *sql)
{
    if (!db->error)
        check(db, sqlite3_exec(db->handle, sql, NULL, NULL, NULL));
}

size_t database_copy_row(Database *db, const char *sql, sqlite3_stmt *row)
{
    sqlite3_stmt *statement = prepare(db, sql);
    size_t bytes = 0;
    for (int i = 0; statement && i < sqlite3_bind_parameter_count(statement); i++) {
        int type = i < sqlite3_column_count(row) ? sqlite3_column_type(row, i) : SQLITE_NULL;
        bytes += type == SQLITE_TEXT || type == SQLITE_BLOB ? sqlite3_column_bytes(row, i) : 0;
        check(db, type == SQLITE_NULL
                      ? sqlite3_bind_null(statement, i + 1)
                      : sqlite3_bind_value(statement, i + 1, sqlite3_column_value(row, i)));
    }
    database_next(db, statement);
    return bytes;
}

void database_expect(Database *db, const char *sql)
{
    sqlite3_stmt *statement = NULL;
    int result = db->error ? SQLITE_OK : sqlite3_prepare_v2(db->handle, sql, -1, &statement, NULL);
    check(db, result == SQLITE_ERROR ? SQLITE_CORRUPT : result);
    sqlite3_finalize(statement);
}

bool database_empty_log(Database *db)
{
    database_script(db, "PRAGMA busy_timeout = 0");
    bool blocked = database_number(db, "PRAGMA wal_checkpoint(TRUNCATE)", NULL);
    database_script(db, "PRAGMA busy_timeout = " G_STRINGIFY(BUSY_TIMEOUT_MS));
    return !blocked && !db->error;
}

void database_read_page(Database *db, int64_t offset, uint8_t *page)
{
    sqlite3_file *file = NULL;
    if (db->error ||
        !check(db, sqlite3_file_control(db->handle, "main", SQLITE_FCNTL_FILE_POINTER, &file)))
        return;
    int result = file->pMethods->xRead(file, page, PAGE_BYTES, offset);
    if (result == SQLITE_IOERR_DATA || result == SQLITE_IOERR_SHORT_READ)
        database_damaged(db, BAD_PAGE);
    else if (result != SQLITE_OK)
        fail_with(&db->error, KILN_ERROR_UNAVAILABLE, "%s", sqlite3_errstr(result));
}

void database_copy_file(Database *db, Database *from)
{
    database_script(
        db, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -512");
    sqlite3_backup *copy =
        db->error ? NULL : sqlite3_backup_init(db->handle, "main", from->handle, "main");
    if (!copy) {
        check(db, SQLITE_ERROR);
        return;
    }
    int result = sqlite3_backup_step(copy, -1);
    sqlite3_backup_finish(copy);
    if (result == SQLITE_IOERR_DATA)
        database_damaged(from, BAD_PAGE);
    else
        check(db, result & 0xff);
}

void database_damaged(Database *db, const char *what)
{
    if (!db->error)
        fail_with(&db->error, KILN_ERROR_INVALID, "%s", what);
}

int64_t database_changes(const Database *db)
{
    return db->error ? 0 : sqlite3_total_changes(db->handle);
}

bool database_failed(const Database *db)
{
    return db->error != NULL;
}

void database_begin(Database *db)
{
    database_run(db, "BEGIN", NULL);
}

bool database_end(Database *db, GError **error)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, db->statements);
    for (void *statement; g_hash_table_iter_next(&iterator, NULL, &statement);)
        sqlite3_reset(statement);

    if (!db->error && !sqlite3_get_autocommit(db->handle))
        database_run(db, "COMMIT", NULL);
    if (!db->error)
        return true;
    if (db->handle && !sqlite3_get_autocommit(db->handle))
        sqlite3_exec(db->handle, "ROLLBACK", NULL, NULL, NULL);
    g_propagate_error(error, g_error_copy(db->error));
    return false;
}
