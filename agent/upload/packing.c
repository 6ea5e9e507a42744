#include "agent/upload/packing.h"

void pack_message(const ProtobufCMessage *message, GByteArray *out)
{
    size_t start = out->len;
    size_t size = protobuf_c_message_get_packed_size(message);
    if (size == 0)
        return;
    g_byte_array_set_size(out, start + size);
    protobuf_c_message_pack(message, out->data + start);
}

static int64_t greatest_common_divisor(int64_t a, int64_t b)
{
    return b == 0 ? a : greatest_common_divisor(b, a % b);
}

void pack_samples(uint32_t series, const Profile *profile, GByteArray *out)
{
    const Sample *samples = profile_samples(profile);
    size_t count = profile->samples->len;
    int64_t scale = 0;
    bool labelled = false;
    for (size_t i = 0; i < count; i++) {
        scale = greatest_common_divisor(samples[i].value, scale);
        labelled |= samples[i].labels != NO_LABELS;
    }
    if (scale <= 0)
        return;

    g_autofree uint32_t *stacks = g_new(uint32_t, count);
    g_autofree uint32_t *label_sets = g_new(uint32_t, count);
    g_autofree uint64_t *counts = g_new(uint64_t, count);
    for (size_t i = 0; i < count; i++) {
        stacks[i] = samples[i].stack;
        label_sets[i] = samples[i].labels;
        counts[i] = samples[i].value / scale;
    }

    Kiln__SeriesSamples message = KILN__SERIES_SAMPLES__INIT;
    message.series = series;
    message.scale = scale;
    message.n_stacks = message.n_counts = count;
    message.n_label_sets = labelled ? count : 0;
    message.stacks = stacks;
    message.counts = counts;
    message.label_sets = label_sets;

    Kiln__Batch batch = KILN__BATCH__INIT;
    batch.n_samples = 1;
    batch.samples = (Kiln__SeriesSamples *[]){&message};
    pack_message(&batch.base, out);
}

GBytes *pack_batch_message(const GByteArray *batch)
{
    /* protobuf-c cannot nest a message that is already packed: write its tag and length here. */
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(&kiln__agent_message__descriptor, "batch");
    GByteArray *out = g_byte_array_sized_new(batch->len + 6);
    guint8 byte = field->id << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
    g_byte_array_append(out, &byte, 1);
    guint rest = batch->len;
    do {
        byte = (rest & 0x7f) | (rest > 0x7f ? 0x80 : 0);
        g_byte_array_append(out, &byte, 1);
    } while (rest >>= 7);
    return g_byte_array_free_to_bytes(g_byte_array_append(out, batch->data, batch->len));
}
