#include "lib/formats/proto_fields.h"

struct ProtoArena {
    size_t used;
    GPtrArray *overflow; /* what did not fit the block */
    _Alignas(16) uint8_t block[1 << 16];
};

ProtoFields proto_fields_start(GBytes *message)
{
    size_t size;
    const uint8_t *data = g_bytes_get_data(message, &size);
    return (ProtoFields){data, size ? data + size : data};
}

static bool read_varint(ProtoFields *fields, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; shift < 64 && fields->at < fields->end; shift += 7) {
        *value |= (uint64_t)(*fields->at & 0x7f) << shift;
        if (*fields->at++ < 0x80)
            return true;
    }
    return false;
}

static bool skip(ProtoFields *fields, uint64_t count)
{
    if (count > (uint64_t)(fields->end - fields->at))
        return false;
    fields->at += count;
    return true;
}

static bool read_field(ProtoFields *fields)
{
    uint64_t tag;
    if (!read_varint(fields, &tag) || tag < 8 || tag > UINT32_MAX)
        return false;
    fields->number = tag >> 3;
    fields->value = 0;
    fields->data = NULL;

    switch (tag & 7) {
    case PROTOBUF_C_WIRE_TYPE_VARINT:
        return read_varint(fields, &fields->value);
    case PROTOBUF_C_WIRE_TYPE_64BIT:
        return skip(fields, 8);
    case PROTOBUF_C_WIRE_TYPE_32BIT:
        return skip(fields, 4);
    case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED:
        if (!read_varint(fields, &fields->value))
            return false;
        fields->data = fields->at;
        return skip(fields, fields->value);
    default:
        return false;
    }
}

bool proto_fields_next(ProtoFields *fields)
{
    if (fields->at == fields->end || fields->damaged)
        return false;
    fields->damaged = !read_field(fields);
    return !fields->damaged;
}

ProtoArena *proto_arena_new(void)
{
    ProtoArena *arena = g_new(ProtoArena, 1);
    arena->overflow = g_ptr_array_new_with_free_func(g_free);
    return arena;
}

void proto_arena_free(ProtoArena *arena)
{
    g_ptr_array_unref(arena->overflow);
    g_free(arena);
}

static void *arena_allocate(void *data, size_t size)
{
    ProtoArena *arena = data;
    size = (size + 15) & ~(size_t)15;
    if (size <= sizeof arena->block - arena->used) {
        arena->used += size;
        return arena->block + arena->used - size;
    }
    void *memory = g_malloc(size);
    g_ptr_array_add(arena->overflow, memory);
    return memory;
}

static void arena_keep(void *data, void *memory)
{
}

void *proto_fields_unpack(const ProtoFields *fields, const ProtobufCMessageDescriptor *type,
                          ProtoArena *arena)
{
    if (!fields->data || fields->value > MAX_UNPACKED_FIELD_BYTES)
        return NULL;
    arena->used = 0;
    g_ptr_array_set_size(arena->overflow, 0);
    ProtobufCAllocator allocator = {arena_allocate, arena_keep, arena};
    return protobuf_c_message_unpack(type, &allocator, fields->value, fields->data);
}
