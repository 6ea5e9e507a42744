#include "lib/formats/native.h"

#include "lib/base/error.h"
#include "lib/base/proto.h"
#include "lib/base/reserve.h"
#include "lib/profile/table_tail.h"
#include "proto/profile.pb-c.h"

#define MAGIC "KILN"
#define MAGIC_BYTES 4

bool native_recognize(GBytes *bytes)
{
    /* The tag of the labels or the type follows, which tells it from a folded stack "KILN;...". */
    size_t size;
    const char *data = g_bytes_get_data(bytes, &size);
    return size > MAGIC_BYTES && memcmp(data, MAGIC, MAGIC_BYTES) == 0 &&
           (data[MAGIC_BYTES] == 0x0a || data[MAGIC_BYTES] == 0x12);
}

typedef struct {
    ProtobufCBuffer base;
    Sink *sink;
} SinkBuffer;

static void append_to_sink(ProtobufCBuffer *buffer, size_t length, const uint8_t *bytes)
{
    sink_write(((SinkBuffer *)buffer)->sink, bytes, length);
}

void native_write(Sink *sink, const Profile *profile)
{
    size_t sample_bytes = profile->samples->len * sizeof(Sample);
    if (!memory_reserve(stack_table_copy_bytes(profile->table) + sample_bytes, NULL))
        return;
    g_autoptr(Profile) own = profile_new(profile->type, NULL);
    profile_merge(own, profile);
    /* The tail's columns, and then its bytes. */
    if (!memory_reserve(stack_table_copy_bytes(own->table) * 3 / 2 + sample_bytes, NULL))
        return;
    g_autoptr(GBytes) table =
        table_tail_encode(own->table, EMPTY_TABLE_SIZE, stack_table_size(own->table));

    size_t count = own->samples->len;
    g_autofree uint32_t *stacks = g_new(uint32_t, count);
    g_autofree uint32_t *label_sets = g_new(uint32_t, count);
    g_autofree int64_t *values = g_new(int64_t, count);
    for (size_t i = 0; i < count; i++) {
        stacks[i] = profile_samples(own)[i].stack;
        label_sets[i] = profile_samples(own)[i].labels;
        values[i] = profile_samples(own)[i].value;
    }

    Kiln__Type type = KILN__TYPE__INIT;
    type.name = (char *)profile->type.name;
    type.unit = (char *)profile->type.unit;
    type.snapshot = profile->type.kind == TYPE_SNAPSHOT;
    g_autofree Kiln__Label **labels = labels_to_proto(profile->labels);
    Kiln__ProfileMessage message = {
        .base = PROTOBUF_C_MESSAGE_INIT(&kiln__profile_message__descriptor),
        .n_labels = profile->labels->count,
        .labels = labels,
        .type = &type,
        .from = profile->from,
        .to = profile->to,
        .pod_time = profile->pod_time,
        .covered = profile->covered,
        .n_warnings = profile->warnings->len,
        .warnings = (char **)profile->warnings->pdata,
        .table = {g_bytes_get_size(table), (uint8_t *)g_bytes_get_data(table, NULL)},
        .n_stacks = count,
        .stacks = stacks,
        .n_label_sets = count,
        .label_sets = label_sets,
        .n_values = count,
        .values = values,
    };

    sink_write(sink, MAGIC, MAGIC_BYTES);
    SinkBuffer buffer = {{append_to_sink}, sink};
    kiln__profile_message__pack_to_buffer(&message, &buffer.base);
}

GBytes *native_encode(const Profile *profile)
{
    Sink sink = sink_new(NULL, NULL);
    native_write(&sink, profile);
    return sink_steal_bytes(&sink);
}

static bool add_samples(Profile *profile, const Kiln__ProfileMessage *message)
{
    TableSize size = stack_table_size(profile->table);
    if (message->n_stacks != message->n_values || message->n_label_sets != message->n_values)
        return false;
    for (size_t i = 0; i < message->n_values; i++) {
        if (message->stacks[i] >= size.stacks || message->label_sets[i] >= size.label_sets)
            return false;
        profile_add(profile, message->stacks[i], message->label_sets[i], message->values[i]);
    }
    profile_fit(profile);
    return true;
}

Profile *native_decode(GBytes *bytes, GError **error)
{
    size_t size;
    const uint8_t *data = g_bytes_get_data(bytes, &size);
    proto_auto Kiln__ProfileMessage *message =
        native_recognize(bytes)
            ? proto_unpack_reserving(&kiln__profile_message__descriptor, data + MAGIC_BYTES,
                                     size - MAGIC_BYTES, INT64_MAX, NULL)
            : NULL;
    if (!memory_reserve(message ? message->n_values * sizeof(Sample) : 0, error))
        return NULL;
    if (!message || !message->type) {
        fail_with(error, KILN_ERROR_INVALID, "this is not a whole Kiln profile");
        return NULL;
    }

    TypeKind kind = message->type->snapshot ? TYPE_SNAPSHOT : TYPE_SUM;
    g_autoptr(Profile) profile =
        profile_new((ProfileType){message->type->name, message->type->unit, kind}, NULL);
    g_autoptr(Labels) labels = labels_from_proto(message->labels, message->n_labels, error);
    if (!labels || !table_tail_reserve(message->table.data, message->table.len, error) ||
        !table_tail_append(profile->table, message->table.data, message->table.len, error))
        return NULL;
    if (!add_samples(profile, message)) {
        fail_with(error, KILN_ERROR_INVALID, "a sample refers to a missing stack");
        return NULL;
    }

    labels_merge(profile->labels, labels);
    profile->from = MAX(message->from, 0);
    profile->to = MAX(message->to, profile->from);
    profile->pod_time = MAX(message->pod_time, 0);
    profile->covered = MAX(message->covered, 0);
    for (size_t i = 0; i < MIN(message->n_warnings, 1000); i++)
        profile_warn(profile, "%s", message->warnings[i]);
    return g_steal_pointer(&profile);
}
