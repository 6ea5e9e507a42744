#include "collector/store/clickhouse/name_writer.h"

#include <xxhash.h>

#include "collector/memory/budget.h"
#include "collector/store/clickhouse/schema.h"
#include "collector/store/label_limit.h"
#include "lib/profile/intern.h"

/* With its place in the index, in each of the store's two inserters. */
#define BYTES_PER_NAME 64

/* A service's sets of sample labels in one hour. */
typedef struct {
    uint32_t count;
    int64_t used_at;
    Hasher *latest; /* on a table of the sets past MAX_LABEL_SETS - JUDGED_SETS, or NULL */
    LabelLimit limit;
} HourOfSets;

struct NameWriter {
    GString *rows;
    InternArray written; /* of keys */
    GHashTable *hours;   /* of HourOfSets, by the key of a service's hour */
    int64_t swept_at;
    uint64_t seed;
    GString *spelled, *frames;
};

static void free_hour(void *data)
{
    HourOfSets *hour = data;
    g_clear_pointer(&hour->latest, hasher_free);
    label_limit_clear(&hour->limit);
    g_free(hour);
}

NameWriter *name_writer_new(GString *rows)
{
    NameWriter *writer = g_new(NameWriter, 1);
    *writer = (NameWriter){rows,
                           INTERN_ARRAY_OF(uint64_t),
                           g_hash_table_new_full(NULL, NULL, NULL, free_hour),
                           0,
                           g_random_int(),
                           g_string_new(NULL),
                           g_string_new(NULL)};
    return writer;
}

void name_writer_free(NameWriter *writer)
{
    intern_clear(&writer->written);
    g_hash_table_unref(writer->hours);
    g_string_free(writer->spelled, TRUE);
    g_string_free(writer->frames, TRUE);
    g_free(writer);
}

static void forget_written(NameWriter *writer)
{
    intern_clear(&writer->written);
    writer->written = INTERN_ARRAY_OF(uint64_t);
}

void name_writer_forget(NameWriter *writer)
{
    forget_written(writer);
    g_hash_table_remove_all(writer->hours);
}

/* Queries list label sets by the hour, and services and series by the day. */
static uint32_t hour_for(Shelf shelf, NameKind kind)
{
    return kind == NAME_LABEL_SET ? shelf.hour : shelf.hour - shelf.hour % 24;
}

static uint64_t key_of(const NameWriter *writer, Shelf shelf, NameKind kind, uint64_t hash)
{
    uint64_t fields[] = {shelf.service, hash, (uint64_t)shelf.day << 32 | hour_for(shelf, kind),
                         kind << 1 | shelf.upload};
    return XXH3_64bits_withSeed(fields, sizeof fields, writer->seed);
}

static bool is_new(NameWriter *writer, Shelf shelf, NameKind kind, uint64_t hash)
{
    if (writer->written.count >= memory_share(SHARE_WRITER_TABLES) / BYTES_PER_NAME)
        forget_written(writer);
    uint32_t count = writer->written.count;
    return intern_add(&writer->written, &(uint64_t){key_of(writer, shelf, kind, hash)}) == count;
}

static void put_name(NameWriter *writer, Shelf shelf, NameKind kind, uint64_t hash,
                     const GString *data)
{
    GString *out = writer->rows;
    PUT(out, uint8_t, shelf.upload);
    PUT(out, uint32_t, shelf.day);
    PUT(out, uint8_t, kind);
    PUT(out, uint64_t, shelf.service);
    PUT(out, uint64_t, hash);
    PUT(out, uint32_t, hour_for(shelf, kind));
    put_bytes(out, data->str, data->len);
}

uint64_t name_writer_series(NameWriter *writer, Shelf shelf, const Series *series)
{
    uint64_t hash = series_hash(series);
    if (is_new(writer, shelf, NAME_SERIES, hash))
        put_name(writer, shelf, NAME_SERIES, hash, g_string_assign(writer->spelled, series->key));
    if (is_new(writer, shelf, NAME_SERVICE, shelf.service)) {
        service_spell(series, writer->spelled);
        put_name(writer, shelf, NAME_SERVICE, shelf.service, writer->spelled);
    }
    return hash;
}

uint64_t name_writer_stack(NameWriter *writer, Shelf shelf, Hasher *hasher, StackId stack)
{
    uint64_t hash = hasher_stack(hasher, stack);
    if (stack == STACK_ROOT || !is_new(writer, shelf, NAME_STACK, hash))
        return hash;

    const StackNode *nodes = stack_table_stacks(hasher_table(hasher));
    g_string_truncate(writer->frames, 0);
    for (; stack != STACK_ROOT; stack = nodes[stack].caller) {
        uint64_t frame = hasher_frame(hasher, nodes[stack].frame);
        PUT(writer->frames, uint64_t, frame);
        if (is_new(writer, shelf, NAME_FRAME, frame)) {
            frame_spell(hasher_table(hasher), nodes[stack].frame, writer->spelled);
            put_name(writer, shelf, NAME_FRAME, frame, writer->spelled);
        }
    }
    put_name(writer, shelf, NAME_STACK, hash, writer->frames);
    return hash;
}

static gboolean is_idle(void *key, void *hour, void *now)
{
    return ((HourOfSets *)hour)->used_at < *(int64_t *)now - NS_PER_HOUR;
}

static HourOfSets *hour_of_sets(NameWriter *writer, Shelf shelf)
{
    int64_t now = time_monotonic();
    if (now - writer->swept_at > NS_PER_MINUTE) {
        g_hash_table_foreach_remove(writer->hours, is_idle, &now);
        writer->swept_at = now;
    }
    void *key = GSIZE_TO_POINTER(key_of(writer, shelf, NAME_LABEL_SET, 0));
    HourOfSets *hour = g_hash_table_lookup(writer->hours, key);
    if (!hour)
        g_hash_table_insert(writer->hours, key, hour = g_new0(HourOfSets, 1));
    hour->used_at = now;
    return hour;
}

uint64_t name_writer_label_set(NameWriter *writer, Shelf shelf, Hasher *hasher, LabelSetId set)
{
    uint64_t hash = hasher_label_set(hasher, set);
    uint64_t key = key_of(writer, shelf, NAME_LABEL_SET, hash);
    if (set == NO_LABELS || intern_find(&writer->written, &key) != INTERN_MISSING)
        return hash;

    HourOfSets *hour = hour_of_sets(writer, shelf);
    if (hour->count >= MAX_LABEL_SETS - JUDGED_SETS) {
        g_autoptr(StackTable) table = hour->latest ? NULL : stack_table_new();
        hour->latest = hour->latest ?: hasher_new(table);
        set = label_limit_copy(&hour->limit, hour->count, hasher_table(hasher), set,
                               hasher_table(hour->latest));
        hasher = hour->latest;
        hash = hasher_label_set(hasher, set);
    }
    if (set != NO_LABELS && is_new(writer, shelf, NAME_LABEL_SET, hash)) {
        hour->count++;
        label_set_spell(hasher_table(hasher), set, writer->spelled);
        put_name(writer, shelf, NAME_LABEL_SET, hash, writer->spelled);
    }
    return hash;
}
