#include "lib/base/proto.h"

#include "lib/base/error.h"
#include "lib/base/reserve.h"

GBytes *proto_pack(const void *message)
{
    size_t size = protobuf_c_message_get_packed_size(message);
    uint8_t *bytes = g_malloc(size + 1); /* an empty message still needs an address */
    protobuf_c_message_pack(message, bytes);
    return g_bytes_new_take(bytes, size);
}

void proto_clear(void *message_pointer)
{
    protobuf_c_message_free_unpacked(*(ProtobufCMessage **)message_pointer, NULL);
}

/* What malloc itself spends on a block, about. */
#define BLOCK_OVERHEAD 16

static void *allocate_within(void *data, size_t size)
{
    int64_t *left = data;
    *left -= (int64_t)size + BLOCK_OVERHEAD;
    return *left < 0 ? NULL : malloc(size);
}

static void *allocate_reserving(void *data, size_t size)
{
    return memory_reserve(size, NULL) ? allocate_within(data, size) : NULL;
}

static void release(void *data, void *block)
{
    free(block);
}

static void *unpack(const ProtobufCMessageDescriptor *descriptor, const void *bytes, size_t length,
                    size_t max_bytes, bool reserving, GError **error)
{
    int64_t left = (int64_t)max_bytes;
    ProtobufCAllocator allocator = {reserving ? allocate_reserving : allocate_within, release,
                                    &left};
    void *message = protobuf_c_message_unpack(descriptor, &allocator, length, bytes);
    if (!message && reserving && !memory_reserve(0, error))
        return NULL;
    if (!message && left < 0)
        fail_with(error, KILN_ERROR_LIMIT, "a %s is past the limit of %zu MiB once unpacked",
                  descriptor->short_name, max_bytes >> 20);
    else if (!message)
        fail_with(error, KILN_ERROR_INVALID, "the bytes are not a valid %s",
                  descriptor->short_name);
    return message;
}

void *proto_unpack_limited(const ProtobufCMessageDescriptor *descriptor, const void *bytes,
                           size_t length, size_t max_bytes, GError **error)
{
    return unpack(descriptor, bytes, length, max_bytes, false, error);
}

void *proto_unpack_reserving(const ProtobufCMessageDescriptor *descriptor, const void *bytes,
                             size_t length, size_t max_bytes, GError **error)
{
    return unpack(descriptor, bytes, length, max_bytes, true, error);
}
