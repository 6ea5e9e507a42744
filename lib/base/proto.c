#include "lib/base/proto.h"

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
