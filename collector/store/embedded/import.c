/* Writes an imported file, unless the store has it. */
#include "collector/memory/work.h"
#include "collector/store/embedded/admission.h"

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

static bool find_earlier(Embedded *store, Import *import, GError **error)
{
    g_autoptr(GArray) all = catalog_list(store->catalog);
    for (unsigned i = all->len; i-- > 0 && !import->earlier_from;) {
        const Listed *listed = &g_array_index(all, Listed, i);
        if (listed->facts.state == PARTITION_READY && listed->facts.imports_to &&
            !find_in(store->catalog, listed->partition, import, error))
            return false;
    }
    return true;
}

static void note_import(Embedded *store, Partition *partition, const Profile *profile)
{
    PartitionFacts *facts = catalog_lock_facts(store->catalog, partition);
    facts->writes++;
    facts->written_at = embedded_now(store);
    facts->imports_from =
        facts->imports_to ? MIN(facts->imports_from, profile->from) : profile->from;
    facts->imports_to = MAX(facts->imports_to, MAX(profile->to, profile->from + 1));
    catalog_unlock(store->catalog);
}

/* `refusal` is for the file's own fault, and `error` for the store's. */
static bool import_once(Embedded *store, Import *import, GError **refusal, GError **error)
{
    const GPtrArray *profiles = import->profiles;
    int64_t now = embedded_now(store);
    g_auto(Admission) admission = admission_begin(store);
    for (unsigned i = 0; i < profiles->len; i++) {
        const Profile *profile = profiles->pdata[i];
        if (!admission_check(&admission, labels_get(profile->labels, "namespace"),
                             admission_estimate(i ? NULL : profile->table, profile->samples),
                             refusal))
            return true;
    }
    Writer *writer = writers_for_time(store->writers, now, error);
    if (!writer)
        return false;

    ProfileId id = {writer_partition(writer)->tag, IMPORT_WINDOW};
    Database *db = writer_begin(writer, now);
    for (unsigned i = 0; i < profiles->len && !*refusal; i++) {
        const Profile *profile = profiles->pdata[i];
        g_autoptr(Series) series = series_new(profile->labels, profile->type);
        if (writer_has_room(writer, series, store->base.limits.service_bytes, refusal))
            writer_reserve(profile->table, profile->samples, refusal);
    }
    for (unsigned i = 0; i < profiles->len && !*refusal; i++) {
        note_import(store, writer_partition(writer), profiles->pdata[i]);
        id.row = writer_add_import(writer, profiles->pdata[i], id.row);
    }
    if (!*refusal)
        database_run(db, "INSERT OR REPLACE INTO runs VALUES (?, ?)",
                     VALUES(NUMBER((int64_t)import->fingerprint), NUMBER(id.row)));
    profile_id_format(id, import->id);
    return writers_commit(store->writers, writer, error);
}

static bool import_if_new(Embedded *store, Import *import, GError **error)
{
    if (!find_earlier(store, import, error))
        return false;
    if (import->earlier_from)
        return true;

    g_autoptr(GError) refusal = NULL;
    g_autoptr(GError) failure = NULL;
    if (!import_once(store, import, &refusal, &failure) && failure->code == KILN_ERROR_CONFLICT) {
        g_clear_error(&failure);
        import_once(store, import, &refusal, &failure);
    }
    embedded_note_write(store, failure);
    if (failure || refusal) {
        g_propagate_error(error, failure ? g_steal_pointer(&failure) : g_steal_pointer(&refusal));
        return false;
    }
    embedded_count(store, &store->counters.profiles_written, import->profiles->len);
    return true;
}

bool embedded_import(Store *base, Import *import, GError **error)
{
    Embedded *store = (Embedded *)base;
    for (unsigned i = 0; i < import->profiles->len; i++) {
        const Profile *profile = import->profiles->pdata[i];
        if (!writer_reserve(profile->table, profile->samples, error))
            return false;
    }
    work_lock(writers_lock(store->writers));
    bool stored = import_if_new(store, import, error);
    work_unlock(writers_lock(store->writers));
    return stored;
}
