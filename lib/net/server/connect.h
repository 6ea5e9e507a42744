/* Unary calls of the Connect protocol: one message in a POST, as protobuf or as JSON. */
#pragma once

#include "lib/base/proto.h"
#include "lib/net/server/http_request.h"

/* Undoes a Content-Encoding, which may be NULL, up to `limit` bytes. */
GBytes *content_decode(GBytes *body, const char *encoding, size_t limit, GError **error);

/* The message in a body of at most `limit` bytes once decoded; free it with proto_auto. */
void *connect_unpack(const ProtobufCMessageDescriptor *type, const char *content_type,
                     const char *encoding, GBytes *body, size_t limit, GError **error);

/* Answers in the request's own encoding. `message` is the JSON form of a `type`. */
void connect_respond(HttpRequest *request, const ProtobufCMessageDescriptor *type,
                     const json_t *message);
void connect_respond_empty(HttpRequest *request);

/* Answers with {"code", "message"}, in Connect's codes. */
void connect_respond_error(HttpRequest *request, const GError *error);

/* An int64 as protobuf's JSON form has it: a string. */
json_t *connect_int64(int64_t value);
