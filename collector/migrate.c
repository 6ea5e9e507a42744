#include "collector/migrate.h"

#include <math.h>
#include <xxhash.h>

#include "collector/store/clickhouse/batch.h"
#include "collector/store/clickhouse/state.h"
#include "collector/store/clickhouse/twins.h"
#include "collector/store/embedded/embedded.h"
#include "collector/store/embedded/export.h"

/* With a file's lasting name. The first holds its `rows` once it is copied. The second holds an
 * hour's `shape` once any of its data may be in ClickHouse; for a thinned file, it says that none
 * was before the file was made. */
#define FACT_COPIED "migrated "
#define FACT_BEGUN "migrating "

typedef struct {
    Store *from;
    ClickHouse *to;
    Batch *batch;
    Hasher *hasher; /* of the present service's table */

    const GArray *hours;
    GString *rethinned; /* names the files that were thinned since an earlier run */
    unsigned skipped;

    const ExportedHour *hour;
    Twins *twins;
    GHashTable *pushes;        /* the set of their fingerprints */
    GString *marks;            /* rows of `facts` */
    uint64_t profiles, losses; /* of that hour, so far */
} Migration;

/* False if ClickHouse was given the same file itself, or after an error. */
static bool identify_import(Migration *migration, const ExportedProfile *profile,
                            BatchProfile *copy, GError **error)
{
    copy->to = profile->end;
    copy->uploaded_at = migration->hour->start;
    if (!profile->fingerprint)
        return true;
    copy->run = profile->fingerprint;
    Import found = {.fingerprint = profile->fingerprint};
    char id[STORE_ID_SIZE];
    profile_id_format(profile->id, id);
    if (!clickhouse_find_import(migration->to, &found, error))
        return false;
    if (!found.earlier_from || g_str_equal(found.id, id))
        return true;
    g_autofree char *name = g_strdup_printf(FACT_MOVED_FILE "%" PRIu64, copy->version);
    facts_add(migration->marks, name, profile->fingerprint);
    return false;
}

/* ClickHouse keeps only whole windows and files, so a thinned row becomes a file that covers its
 * time. What an agent sent can be no file, and so changes its source. */
static bool copy_thinned(Migration *migration, const ExportedProfile *profile, BatchProfile copy,
                         GError **error)
{
    g_autoptr(Labels) labels = labels_copy(profile->series->labels);
    if (series_is_agents(profile->series))
        labels_set(labels, "source", "upload");
    g_autoptr(Series) series = series_new(labels, profile->series->type);
    g_autoptr(GArray) samples = g_array_copy((GArray *)profile->samples);
    /* The row is the sum of its snapshots. In a pooled series, several were held at a time. */
    long double held = series->is_pooled && profile->thinned > 1 && profile->active
                           ? (long double)profile->active / MAX(profile->end - profile->from, 1)
                           : 1;
    for (unsigned i = 0; series->type.kind == TYPE_SNAPSHOT && i < samples->len; i++) {
        int64_t *value = &g_array_index(samples, Sample, i).value;
        *value = llroundl((long double)*value * held / (long double)profile->thinned);
    }
    copy.series = series;
    copy.samples = samples;
    copy.to = profile->end;
    copy.uploaded_at = migration->hour->start;
    return batch_add(migration->batch, migration->hasher, NULL, &copy, 1, error) &&
           (!batch_is_full(migration->batch) || batch_send(migration->batch, error));
}

static bool copy_profile(const ExportedProfile *profile, void *data, GError **error)
{
    Migration *migration = data;
    if (profile->table && profile->table != hasher_table(migration->hasher)) {
        hasher_free(migration->hasher);
        migration->hasher = hasher_new(profile->table);
    }
    migration->profiles++;
    BatchProfile copy = {profile->series,
                         profile->from,
                         profile->from + WINDOW_NS,
                         profile->active,
                         .run = run_of_moved(profile->id),
                         .part = profile->row,
                         .samples = profile->samples,
                         .version = profile_id_number(profile->id)};
    if (profile->thinned)
        return copy_thinned(migration, profile, copy, error);
    if (profile->id.window == IMPORT_WINDOW) {
        if (!identify_import(migration, profile, &copy, error))
            return !*error;
    } else if (profile->end) {
        batch_profile_date(&copy, migration->hasher, profile->end);
        copy.part = 0;
        /* Equal pushes were both stored only if they stated no time. */
        if (!g_hash_table_add(migration->pushes, GSIZE_TO_POINTER(copy.run)))
            copy.run = run_of_moved(profile->id);
    } else {
        twins_replace(migration->twins, &copy);
    }
    return batch_add(migration->batch, migration->hasher, NULL, &copy, 1, error) &&
           (!batch_is_full(migration->batch) || batch_send(migration->batch, error));
}

static void copy_mark(const char *run_id, int64_t last_window, void *data)
{
    Migration *migration = data;
    g_autofree char *name = g_strdup_printf(FACT_MOVED_RUN "%" PRIu64, run_hash(run_id));
    facts_add(migration->marks, name, last_window);
}

static void copy_loss(StoredLoss loss, void *data)
{
    Migration *migration = data;
    const char *name = migration->hour->lasting_name;
    batch_add_loss(migration->batch, loss,
                   XXH3_64bits_withSeed(name, strlen(name), migration->losses++));
}

static bool get_fact(Migration *migration, const char *kind, const ExportedHour *file,
                     uint64_t *value, GError **error)
{
    g_autofree char *name = g_strconcat(kind, file->lasting_name, NULL);
    return facts_get(migration->to->connection, name, NULL, value, error);
}

/* The file's shape when its copying began, or 0. A version that could not thin noted only the end.
 */
static bool get_begun(Migration *migration, const ExportedHour *file, uint64_t *shape,
                      GError **error)
{
    if (!get_fact(migration, FACT_BEGUN, file, shape, error))
        return false;
    uint64_t copied = 0;
    if (!*shape && !get_fact(migration, FACT_COPIED, file, &copied, error))
        return false;
    *shape = *shape ?: copied > 0;
    return true;
}

static bool is_hour_of(const ExportedHour *hour, const ExportedHour *file)
{
    return hour == file || (file->is_thinned && !hour->is_thinned && file->start <= hour->start &&
                            hour->start < file->end);
}

/* Notes each thinned file that is new, unless one of its hours has been copied from. This comes
 * before any copying, which would hide the difference. */
static bool clear_thinned_files(Migration *migration, GError **error)
{
    const ExportedHour *all = (const ExportedHour *)migration->hours->data;
    unsigned count = migration->hours->len;
    for (unsigned f = 0; f < count; f++) {
        if (!all[f].is_thinned)
            continue;
        uint64_t begun = 0;
        for (unsigned h = 0; !begun && h < count; h++)
            if (is_hour_of(&all[h], &all[f]) && !get_begun(migration, &all[h], &begun, error))
                return false;
        g_autofree char *name = g_strconcat(FACT_BEGUN, all[f].lasting_name, NULL);
        if (!begun && !facts_put(migration->to->connection, name, 1, error))
            return false;
    }
    return true;
}

/* Notes the hour, or those of a thinned file. A fact keeps its greatest value, so is put once. */
static bool note_begun(Migration *migration, const ExportedHour *file, GError **error)
{
    g_autoptr(GString) rows = g_string_new(NULL);
    for (unsigned i = 0; i < migration->hours->len; i++) {
        const ExportedHour *hour = &g_array_index(migration->hours, ExportedHour, i);
        if (hour->is_thinned || !is_hour_of(hour, file))
            continue;
        uint64_t begun;
        if (!get_begun(migration, hour, &begun, error))
            return false;
        g_autofree char *name = g_strconcat(FACT_BEGUN, hour->lasting_name, NULL);
        if (!begun)
            facts_add(rows, name, hour->shape);
    }
    return connection_insert(migration->to->connection, "facts", rows, error);
}

/* Returns what to say of the hour. */
static char *copy_hour(Migration *migration, ExportedHour *hour, GError **error)
{
    if (hour->corrupt)
        return g_strdup("not copied: its file is corrupt");
    uint64_t copied, begun;
    if (!get_fact(migration, FACT_COPIED, hour, &copied, error) ||
        !get_begun(migration, hour, &begun, error))
        return NULL;
    if (copied && copied == hour->rows)
        return g_strdup("copied earlier");

    /* Thinning makes new rows, which ClickHouse cannot tell from those that they add up. */
    if (hour->is_thinned ? !begun : hour->rows && begun && begun != hour->shape) {
        GString *names = migration->rethinned;
        g_string_append_printf(names, "%s%s.db", names->len ? ", " : "", hour->name);
        migration->skipped++;
        return g_strdup("not copied: thinned since an earlier run");
    }
    if (!note_begun(migration, hour, error))
        return NULL;
    g_autofree char *fact = g_strconcat(FACT_COPIED, hour->lasting_name, NULL);

    g_autoptr(Twins) twins = migration->twins = twins_read(migration->to, hour->start, error);
    if (!twins)
        return NULL;
    g_autoptr(GString) marks = migration->marks = g_string_new(NULL);
    g_autoptr(GHashTable) pushes = migration->pushes = g_hash_table_new(NULL, NULL);
    migration->hour = hour;
    migration->profiles = migration->losses = 0;
    g_autoptr(GError) cause = NULL;
    ExportSink sink = {copy_profile, copy_loss, copy_mark, migration};
    if (!embedded_export(migration->from, hour, sink, &cause) &&
        cause->code != KILN_ERROR_CONFLICT) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return NULL;
    }
    hour->corrupt = cause != NULL;
    if (!batch_send(migration->batch, error) ||
        (!hour->corrupt && !connection_insert(migration->to->connection, "facts", marks, error)) ||
        !facts_put(migration->to->connection, fact, hour->corrupt ? 0 : hour->rows, error))
        return NULL;
    return g_strdup_printf("%" PRIu64 " profile%s%s", migration->profiles,
                           migration->profiles == 1 ? "" : "s",
                           hour->corrupt ? ", and not the rest: its file is corrupt" : "");
}

/* Fails if any hour was corrupt, and names each such file. */
static bool check_complete(const GArray *hours, GError **error)
{
    g_autoptr(GString) files = g_string_new(NULL);
    for (unsigned i = 0; i < hours->len; i++) {
        const ExportedHour *hour = &g_array_index(hours, ExportedHour, i);
        if (hour->corrupt)
            g_string_append_printf(files, "%s%s.corrupt", files->len ? ", " : "", hour->name);
    }
    return !files->len ||
           fail_with(error, KILN_ERROR_INVALID,
                     "skipped what is corrupt: %s. Every other hour is copied; to go without "
                     "these, move them out of the folder",
                     files->str);
}

static bool copy_hours(Migration *migration, GArray *hours, FILE *progress, GError **error)
{
    uint64_t bytes = 0, bytes_done = 0;
    unsigned corrupt = 0;
    for (unsigned i = 0; i < hours->len; i++)
        bytes += g_array_index(hours, ExportedHour, i).bytes;

    if (!clear_thinned_files(migration, error))
        return false;

    /* The newest first, as they are the most likely to be asked for. */
    for (unsigned i = hours->len; i-- > 0;) {
        ExportedHour *hour = &g_array_index(hours, ExportedHour, i);
        g_autofree char *start = time_format(hour->start);
        g_autofree char *outcome = copy_hour(migration, hour, error);
        if (!outcome) {
            g_prefix_error(error,
                           "stopped at %s; run the same command to go on from there: ", start);
            return false;
        }
        bytes_done += hour->bytes;
        corrupt += hour->corrupt;
        fprintf(progress, "%3" PRIu64 "%%  %s  %s\n", 100 * bytes_done / MAX(bytes, 1), start,
                outcome);
        fflush(progress);
    }
    fprintf(progress, "Hours in ClickHouse: %u of %u. Collectors build the roll-ups.\n",
            hours->len - corrupt - migration->skipped, hours->len);
    fflush(progress);
    if (migration->skipped)
        return fail_with(
            error, KILN_ERROR_CONFLICT,
            "skipped what was thinned after an earlier run had copied from it, as that "
            "would count twice: %s. ClickHouse keeps what it was given of those times; "
            "to have all of them, migrate into an empty database",
            migration->rethinned->str);
    return check_complete(hours, error);
}

bool store_migrate(const char *folder, const ClickHouseOptions *to, FILE *progress, GError **error)
{
    g_autofree char *marker = g_build_filename(folder, "format-version", NULL);
    if (!g_file_test(marker, G_FILE_TEST_EXISTS))
        return fail_with(error, KILN_ERROR_NOT_FOUND, "%s holds no store of Kiln's", folder);

    /* With a clock of their own, neither store applies retention. */
    const int64_t now = time_now();
    ClickHouseOptions options = *to;
    options.clock = &now;
    g_autoptr(Store) source = embedded_store_open(&(EmbeddedOptions){folder, .clock = &now}, error);
    g_autoptr(GArray) hours = source ? embedded_hours(source, error) : NULL;
    g_autoptr(Store) target = hours ? clickhouse_store_open(&options, error) : NULL;
    if (!target || !clickhouse_prepare((ClickHouse *)target, error))
        return false;

    g_autoptr(Batch) batch = batch_new(((ClickHouse *)target)->connection, store_limits(target));
    g_autoptr(StackTable) empty = stack_table_new();
    g_autoptr(GString) rethinned = g_string_new(NULL);
    Migration migration = {source,   (ClickHouse *)target, batch, hasher_new(empty), hours,
                           rethinned};
    bool copied = copy_hours(&migration, hours, progress, error);
    hasher_free(migration.hasher);
    return copied;
}
