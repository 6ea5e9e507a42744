/* A read transaction on each file holds its state. Where the log was empty as that began, SQLite
 * leaves the file itself untouched until it ends, so the file's bytes are the backup's. */
#include "collector/store/embedded/backup.h"

#include "collector/store/embedded/allowance.h"
#include "collector/store/embedded/page_sums.h"
#include "collector/store/embedded/state.h"
#include "collector/store/embedded/witness.h"

#define PAGES_BETWEEN_CHECKS 256

typedef struct {
    Partition *partition;
    Database *db; /* NULL for one that is set aside */
    bool has_log;
    Witness witness;
} Held;

struct Backup {
    Embedded *store;
    GArray *files; /* of Held, oldest first */
    GString *horizons;
    uint64_t least_free; /* bytes on the disk, below which it gives up */
};

static void clear_held(void *data)
{
    Held *held = data;
    g_clear_pointer(&held->db, database_close);
    partition_unref(held->partition);
}

static bool check_read(Backup *backup, const Held *held, GError **error)
{
    GError *cause = NULL;
    if (!database_failed(held->db) || database_end(held->db, &cause))
        return true;
    catalog_handle_error(backup->store->catalog, held->partition, cause);
    g_propagate_error(error, cause);
    return false;
}

static bool hold(Backup *backup, const Listed *listed, GError **error)
{
    Held held = {partition_ref(listed->partition),
                 .witness = {0, listed->facts.imports_from, listed->facts.imports_to}};
    if (listed->facts.state == PARTITION_READY) {
        held.has_log = partition_measure_log(held.partition);
        held.db = partition_open(held.partition, PARTITION_READY, DATABASE_READ);
        database_begin(held.db);
        database_number(held.db, "SELECT 1 FROM sqlite_schema", NULL);
    }
    g_array_append_val(backup->files, held);
    return !held.db || check_read(backup, &held, error);
}

static bool hold_all(Backup *backup, GError **error)
{
    Embedded *store = backup->store;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(writers_lock(store->writers));
    writers_empty_logs(store->writers);
    backup->horizons = horizons_text(store->horizons);
    g_autoptr(GArray) all = catalog_list(store->catalog);
    for (unsigned i = 0; i < all->len; i++)
        if (!partition_is_rollup(g_array_index(all, Listed, i).partition) &&
            !hold(backup, &g_array_index(all, Listed, i), error))
            return false;
    return true;
}

Backup *backup_begin(Store *base, GError **error)
{
    Embedded *store = (Embedded *)base;
    if (!g_atomic_int_compare_and_exchange(&store->backing_up, false, true)) {
        fail_with(error, KILN_ERROR_CONFLICT, "another backup is being taken: wait for its end");
        return NULL;
    }
    uint64_t free_bytes = folder_free_bytes(catalog_folder(store->catalog));
    g_autoptr(Backup) backup = g_new(Backup, 1);
    *backup = (Backup){store, g_array_new(FALSE, FALSE, sizeof(Held)),
                       .least_free = MIN(free_bytes / 2, MOST_LEFT_FREE)};
    g_array_set_clear_func(backup->files, clear_held);
    return hold_all(backup, error) ? g_steal_pointer(&backup) : NULL;
}

void backup_free(Backup *backup)
{
    g_array_unref(backup->files);
    g_string_free(backup->horizons, TRUE);
    g_atomic_int_set(&backup->store->backing_up, false);
    g_free(backup);
}

static bool add_text(ArchiveWriter *archive, const char *name, const char *text, GError **error)
{
    return archive_add(archive, name, strlen(text), error) &&
           archive_write(archive, text, strlen(text), error);
}

static char *name_of(const Partition *partition, PartitionState state)
{
    g_autofree char *path = partition_path(partition, state);
    return g_path_get_basename(path);
}

/* Its name alone keeps the warning. */
static bool add_set_aside(ArchiveWriter *archive, const Held *held, GError **error)
{
    g_autofree char *name = name_of(held->partition, PARTITION_SET_ASIDE);
    g_autofree char *beside = g_strconcat(name, WITNESS_SUFFIX, NULL);
    g_autoptr(GString) witness = witness_text(held->witness);
    return add_text(archive, name, "", error) && add_text(archive, beside, witness->str, error);
}

static bool check_disk(const Backup *backup, GError **error)
{
    return folder_free_bytes(catalog_folder(backup->store->catalog)) >= backup->least_free ||
           fail_with(error, KILN_ERROR_UNAVAILABLE,
                     "the disk is filling up while the backup holds its files");
}

static bool add_pages(Backup *backup, ArchiveWriter *archive, const Held *held, GError **error)
{
    g_autofree char *name = name_of(held->partition, PARTITION_READY);
    int64_t pages = database_number(held->db, "PRAGMA page_count", NULL);
    if (!check_read(backup, held, error) || !archive_add(archive, name, pages * PAGE_BYTES, error))
        return false;
    for (int64_t i = 0; i < pages; i++) {
        uint8_t page[PAGE_BYTES];
        database_read_page(held->db, i * PAGE_BYTES, page);
        if (!check_read(backup, held, error) ||
            (i % PAGES_BETWEEN_CHECKS == 0 && !check_disk(backup, error)))
            return false;
        if (!partition_is_of_format_2(held->partition))
            page_sums_stamp(page, i * PAGE_BYTES);
        if (!archive_write(archive, page, sizeof page, error))
            return false;
    }
    return true;
}

/* A query kept the log from being emptied, so the file and its log are first joined in a copy. */
static bool add_joined(Backup *backup, ArchiveWriter *archive, const Held *held, GError **error)
{
    /* With a tag of its own: the file's later editions may be made meanwhile. */
    PartitionName name = partition_first_edition(LEVEL_HOUR, held->partition->start, false);
    g_autoptr(Partition) spare =
        partition_new(folder_path(catalog_folder(backup->store->catalog)), name);
    g_autofree char *path = partition_path(spare, PARTITION_UNFINISHED);
    Held copy = {held->partition,
                 database_open(path, DATABASE_CREATE, !partition_is_of_format_2(held->partition))};
    database_copy_file(copy.db, held->db);
    bool added = check_read(backup, held, error) && database_end(copy.db, error) &&
                 add_pages(backup, archive, &copy, error);
    database_close(copy.db);
    partition_move(spare, PARTITION_UNFINISHED, PARTITION_DELETED, NULL);
    return added;
}

bool backup_write(Backup *backup, ArchiveBytes *output, void *data, GError **error)
{
    g_autoptr(ArchiveWriter) archive = archive_writer_new(output, data);
    if (!add_text(archive, VERSION_FILE, G_STRINGIFY(STORE_FORMAT_VERSION) "\n", error) ||
        !add_text(archive, HORIZONS_FILE, backup->horizons->str, error))
        return false;

    /* The newest first: its log grows for as long as it is held. */
    for (unsigned i = backup->files->len; i-- > 0; g_array_set_size(backup->files, i)) {
        const Held *held = &g_array_index(backup->files, Held, i);
        if (!held->db ? !add_set_aside(archive, held, error)
                      : !(held->has_log ? add_joined : add_pages)(backup, archive, held, error))
            return false;
    }
    return archive_end(archive, error);
}
