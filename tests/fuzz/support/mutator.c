/* Changes one field of a protobuf message, without its schema. What is not protobuf, and one input
 * in a few that is, gets libFuzzer's own changes. */
#include "tests/fuzz/support/fuzz.h"

#define ROOM_TO_GROW 64

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);

enum {
    WIRE_VARINT = 0,
    WIRE_BYTES = 2
};

static void put_varint(GByteArray *out, uint64_t value)
{
    do {
        uint8_t byte = (value & 0x7f) | (value > 0x7f ? 0x80 : 0);
        g_byte_array_append(out, &byte, 1);
    } while (value >>= 7);
}

static uint64_t other_number(GRand *random, uint64_t number)
{
    uint64_t power = UINT64_C(1) << g_rand_int_range(random, 0, 64);
    uint64_t near = g_rand_int_range(random, -12, 13);
    const uint64_t choices[] = {number + near, number + near * 1000, near, power,
                                power - 1,     number ^ power};
    return choices[g_rand_int_range(random, 0, G_N_ELEMENTS(choices))];
}

/* 0 if it is no message. */
static int count_fields(GBytes *bytes)
{
    int count = 0;
    ProtoFields fields = proto_fields_start(bytes);
    while (proto_fields_next(&fields))
        count++;
    return fields.damaged ? 0 : count;
}

static void put_changed(GByteArray *out, GRand *random, GBytes *bytes, int depth);

static void put_changed_field(GByteArray *out, GRand *random, const ProtoFields *field, int depth)
{
    /* A neighbour's number reaches the fields that no seed has. */
    bool renumber = g_rand_int_range(random, 0, 16) == 0;
    uint64_t number = renumber ? (uint64_t)g_rand_int_range(random, 1, 21) : field->number;
    put_varint(out, number << 3 | (field->data ? WIRE_BYTES : WIRE_VARINT));
    if (!field->data) {
        put_varint(out, other_number(random, field->value));
        return;
    }
    g_autoptr(GBytes) bytes = field_bytes(field);
    g_autoptr(GByteArray) changed = g_byte_array_new();
    put_changed(changed, random, bytes, depth + 1);
    put_varint(out, changed->len);
    g_byte_array_append(out, changed->data, changed->len);
}

static void put_changed_bytes(GByteArray *out, GRand *random, GBytes *bytes, int depth)
{
    size_t size;
    const uint8_t *data = g_bytes_get_data(bytes, &size);
    /* It may be a packed column, where one byte is one small number. */
    if (depth && size && size < ROOM_TO_GROW && g_rand_int_range(random, 0, 3) == 0) {
        size_t at = g_rand_int_range(random, 0, (int)size);
        g_byte_array_append(out, data, at);
        put_varint(out, other_number(random, data[at]));
        g_byte_array_append(out, data + at + 1, size - at - 1);
        return;
    }
    g_autofree uint8_t *copy = g_malloc0(size + ROOM_TO_GROW);
    if (size)
        memcpy(copy, data, size);
    g_byte_array_append(out, copy, LLVMFuzzerMutate(copy, size, size + ROOM_TO_GROW));
}

static void put_changed(GByteArray *out, GRand *random, GBytes *bytes, int depth)
{
    int count = depth < 8 ? count_fields(bytes) : 0;
    if (!count || g_rand_int_range(random, 0, 24) == 0) {
        put_changed_bytes(out, random, bytes, depth);
        return;
    }
    int chosen = g_rand_int_range(random, 0, count), change = g_rand_int_range(random, 0, 16);
    bool drop = change == 0, repeat = change == 1;
    ProtoFields fields = proto_fields_start(bytes);
    for (const uint8_t *start = fields.at; proto_fields_next(&fields);
         start = fields.at, chosen--) {
        if (chosen || repeat)
            g_byte_array_append(out, start, fields.at - start);
        if (!chosen && !drop)
            put_changed_field(out, random, &fields, depth);
    }
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(GBytes) input = g_bytes_new_static(data, size);
    g_autoptr(GByteArray) out = g_byte_array_new();
    if (count_fields(input))
        put_changed(out, random, input, 0);
    if (!out->len || out->len > max_size)
        return LLVMFuzzerMutate(data, size, max_size);
    memcpy(data, out->data, out->len);
    return out->len;
}

GBytes *field_bytes(const ProtoFields *fields)
{
    return g_bytes_new(fields->data, fields->data ? fields->value : 0);
}
