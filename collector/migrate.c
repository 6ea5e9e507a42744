#include "collector/migrate.h"

#include <math.h>
#include <xxhash.h>

#include "collector/store/clickhouse/batch.h"
#include "collector/store/clickhouse/state.h"
#include "collector/store/clickhouse/twins.h"
#include "collector/store/embedded/embedded.h"
#include "collector/store/embedded/export.h"

typedef struct {
    Store *from;
    ClickHouse *to;
    Batch *batch;
    Hasher *hasher; /* of the present service's table */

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
    for (unsigned i = 0; series->type.kind == TYPE_SNAPSHOT && i < samples->len; i++) {
        int64_t *value = &g_array_index(samples, Sample, i).value;
        *value = llroundl((long double)*value / (long double)profile->thinned);
    }
    copy.series = series;
    copy.samples = samples;
    copy.to = profile->end;
    copy.uploaded_at = migration->hour->start;
    return batch_add(migration->batch, migration->hasher, &copy, 1, error) &&
           (!batch_is_full(migration->batch) ||
            batch_send(migration->batch, migration->to->connection, error));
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
    return batch_add(migration->batch, migration->hasher, &copy, 1, error) &&
           (!batch_is_full(migration->batch) ||
            batch_send(migration->batch, migration->to->connection, error));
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

/* Returns what to say of the hour. */
static char *copy_hour(Migration *migration, ExportedHour *hour, GError **error)
{
    if (hour->corrupt)
        return g_strdup("not copied: its file is corrupt");
    g_autofree char *fact = g_strconcat("migrated ", hour->lasting_name, NULL);
    uint64_t copied;
    if (!facts_get(migration->to->connection, fact, NULL, &copied, error))
        return NULL;
    if (copied && copied >= hour->rows)
        return g_strdup("copied earlier");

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
    if (!batch_send(migration->batch, migration->to->connection, error) ||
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
            hours->len - corrupt, hours->len);
    fflush(progress);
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

    g_autoptr(Batch) batch = batch_new();
    g_autoptr(StackTable) empty = stack_table_new();
    Migration migration = {source, (ClickHouse *)target, batch, hasher_new(empty)};
    bool copied = copy_hours(&migration, hours, progress, error);
    hasher_free(migration.hasher);
    return copied;
}
