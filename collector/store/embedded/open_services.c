#include "collector/store/embedded/open_services.h"

#include <xxhash.h>

#include "collector/store/embedded/partition.h"

#define BYTES_PER_SERVICE 8192 /* with an empty table */
#define BYTES_PER_SERIES 32

/* Reading such a table back would cost more than freeing it gains. */
#define SLIGHT_BYTES ((size_t)1 << 20)
/* Below this, a service is closed rather than started afresh. */
#define TINY_TABLE_BYTES ((size_t)64 << 10)

typedef struct {
    OpenServices *owner;
    char *name;
    int64_t id;
    GHashTable *series;   /* a key's hash to its id */
    GHashTable *families; /* see family_name; to the id of the family's first series */
    GrowingTable *table;
    size_t bytes;   /* in memory, when last counted */
    int64_t gained; /* in the file, in this transaction */
    int64_t used_at;
} Service;

struct OpenServices {
    Database *db;
    bool limits_labels;
    GHashTable *all;     /* by namespace and name */
    GHashTable *touched; /* those of this transaction */
    size_t bytes;
    int64_t now;
    TailCodec *codec;
    GString *name;
};

static void free_service(void *data)
{
    Service *service = data;
    service->owner->bytes -= service->bytes;
    growing_table_free(service->table);
    g_hash_table_unref(service->series);
    g_hash_table_unref(service->families);
    g_free(service->name);
    g_free(service);
}

OpenServices *open_services_new(Database *db, bool limits_labels)
{
    OpenServices *services = g_new(OpenServices, 1);
    *services = (OpenServices){db,
                               limits_labels,
                               g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_service),
                               g_hash_table_new(NULL, NULL),
                               .codec = tail_codec_new(),
                               .name = g_string_new(NULL)};
    return services;
}

void open_services_free(OpenServices *services)
{
    g_hash_table_unref(services->all);
    g_hash_table_unref(services->touched);
    tail_codec_free(services->codec);
    g_string_free(services->name, TRUE);
    g_free(services);
}

void open_services_set_time(OpenServices *services, int64_t now)
{
    services->now = now;
}

static void count_bytes(Service *service)
{
    size_t bytes = BYTES_PER_SERVICE + growing_table_bytes(service->table) +
                   (size_t)g_hash_table_size(service->series) * BYTES_PER_SERIES;
    service->owner->bytes += bytes - service->bytes;
    service->bytes = bytes;
}

/* A service's series of one type and source are a family: queries mostly want all or none. */
static char *family_name(const Series *series)
{
    return g_strjoin("\xff", series->type.name, series->type.unit,
                     series->type.kind == TYPE_SUM ? "sum" : "snapshot",
                     labels_get(series->labels, "source"), NULL);
}

/* Pods come and go all hour, and their keys are long. */
static void *hash_of(const char *key)
{
    return GSIZE_TO_POINTER(XXH3_64bits(key, strlen(key)));
}

static void load_series(Database *db, Service *service)
{
    sqlite3_stmt *rows = partition_query_series(db, service->id);
    while (database_next(db, rows)) {
        void *id = GSIZE_TO_POINTER(sqlite3_column_int64(rows, 0));
        const char *key = database_text(rows, 2);
        g_hash_table_insert(service->series, hash_of(key), id);

        bool first = sqlite3_column_int64(rows, 1) == sqlite3_column_int64(rows, 0);
        g_autoptr(Series) series = first ? series_from_key(key) : NULL;
        if (series)
            g_hash_table_insert(service->families, family_name(series), id);
    }
}

static Service *open_service(OpenServices *services, const char *namespace, const char *name)
{
    Database *db = services->db;
    Service *service = g_new(Service, 1);
    *service = (Service){services, g_strdup(services->name->str),
                         partition_find_service(db, namespace, name), g_hash_table_new(NULL, NULL),
                         g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    if (!service->id) {
        service->id = database_run(db, "INSERT INTO services VALUES (NULL, ?, ?, 0, 0, 0)",
                                   VALUES(TEXT(namespace), TEXT(name)));
        service->gained = BYTES_PER_ROW + 2 * (int64_t)strlen(name);
    }
    load_series(db, service);
    service->table = growing_table_open(db, services->codec, service->id, services->limits_labels);
    count_bytes(service);
    g_hash_table_insert(services->all, service->name, service);
    return service;
}

static Service *service_of(OpenServices *services, const Series *series)
{
    const char *namespace = labels_get(series->labels, "namespace");
    const char *name = labels_get(series->labels, "service");
    g_string_append(g_string_append_c(g_string_assign(services->name, namespace), '\xff'), name);
    Service *service = g_hash_table_lookup(services->all, services->name->str)
                           ?: open_service(services, namespace, name);
    g_hash_table_add(services->touched, service);
    service->used_at = services->now;
    return service;
}

static int64_t series_id(Database *db, Service *service, const Series *series)
{
    int64_t id = GPOINTER_TO_SIZE(g_hash_table_lookup(service->series, hash_of(series->key)));
    if (id)
        return id;

    id = database_number(db, "SELECT max(id) FROM series", NULL) + 1;
    g_autofree char *name = family_name(series);
    int64_t family = GPOINTER_TO_SIZE(g_hash_table_lookup(service->families, name));
    if (!family && series->type.kind == TYPE_SUM) {
        family = id;
        g_hash_table_insert(service->families, g_steal_pointer(&name), GSIZE_TO_POINTER(id));
    }
    database_run(db, "INSERT INTO series VALUES (?, ?, ?, ?)",
                 VALUES(NUMBER(id), NUMBER(service->id), NUMBER(family),
                        BYTES(series->key, strlen(series->key))));
    service->gained += BYTES_PER_ROW + (int64_t)strlen(series->key);
    g_hash_table_insert(service->series, hash_of(series->key), GSIZE_TO_POINTER(id));
    return id;
}

bool open_services_has_room(OpenServices *services, const Series *series, size_t max_bytes,
                            GError **error)
{
    return growing_table_whole_bytes(service_of(services, series)->table) < max_bytes ||
           fail_with(error, KILN_ERROR_LIMIT,
                     "service \"%s\" is past the limit of %zu MiB of distinct stacks in an hour",
                     labels_get(series->labels, "service"), max_bytes >> 20);
}

void translated_clear(Translated *row)
{
    g_clear_pointer(&row->samples, g_array_unref);
}

size_t open_services_translate(OpenServices *services, const Series *series, ForeignSamples foreign,
                               unsigned count, Translated *row)
{
    Service *service = service_of(services, series);
    if (!row->samples)
        *row = (Translated){service->id, series_id(services->db, service, series),
                            g_array_sized_new(FALSE, FALSE, sizeof(Sample), foreign.samples->len)};
    growing_table_translate(service->table, foreign, count, services->now, row->samples);
    count_bytes(service);
    return growing_table_new_bytes(service->table);
}

void open_services_store(OpenServices *services,
                         void (*gained)(void *data, int64_t service, int64_t bytes), void *data)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, services->touched);
    for (void *key; g_hash_table_iter_next(&iterator, &key, NULL);) {
        Service *service = key;
        int64_t bytes = service->gained + growing_table_store(service->table);
        if (bytes)
            gained(data, service->id, bytes);
        service->gained = 0;
    }
    g_hash_table_remove_all(services->touched);
}

unsigned open_services_touched(const OpenServices *services)
{
    return g_hash_table_size(services->touched);
}

size_t open_services_bytes(const OpenServices *services)
{
    return services->bytes;
}

static int compare_bytes(const void *a, const void *b)
{
    size_t left = ((const Service *)a)->bytes, right = ((const Service *)b)->bytes;
    return (left < right) - (left > right);
}

/* One that is closed would be read back by its next write, and fill the share again. */
void open_services_shrink(OpenServices *services, size_t bytes)
{
    size_t wanted = services->bytes - MIN(services->bytes, bytes);
    g_autoptr(GList) largest = g_list_sort(g_hash_table_get_values(services->all), compare_bytes);
    for (const GList *item = largest; item && services->bytes > wanted; item = item->next) {
        Service *service = item->data;
        if (growing_table_bytes(service->table) < TINY_TABLE_BYTES) {
            g_hash_table_remove(services->all, service->name);
        } else {
            growing_table_start_afresh(service->table);
            count_bytes(service);
        }
    }
}

void open_services_forget_idle(OpenServices *services, int64_t services_before, int64_t maps_before)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, services->all);
    for (void *value; g_hash_table_iter_next(&iterator, NULL, &value);) {
        Service *service = value;
        growing_table_forget_maps(service->table, maps_before);
        count_bytes(service);
        if (service->used_at < services_before)
            g_hash_table_iter_remove(&iterator);
    }
}

static gboolean is_large_and_pushed(void *name, void *value, void *unused)
{
    const Service *service = value;
    return service->bytes > SLIGHT_BYTES && !growing_table_forget_maps(service->table, INT64_MIN);
}

void open_services_forget_pushed(OpenServices *services)
{
    g_hash_table_foreach_remove(services->all, is_large_and_pushed, NULL);
}
