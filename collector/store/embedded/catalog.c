#include "collector/store/embedded/catalog.h"

#include "collector/store/embedded/replacement.h"
#include "collector/store/embedded/restore.h"

typedef struct {
    Partition *partition;
    Database *db;
} IdleReader;

struct Catalog {
    Folder *folder;
    Fairness *fairness;
    GMutex moving; /* held while a file is renamed or deleted; taken before `lock` */
    GMutex lock;   /* never held while waiting for the disk */
    GPtrArray *partitions;
    GQueue idle; /* of IdleReader, the last used first */
};

static void free_reader(void *data)
{
    IdleReader *reader = data;
    database_close(reader->db);
    partition_unref(reader->partition);
    g_free(reader);
}

static int compare_partitions(const void *a, const void *b)
{
    const Partition *left = *(Partition *const *)a, *right = *(Partition *const *)b;
    if (left->start != right->start)
        return left->start < right->start ? -1 : 1;
    if (left->level != right->level)
        return partition_end(left) > partition_end(right) ? -1 : 1;
    return strcmp(right->stem, left->stem);
}

/* The lock is held. */
static void set_facts(Catalog *catalog, Partition *partition, PartitionState state, uint64_t bytes)
{
    partition->facts.state = state;
    partition->facts.bytes = bytes;
    fairness_count(catalog->fairness, partition, state, bytes);
}

static void add(Catalog *catalog, Partition *partition, PartitionState state)
{
    uint64_t bytes = partition_measure(partition, state);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&catalog->lock);
    set_facts(catalog, partition, state, bytes);
    g_ptr_array_add(catalog->partitions, partition_ref(partition));
    g_ptr_array_sort(catalog->partitions, compare_partitions);
}

static bool find_files(Catalog *catalog, GError **error)
{
    const char *folder = folder_path(catalog->folder);
    g_autoptr(GDir) files = g_dir_open(folder, 0, error);
    if (!files)
        return false;
    for (const char *name; (name = g_dir_read_name(files));) {
        g_autoptr(Partition) partition = partition_from_name(folder, name);
        if (partition && partition->facts.state == PARTITION_SET_ASIDE)
            partition_recall_facts(partition, PARTITION_SET_ASIDE);
        if (partition && partition->facts.state == PARTITION_UNFINISHED)
            partition_move(partition, PARTITION_UNFINISHED, PARTITION_DELETED, NULL);
        else if (partition)
            add(catalog, partition, partition->facts.state);
    }
    return true;
}

static bool load_facts(Catalog *catalog, GError **error)
{
    g_autoptr(GArray) all = catalog_list(catalog);
    for (unsigned i = 0; i < all->len; i++) {
        Partition *partition = g_array_index(all, Listed, i).partition;
        g_autoptr(GError) cause = NULL;
        if (partition->facts.state != PARTITION_READY ||
            partition_load_facts(partition, PARTITION_READY, &cause))
            continue;
        partition_recall_facts(partition, PARTITION_READY);
        bool damaged = cause->code == KILN_ERROR_INVALID;
        if (cause->code != KILN_ERROR_CONFLICT)
            catalog_handle_error(catalog, partition, cause);
        if (!damaged) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return false;
        }
    }
    catalog_measure(catalog);
    return true;
}

Catalog *catalog_open(const char *path, GError **error)
{
    Folder *folder = folder_open(path, error);
    if (!folder)
        return NULL;

    Catalog *catalog = g_new0(Catalog, 1);
    catalog->folder = folder;
    catalog->fairness = fairness_new();
    catalog->partitions = g_ptr_array_new_with_free_func((GDestroyNotify)partition_unref);
    if (replacement_finish(folder, error) && restore_finish(folder, error) &&
        find_files(catalog, error) && load_facts(catalog, error))
        return catalog;
    catalog_free(catalog);
    return NULL;
}

void catalog_free(Catalog *catalog)
{
    g_queue_clear_full(&catalog->idle, free_reader);
    g_ptr_array_unref(catalog->partitions);
    fairness_free(catalog->fairness);
    folder_close(catalog->folder);
    g_free(catalog);
}

Folder *catalog_folder(Catalog *catalog)
{
    return catalog->folder;
}

Fairness *catalog_fairness(Catalog *catalog)
{
    return catalog->fairness;
}

static void clear_listed(void *listed)
{
    partition_unref(((Listed *)listed)->partition);
}

GArray *catalog_list(Catalog *catalog)
{
    GArray *all = g_array_new(FALSE, FALSE, sizeof(Listed));
    g_array_set_clear_func(all, clear_listed);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&catalog->lock);
    for (unsigned i = 0; i < catalog->partitions->len; i++) {
        Partition *partition = catalog->partitions->pdata[i];
        Listed listed = {partition_ref(partition), partition->facts};
        g_array_append_val(all, listed);
    }
    return all;
}

PartitionFacts catalog_facts(Catalog *catalog, const Partition *partition)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&catalog->lock);
    return partition->facts;
}

PartitionFacts *catalog_lock_facts(Catalog *catalog, Partition *partition)
{
    g_mutex_lock(&catalog->lock);
    return &partition->facts;
}

void catalog_unlock(Catalog *catalog)
{
    g_mutex_unlock(&catalog->lock);
}

/* The lock is held. The place of the first partition that starts at this time or later. */
static unsigned first_from(const Catalog *catalog, int64_t time)
{
    unsigned low = 0;
    for (unsigned high = catalog->partitions->len; low < high;) {
        unsigned middle = (low + high) / 2;
        if (((const Partition *)catalog->partitions->pdata[middle])->start < time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

Partition *catalog_find(Catalog *catalog, Level level, int64_t time)
{
    int64_t start = time - time % level_span(level);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&catalog->lock);
    for (unsigned i = first_from(catalog, start + 1), first = first_from(catalog, start);
         i-- > first;) {
        Partition *partition = catalog->partitions->pdata[i];
        if (partition->level == level && !partition->is_thinned &&
            partition->facts.state == PARTITION_READY)
            return partition_ref(partition);
    }
    return NULL;
}

bool catalog_has_thinned(Catalog *catalog, const char *namespace, int64_t time)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&catalog->lock);
    for (unsigned i = first_from(catalog, time - time % NS_PER_DAY),
                  end = first_from(catalog, time + 1);
         i < end; i++) {
        const Partition *file = catalog->partitions->pdata[i];
        if (file->is_thinned && time < partition_end(file) &&
            holdings_find(file->holdings, namespace, NULL))
            return true;
    }
    return false;
}

Partition *catalog_create(Catalog *catalog, PartitionName name, GError **error)
{
    if (!folder_raise_version(catalog->folder, error))
        return NULL;
    return partition_create(folder_path(catalog->folder), name, error);
}

bool catalog_publish(Catalog *catalog, Partition *partition, GError **error)
{
    if (!partition_move(partition, PARTITION_UNFINISHED, PARTITION_READY, error) ||
        !folder_sync(catalog->folder, error)) {
        partition_move(partition, PARTITION_UNFINISHED, PARTITION_DELETED, NULL);
        partition_move(partition, PARTITION_READY, PARTITION_DELETED, NULL);
        return false;
    }
    add(catalog, partition, PARTITION_READY);
    return true;
}

/* The lock is held. */
static IdleReader *take_idle(Catalog *catalog, const Partition *partition)
{
    for (GList *link = catalog->idle.head; link; link = link->next) {
        IdleReader *reader = link->data;
        if (reader->partition == partition) {
            g_queue_delete_link(&catalog->idle, link);
            return reader;
        }
    }
    return NULL;
}

/* Takes a partition out of use. The caller holds a reference to it. */
static bool retire(Catalog *catalog, Partition *partition, PartitionState to, GError **error)
{
    g_autoptr(GMutexLocker) moving = g_mutex_locker_new(&catalog->moving);
    GQueue readers = G_QUEUE_INIT;
    g_mutex_lock(&catalog->lock);
    PartitionState from = partition->facts.state;
    set_facts(catalog, partition, MAX(from, to), partition->facts.bytes);
    for (IdleReader *reader; (reader = take_idle(catalog, partition));)
        g_queue_push_tail(&readers, reader);
    if (to == PARTITION_DELETED)
        g_ptr_array_remove(catalog->partitions, partition);
    g_mutex_unlock(&catalog->lock);

    bool moved = from >= to || (partition_move(partition, from, to, error) &&
                                folder_sync(catalog->folder, error));
    g_queue_clear_full(&readers, free_reader);
    return moved;
}

/* In the list alone. Leaves the idle readers of the replaced in `readers`. */
static void swap(Catalog *catalog, const GPtrArray *replaced, const GPtrArray *made,
                 GQueue *readers)
{
    for (unsigned i = 0; i < made->len; i++) {
        Partition *partition = made->pdata[i];
        partition->facts.bytes = partition_measure(partition, PARTITION_READY);
    }
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&catalog->lock);
    for (unsigned i = 0; i < replaced->len; i++) {
        Partition *partition = replaced->pdata[i];
        set_facts(catalog, partition, PARTITION_DELETED, 0);
        for (IdleReader *reader; (reader = take_idle(catalog, partition));)
            g_queue_push_tail(readers, reader);
        g_ptr_array_remove(catalog->partitions, partition);
    }
    for (unsigned i = 0; i < made->len; i++) {
        Partition *partition = made->pdata[i];
        set_facts(catalog, partition, PARTITION_READY, partition->facts.bytes);
        g_ptr_array_add(catalog->partitions, partition_ref(partition));
    }
    g_ptr_array_sort(catalog->partitions, compare_partitions);
}

static bool are_ready(Catalog *catalog, const GPtrArray *partitions, GError **error)
{
    for (unsigned i = 0; i < partitions->len; i++)
        if (catalog_facts(catalog, partitions->pdata[i]).state != PARTITION_READY)
            return fail_with(error, KILN_ERROR_CONFLICT, "a file went away as it was rewritten");
    return true;
}

bool catalog_replace(Catalog *catalog, const GPtrArray *replaced, const GPtrArray *made,
                     GError **error)
{
    g_autoptr(GMutexLocker) moving = g_mutex_locker_new(&catalog->moving);
    if (!are_ready(catalog, replaced, error) ||
        !replacement_commit(catalog->folder, replaced, made, error)) {
        for (unsigned i = 0; i < made->len; i++)
            partition_move(made->pdata[i], PARTITION_UNFINISHED, PARTITION_DELETED, NULL);
        return false;
    }
    GQueue readers = G_QUEUE_INIT;
    swap(catalog, replaced, made, &readers);
    g_autoptr(GError) cause = NULL;
    if (!replacement_finish(catalog->folder, &cause))
        g_warning("%s", cause->message);
    g_queue_clear_full(&readers, free_reader);
    return true;
}

bool catalog_drop_rollups(Catalog *catalog, int64_t time, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(FILE_ROLLUP_LEVELS); i++) {
        g_autoptr(Partition) rollup = catalog_find(catalog, FILE_ROLLUP_LEVELS[i], time);
        if (rollup && !retire(catalog, rollup, PARTITION_DELETED, error)) {
            /* The next start would find the file again, so its hours must stay as they are. */
            add(catalog, rollup, PARTITION_READY);
            return false;
        }
    }
    return true;
}

/* Every roll-up over the partition's start goes too. */
static void retire_with_rollups(Catalog *catalog, Partition *partition, PartitionState to)
{
    g_autoptr(GError) error = NULL;
    if (!catalog_drop_rollups(catalog, partition->start, &error) ||
        !retire(catalog, partition, to, &error))
        g_warning("%s", error->message);
}

void catalog_delete(Catalog *catalog, Partition *partition)
{
    retire_with_rollups(catalog, partition, PARTITION_DELETED);
}

static void set_aside(Catalog *catalog, Partition *partition, const char *damage)
{
    g_mutex_lock(&catalog->lock);
    if (!partition->damage)
        partition->damage = g_strdup(damage);
    g_mutex_unlock(&catalog->lock);

    bool derived = partition_is_rollup(partition);
    g_warning("%s.db is damaged (%s): it is %s", partition->stem, damage,
              derived ? "made again from its hours" : "set aside, and the other files answer");
    retire_with_rollups(catalog, partition, derived ? PARTITION_DELETED : PARTITION_SET_ASIDE);
}

void catalog_handle_error(Catalog *catalog, Partition *partition, GError *error)
{
    if (error->code == KILN_ERROR_INVALID &&
        catalog_facts(catalog, partition).state == PARTITION_READY)
        set_aside(catalog, partition, error->message);
    bool gone = catalog_facts(catalog, partition).state != PARTITION_READY;
    error->code = gone ? KILN_ERROR_CONFLICT : KILN_ERROR_UNAVAILABLE;
    g_prefix_error(&error, "%s.db: ", partition->stem);
}

char *catalog_damage(Catalog *catalog, const Partition *partition)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&catalog->lock);
    return g_strdup(partition->damage ? partition->damage : "found damaged before the last start");
}

void catalog_measure_one(Catalog *catalog, Partition *partition)
{
    g_mutex_lock(&catalog->moving);
    PartitionState state = catalog_facts(catalog, partition).state;
    uint64_t bytes = state == PARTITION_DELETED ? 0 : partition_measure(partition, state);
    set_facts(catalog, partition, catalog_lock_facts(catalog, partition)->state, bytes);
    catalog_unlock(catalog);
    g_mutex_unlock(&catalog->moving);
    if (!bytes && state == PARTITION_SET_ASIDE)
        retire(catalog, partition, PARTITION_DELETED, NULL);
}

uint64_t catalog_measure(Catalog *catalog)
{
    g_autoptr(GArray) all = catalog_list(catalog);
    for (unsigned i = 0; i < all->len; i++)
        catalog_measure_one(catalog, g_array_index(all, Listed, i).partition);
    return catalog_bytes(catalog);
}

uint64_t catalog_bytes(Catalog *catalog)
{
    return fairness_bytes(catalog->fairness);
}

Database *catalog_read(Catalog *catalog, Partition *partition)
{
    g_mutex_lock(&catalog->lock);
    g_autofree IdleReader *reader = take_idle(catalog, partition);
    g_mutex_unlock(&catalog->lock);

    Database *db = reader ? reader->db : partition_open(partition, PARTITION_READY, DATABASE_READ);
    if (reader)
        partition_unref(reader->partition);
    database_begin(db);
    return db;
}

bool catalog_end_read(Catalog *catalog, Partition *partition, Database *db, GError **error)
{
    /* A file that was opened as it was being deleted may have been read without its log. */
    if (catalog_facts(catalog, partition).state != PARTITION_READY)
        database_damaged(db, "it went away during the read");
    GError *cause = NULL;
    if (!database_end(db, &cause)) {
        catalog_handle_error(catalog, partition, cause);
        database_close(db);
        g_propagate_error(error, cause);
        return false;
    }

    IdleReader *reader = g_new(IdleReader, 1);
    *reader = (IdleReader){partition_ref(partition), db};
    g_mutex_lock(&catalog->lock);
    if (partition->facts.state == PARTITION_READY) {
        g_queue_push_head(&catalog->idle, reader);
        reader = catalog->idle.length > MAX_IDLE_READERS ? g_queue_pop_tail(&catalog->idle) : NULL;
    }
    g_mutex_unlock(&catalog->lock);
    if (reader)
        free_reader(reader);
    return true;
}
