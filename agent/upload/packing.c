#include "agent/upload/packing.h"

#include "lib/base/proto.h"
#include "lib/formats/proto_fields.h"
#include "lib/profile/id_steps.h"

#define MIN_COMPRESSED_BYTES 1024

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
        stacks[i] = step_code(samples[i].stack, i ? samples[i - 1].stack : 0);
        label_sets[i] = samples[i].labels;
        counts[i] = samples[i].value / scale;
    }

    Kiln__SeriesSamples message = KILN__SERIES_SAMPLES__INIT;
    message.series = series;
    message.scale = scale;
    message.n_stacks = message.n_counts = count;
    message.n_label_sets = labelled ? count : 0;
    message.stacks = stacks;
    message.relative = true;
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

/* Moves into the message that is in the named field, or to the end if there is none. */
static ProtoFields enter(ProtoFields fields, const ProtobufCMessageDescriptor *type,
                         const char *name)
{
    uint32_t number = protobuf_c_message_descriptor_get_field_by_name(type, name)->id;
    while (proto_fields_next(&fields))
        if (fields.number == number)
            return (ProtoFields){fields.data, fields.data + fields.value};
    return fields;
}

GBytes *pack_compressed(History *history, GBytes *message)
{
    if (g_bytes_get_size(message) < MIN_COMPRESSED_BYTES)
        return g_bytes_ref(message);

    const ProtoFields whole = proto_fields_start(message);
    ProtoFields columns = enter(enter(whole, &kiln__agent_message__descriptor, "batch"),
                                &kiln__batch__descriptor, "table_tail");
    g_autoptr(GArray) breaks = g_array_new(false, false, sizeof(size_t));
    while (proto_fields_next(&columns))
        g_array_append_vals(breaks, &(size_t){columns.at - whole.at}, 1);

    g_autoptr(GBytes) frame = history_compress(history, message, breaks);
    Kiln__AgentMessage outer = KILN__AGENT_MESSAGE__INIT;
    outer.message_case = KILN__AGENT_MESSAGE__MESSAGE_COMPRESSED;
    outer.compressed.data = (uint8_t *)g_bytes_get_data(frame, &outer.compressed.len);
    return proto_pack(&outer);
}
