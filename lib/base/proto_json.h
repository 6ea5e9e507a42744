/* Protobuf's JSON form, for messages of strings, bytes, int64, doubles, enums and messages. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "lib/base/json.h"

/* The wire form of a JSON object. A field goes by its own name or its camelCase one, and unknown
 * members are ignored. An error names the member. */
GBytes *proto_from_json(const ProtobufCMessageDescriptor *type, const json_t *object,
                        GError **error);
