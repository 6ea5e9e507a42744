/* protobuf-c, with GLib's types. */
#pragma once

#include <glib.h>
#include <protobuf-c/protobuf-c.h>

/* `message` is any generated message. */
GBytes *proto_pack(const void *message);

/* Frees an unpacked message by scope: `proto_auto Kiln__Batch *batch = kiln__batch__unpack(...)`.
 */
#define proto_auto __attribute__((cleanup(proto_clear)))
void proto_clear(void *message_pointer);

/* Unpacks a stranger's message. A few bytes can ask for a large struct, so it gives up with
 * KILN_ERROR_LIMIT once the result would take more than `max_bytes` of memory. */
void *proto_unpack_limited(const ProtobufCMessageDescriptor *descriptor, const void *bytes,
                           size_t length, size_t max_bytes, GError **error);

/* The same, but it also fails if memory_reserve does. Not for where a failure means damage. */
void *proto_unpack_reserving(const ProtobufCMessageDescriptor *descriptor, const void *bytes,
                             size_t length, size_t max_bytes, GError **error);
