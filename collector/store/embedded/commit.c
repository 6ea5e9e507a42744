/* Writes windows. All of a call's windows for one hour share a transaction. */
#include "collector/memory/work.h"
#include "collector/store/embedded/admission.h"
#include "collector/store/hasher.h"
#include "collector/store/loss_report.h"

#define MANY_SAMPLES 50000

static int64_t hour_of(const StoreWindow *window)
{
    return window->start - window->start % NS_PER_HOUR;
}

static void add_loss(Database *db, StoredLoss loss)
{
    database_run(db, "INSERT INTO losses VALUES (?, ?, ?, ?, ?)",
                 VALUES(TEXT(loss.node), NUMBER(loss.from), NUMBER(loss.to), NUMBER(loss.windows),
                        NUMBER(loss.samples)));
}

static void add_losses(Database *db, const StoreWindow *window)
{
    StoredLoss losses[LOSSES_PER_WINDOW];
    for (unsigned i = 0, count = window_losses(window, losses); i < count; i++)
        add_loss(db, losses[i]);
    g_autoptr(GArray) refusals = window_refusals(window);
    for (unsigned i = 0; i < refusals->len; i++)
        add_loss(db, g_array_index(refusals, StoredLoss, i));
}

static bool has_losses(const StoreWindow *window)
{
    return window->windows_dropped_before || window->samples_dropped || window->refused;
}

typedef struct {
    Embedded *store;
    Writer *writer;
    Database *db;
    Admission admission;
} Commit;

static const char *namespace_of(const StoreEntry *entry)
{
    return labels_get(entry->series->labels, "namespace");
}

/* Whether there is room for an agent's entry. One whose service has none joins `refused`. */
static bool admit_agents(Commit *commit, StoreWindow *window, GArray *refused,
                         const StoreEntry *entry)
{
    Embedded *store = commit->store;
    GError **omission = window->omission ? NULL : &window->omission;
    if (!admission_check(&commit->admission, namespace_of(entry), 0, omission)) {
        g_autofree char *whose = g_strconcat(LOSS_OF_NAMESPACE, namespace_of(entry), NULL);
        const Value loss[] = {TEXT(whose), NUMBER(window->start),
                              NUMBER(window->start + WINDOW_NS)};
        if (!database_number(commit->db,
                             "SELECT node = ? AND start = ? FROM losses ORDER BY rowid DESC", loss))
            database_run(commit->db, "INSERT INTO losses VALUES (?, ?, ?, 0, 0)", loss);
    } else if (!writer_has_room(commit->writer, entry->series, store->base.limits.service_bytes,
                                omission)) {
        g_array_append_val(refused, *entry);
    } else {
        return true;
    }
    catalog_lock_facts(store->catalog, writer_partition(commit->writer))->has_losses = true;
    catalog_unlock(store->catalog);
    return false;
}

/* Whether a push's or a scrape's entry is new. From then on it is not. */
static bool admit_entry(Commit *commit, Hasher *hasher, const StoreEntry *entry)
{
    Database *db = commit->db;
    Span time = {entry->end - entry->active, entry->end};
    Value fingerprint =
        NUMBER((int64_t)hasher_profile(hasher, entry->series, time, entry->samples));
    if (database_number(db, "SELECT 1 FROM runs WHERE id = ?", &fingerprint))
        return false;
    database_run(db, "INSERT INTO runs VALUES (?, ?)",
                 VALUES(fingerprint, NUMBER(-writer_service(commit->writer, entry->series))));
    return true;
}

/* `table` is the window's, or NULL if it has been counted. */
static bool admit_pushed(Commit *commit, const StoreWindow *window, const StoreEntry *entry,
                         const StackTable *table, GError **error)
{
    const char *namespace = namespace_of(entry);
    return (!entry->end ||
            admission_check_late(&commit->admission, namespace, window->start, error)) &&
           admission_check(&commit->admission, namespace, admission_estimate(table, entry->samples),
                           error) &&
           writer_has_room(commit->writer, entry->series, commit->store->base.limits.service_bytes,
                           error);
}

static bool reserve_for(const GPtrArray *windows, GError **error)
{
    for (unsigned w = 0; w < windows->len; w++) {
        const StoreWindow *window = windows->pdata[w];
        for (unsigned i = 0; !window->run_id && i < window->entries->len; i++)
            if (!writer_reserve(window->table,
                                g_array_index(window->entries, StoreEntry, i).samples, error))
                return false;
    }
    return true;
}

/* A service or a namespace that has no room refuses a push or a scrape whole. */
static bool have_room(Commit *commit, const GPtrArray *windows, GError **error)
{
    const StackTable *counted = NULL;
    for (unsigned w = 0; w < windows->len; w++) {
        const StoreWindow *window = windows->pdata[w];
        for (unsigned i = 0; !window->run_id && i < window->entries->len; i++) {
            bool is_new = window->table != counted && !window->table_lock;
            if (!admit_pushed(commit, window, &g_array_index(window->entries, StoreEntry, i),
                              is_new ? window->table : NULL, error))
                return false;
            counted = window->table;
        }
    }
    return reserve_for(windows, error);
}

/* Returns how many profiles it added. A service that has no room costs a node's window only its own
 * part. */
static unsigned add_window(Commit *commit, StoreWindow *window)
{
    Database *db = commit->db;
    const StoreEntry *entries = (const StoreEntry *)window->entries->data;
    window->duplicate =
        window->run_id && database_number(db, "SELECT time >= ? FROM runs WHERE id = ?",
                                          VALUES(NUMBER(window->start), TEXT(window->run_id)));
    if (window->duplicate)
        return 0;

    g_autoptr(Hasher) hasher = NULL;
    g_autoptr(GArray) refused = window->refused ? g_array_copy(window->refused)
                                                : g_array_new(FALSE, FALSE, sizeof(StoreEntry));
    StoreWindow losses = *window;
    losses.refused = refused;
    unsigned added = 0;
    for (const StoreEntry *entry = entries; entry < entries + window->entries->len; entry++) {
        if (window->run_id && !admit_agents(commit, window, refused, entry))
            continue;
        if (entry->end && !entry->is_new &&
            !admit_entry(commit, hasher = hasher ?: hasher_new(window->table), entry))
            continue;
        /* So that a large push does not hold its hashes and its copy at once. */
        if (entry + 1 == entries + window->entries->len || entry->samples->len > MANY_SAMPLES)
            g_clear_pointer(&hasher, hasher_free);
        RowHead head = {LEVEL_WINDOW, window->start, 1,
                        CLAMP(entry->active, 0, NS_PER_DAY) / NS_PER_MS, entry->end};
        writer_add(commit->writer, entry->series, head,
                   (ForeignSamples){window->table, entry->samples, window->table_lock,
                                    window->table_lock != NULL});
        added++;
    }
    add_losses(db, &losses);
    if (window->run_id)
        database_run(db, "INSERT OR REPLACE INTO runs VALUES (?, ?)",
                     VALUES(TEXT(window->run_id), NUMBER(window->start)));
    return added;
}

/* Done before the commit, so that no reader finds rows that the facts deny. */
static void note_windows(Embedded *store, Partition *partition, const GPtrArray *windows)
{
    PartitionFacts *facts = catalog_lock_facts(store->catalog, partition);
    for (unsigned i = 0; i < windows->len; i++)
        facts->has_losses |= has_losses(windows->pdata[i]);
    facts->has_stale = true;
    facts->writes++;
    facts->written_at = embedded_now(store);
    catalog_unlock(store->catalog);
}

static bool commit_hour(Embedded *store, const GPtrArray *windows, GError **error)
{
    int64_t hour = hour_of(windows->pdata[0]);
    Writer *writer = writers_for_time(store->writers, hour, error);
    if (!writer || !catalog_drop_rollups(store->catalog, hour, error))
        return false;
    note_windows(store, writer_partition(writer), windows);

    Commit commit = {store, writer, writer_begin(writer, embedded_now(store)),
                     admission_begin(store)};
    uint64_t profiles = 0;
    g_autoptr(GError) refusal = NULL;
    have_room(&commit, windows, &refusal);
    for (unsigned i = 0; i < windows->len; i++) {
        StoreWindow *window = windows->pdata[i];
        g_clear_error(&window->error);
        if (refusal && !window->run_id)
            window->error = g_error_copy(refusal);
        else
            profiles += add_window(&commit, window);
    }
    admission_clear(&commit.admission);
    if (!writers_commit(store->writers, writer, error))
        return false;
    embedded_count(store, &store->counters.profiles_written, profiles);
    return true;
}

static void commit_group(Embedded *store, const GPtrArray *windows)
{
    /* Here it may wait, and other hours' tables can be freed. A refusal lasts until have_room. */
    reserve_for(windows, NULL);
    work_lock(writers_lock(store->writers));
    g_autoptr(GError) error = NULL;
    if (!commit_hour(store, windows, &error) && error->code == KILN_ERROR_CONFLICT) {
        g_clear_error(&error); /* the file was damaged, and a new one takes its place */
        commit_hour(store, windows, &error);
    }
    embedded_note_write(store, error);
    work_unlock(writers_lock(store->writers));
    for (unsigned i = 0; error && i < windows->len; i++) {
        StoreWindow *window = windows->pdata[i];
        g_clear_error(&window->error);
        window->error = g_error_copy(error);
    }
}

static int compare_hours(const void *a, const void *b)
{
    int64_t left = hour_of(*(StoreWindow *const *)a), right = hour_of(*(StoreWindow *const *)b);
    return (left > right) - (left < right);
}

void embedded_commit(Store *base, GPtrArray *windows)
{
    Embedded *store = (Embedded *)base;
    g_autoptr(GPtrArray) wanted = store_admit(windows, embedded_now(store), store->retention);
    g_ptr_array_sort(wanted, compare_hours); /* stable, so each run stays in order */

    g_autoptr(GPtrArray) group = g_ptr_array_new();
    for (unsigned i = 0; i < wanted->len; i++) {
        g_ptr_array_add(group, wanted->pdata[i]);
        if (i + 1 == wanted->len || compare_hours(&wanted->pdata[i], &wanted->pdata[i + 1])) {
            commit_group(store, group);
            if (!((StoreWindow *)group->pdata[0])->error)
                work_pledge();
            g_ptr_array_set_size(group, 0);
        }
    }
}
