/* Writes an imported file, unless the store has it. */
#include "collector/memory/work.h"
#include "collector/store/embedded/transaction.h"

/* The table `runs` holds a file's number under its fingerprint. */
static bool find_in(Catalog *catalog, Partition *partition, Import *import, GError **error)
{
    Database *db = catalog_read(catalog, partition);
    int64_t file = database_number(db, "SELECT time FROM runs WHERE id = ?",
                                   VALUES(NUMBER((int64_t)import->fingerprint)));
    int64_t from = file ? database_number(db, "SELECT min(start) FROM imports WHERE file = ?",
                                          VALUES(NUMBER(file)))
                        : 0;
    g_autoptr(GError) cause = NULL;
    if (catalog_end_read(catalog, partition, db, &cause)) {
        profile_id_format((ProfileId){partition->tag, IMPORT_WINDOW, file}, import->id);
        import->earlier_from = from;
    } else if (cause->code != KILN_ERROR_CONFLICT) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return false;
    }
    return true;
}

/* In the files that were written to at `since` or later. */
static bool find_earlier(Embedded *store, Import *import, int64_t since, GError **error)
{
    g_autoptr(GArray) all = catalog_list(store->catalog);
    for (unsigned i = all->len; i-- > 0 && !import->earlier_from;) {
        const Listed *listed = &g_array_index(all, Listed, i);
        if (listed->facts.state == PARTITION_READY && listed->facts.imports_to &&
            listed->facts.written_at >= since &&
            !find_in(store->catalog, listed->partition, import, error))
            return false;
    }
    return true;
}

static void note_import(Embedded *store, Partition *partition, const Profile *profile)
{
    PartitionFacts *facts = catalog_lock_facts(store->catalog, partition);
    facts->imports_from =
        facts->imports_to ? MIN(facts->imports_from, profile->from) : profile->from;
    facts->imports_to = MAX(facts->imports_to, MAX(profile->to, profile->from + 1));
    catalog_unlock(store->catalog);
}

static void admit_file(Transaction *transaction, void *data)
{
    const GPtrArray *profiles = ((const Import *)data)->profiles;
    g_auto(Admission) admission = admission_begin(transaction->store);
    for (unsigned i = 0; i < profiles->len; i++) {
        const Profile *profile = profiles->pdata[i];
        g_autoptr(Series) series = series_new(profile->labels, profile->type);
        if (!admission_check(&admission, labels_get(profile->labels, "namespace"),
                             admission_estimate(i ? NULL : profile->table, profile->samples),
                             &transaction->refusal) ||
            !open_services_has_room(writer_services(transaction->writer), series,
                                    transaction->store->base.limits.service_bytes,
                                    &transaction->refusal))
            return;
    }
}

static void write_file(Transaction *transaction, void *data)
{
    Import *import = data;
    const GPtrArray *profiles = import->profiles;
    if (transaction->can_be_refused)
        admit_file(transaction, import);
    g_autoptr(GArray) array = translated_array_new(profiles->len);
    Translated *rows = (Translated *)array->data;
    for (unsigned i = 0; i < profiles->len; i++) {
        const Profile *profile = profiles->pdata[i];
        g_autoptr(Series) series = series_new(profile->labels, profile->type);
        if (!transaction_translate(transaction, series, profile->table, NULL, profile->samples,
                                   &rows[i]))
            return;
    }

    /* The same file may have been stored meanwhile. */
    Embedded *store = transaction->store;
    int64_t since = MIN(transaction->time, embedded_now(store));
    if (!find_earlier(store, import, since, &transaction->refusal) || import->earlier_from)
        return;
    Partition *partition = writer_partition(transaction->writer);
    ProfileId id = {partition->tag, IMPORT_WINDOW};
    for (unsigned i = 0; i < profiles->len; i++) {
        note_import(store, partition, profiles->pdata[i]);
        id.row = writer_add_import(transaction->writer, &rows[i], profiles->pdata[i], id.row);
    }
    database_run(transaction->db, "INSERT OR REPLACE INTO runs VALUES (?, ?)",
                 VALUES(NUMBER((int64_t)import->fingerprint), NUMBER(id.row)));
    profile_id_format(id, import->id);
}

bool embedded_import(Store *base, Import *import, GError **error)
{
    Embedded *store = (Embedded *)base;
    Transaction transaction = {store, embedded_now(store), true, !work_is_pledged()};
    if (!find_earlier(store, import, INT64_MIN, error))
        return false;
    if (import->earlier_from)
        return true;
    for (unsigned i = 0; i < import->profiles->len; i++) {
        const Profile *profile = import->profiles->pdata[i];
        if (!writer_reserve(profile->table, profile->samples, error))
            return false;
    }
    if (!transaction_run(&transaction, import->is_trial ? admit_file : write_file, import, error))
        return false;
    if (!import->is_trial && !import->earlier_from)
        embedded_count(store, &store->counters.profiles_written, import->profiles->len);
    return true;
}
