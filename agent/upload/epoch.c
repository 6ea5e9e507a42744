#include "agent/upload/epoch.h"

#include "agent/upload/packing.h"
#include "lib/profile/table_tail.h"

typedef struct {
    Labels *labels;
    ProfileType type;
    uint32_t number;
} Series;

struct Epoch {
    uint64_t number;
    StackTable *table;
    GPtrArray *series;
    GHashTable *known; /* the set of Series */
    size_t series_bytes;
};

static guint series_hash(const void *key)
{
    const Series *series = key;
    return labels_hash(series->labels) * 31 + g_str_hash(series->type.name);
}

static gboolean series_equal(const void *first, const void *second)
{
    const Series *a = first, *b = second;
    return g_str_equal(a->type.name, b->type.name) && g_str_equal(a->type.unit, b->type.unit) &&
           labels_equal(a->labels, b->labels);
}

static void series_free(void *data)
{
    Series *series = data;
    labels_free(series->labels);
    g_free(series);
}

Epoch *epoch_new(uint64_t number)
{
    Epoch *epoch = g_new0(Epoch, 1);
    epoch->number = number;
    epoch->table = stack_table_new();
    epoch->series = g_ptr_array_new_with_free_func(series_free);
    epoch->known = g_hash_table_new(series_hash, series_equal);
    return epoch;
}

void epoch_free(Epoch *epoch)
{
    stack_table_unref(epoch->table);
    g_hash_table_unref(epoch->known);
    g_ptr_array_unref(epoch->series);
    g_free(epoch);
}

StackTable *epoch_table(Epoch *epoch)
{
    return epoch->table;
}

EpochSize epoch_size(const Epoch *epoch)
{
    return (EpochSize){stack_table_size(epoch->table), epoch->series->len};
}

size_t epoch_bytes(const Epoch *epoch)
{
    return stack_table_bytes(epoch->table) + epoch->series_bytes;
}

uint32_t epoch_add_series(Epoch *epoch, const Profile *profile)
{
    Series *series = g_hash_table_lookup(epoch->known, &(Series){profile->labels, profile->type});
    if (series)
        return series->number;

    series = g_new(Series, 1);
    *series = (Series){
        .labels = labels_copy(profile->labels),
        .type = {g_intern_string(profile->type.name), g_intern_string(profile->type.unit),
                 profile->type.kind},
        .number = epoch->series->len,
    };
    g_ptr_array_add(epoch->series, series);
    g_hash_table_add(epoch->known, series);
    for (unsigned i = 0; i < series->labels->count; i++) {
        const Label *label = &series->labels->items[i];
        epoch->series_bytes += sizeof(Label) + strlen(label->name) + strlen(label->value);
    }
    return series->number;
}

static void pack_series(const Series *series, GByteArray *out)
{
    Kiln__Type type = KILN__TYPE__INIT;
    type.name = (char *)series->type.name;
    type.unit = (char *)series->type.unit;
    type.snapshot = series->type.kind == TYPE_SNAPSHOT;

    g_autofree Kiln__Label **labels = labels_to_proto(series->labels);
    Kiln__Series message = KILN__SERIES__INIT;
    message.n_labels = series->labels->count;
    message.labels = labels;
    message.type = &type;

    Kiln__Batch batch = KILN__BATCH__INIT;
    batch.n_new_series = 1;
    batch.new_series = (Kiln__Series *[]){&message};
    pack_message(&batch.base, out);
}

void epoch_pack_growth(const Epoch *epoch, EpochSize from, EpochSize to, GByteArray *out)
{
    g_autoptr(GBytes) tail = table_tail_encode(epoch->table, from.table, to.table);
    Kiln__Batch batch = KILN__BATCH__INIT;
    batch.epoch = epoch->number;
    batch.table_tail.data = (uint8_t *)g_bytes_get_data(tail, &batch.table_tail.len);
    pack_message(&batch.base, out);

    for (uint32_t i = from.series; i < to.series; i++)
        pack_series(epoch->series->pdata[i], out);
}
