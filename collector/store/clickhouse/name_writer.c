#include "collector/store/clickhouse/name_writer.h"

#include <xxhash.h>

#include "collector/store/clickhouse/schema.h"
#include "collector/store/engine.h"
#include "lib/profile/intern.h"

struct NameWriter {
    GString *rows;
    InternArray written;          /* of keys */
    GHashTable *label_set_counts; /* by the key of a service's hour */
    uint64_t seed;
    GString *spelled, *frames;
};

NameWriter *name_writer_new(GString *rows)
{
    NameWriter *writer = g_new(NameWriter, 1);
    *writer = (NameWriter){rows,           INTERN_ARRAY_OF(uint64_t), g_hash_table_new(NULL, NULL),
                           g_random_int(), g_string_new(NULL),        g_string_new(NULL)};
    return writer;
}

void name_writer_free(NameWriter *writer)
{
    intern_clear(&writer->written);
    g_hash_table_unref(writer->label_set_counts);
    g_string_free(writer->spelled, TRUE);
    g_string_free(writer->frames, TRUE);
    g_free(writer);
}

void name_writer_forget(NameWriter *writer)
{
    intern_clear(&writer->written);
    writer->written = INTERN_ARRAY_OF(uint64_t);
    g_hash_table_remove_all(writer->label_set_counts);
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
    if (writer->written.count >= MAX_REMEMBERED_NAMES)
        name_writer_forget(writer);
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

uint64_t name_writer_label_set(NameWriter *writer, Shelf shelf, Hasher *hasher, LabelSetId set)
{
    uint64_t hash = hasher_label_set(hasher, set);
    uint64_t key = key_of(writer, shelf, NAME_LABEL_SET, hash);
    if (set == NO_LABELS || intern_find(&writer->written, &key) != INTERN_MISSING)
        return hash;

    void *hour = GSIZE_TO_POINTER(key_of(writer, shelf, NAME_LABEL_SET, 0));
    size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(writer->label_set_counts, hour));
    if (count >= MAX_LABEL_SETS)
        return hasher_label_set(hasher, NO_LABELS);
    g_hash_table_insert(writer->label_set_counts, hour, GSIZE_TO_POINTER(count + 1));
    is_new(writer, shelf, NAME_LABEL_SET, hash);
    label_set_spell(hasher_table(hasher), set, writer->spelled);
    put_name(writer, shelf, NAME_LABEL_SET, hash, writer->spelled);
    return hash;
}
