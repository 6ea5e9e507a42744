/* What Pyroscope's SDKs push, as Kiln's profiles. docs/reference/sdks.md gives the mapping.
 *
 * Each profile has valid labels with `service` and source="push", one of Kiln's type names, and a
 * time. The array frees its profiles, and may be empty. Profiles may be on different tables. */
#pragma once

#include "lib/net/server/http_request.h"
#include "lib/profile/profile.h"

#define PUSH_INGEST_PATH "/ingest"
#define PUSH_RPC_PATH "/push.v1.PusherService/Push"

/* Of a body, and of everything in it together once decompressed. */
#define MAX_PUSH_BYTES ((size_t)32 << 20)
#define MAX_PUSH_PROFILES 1024

/* The `service` of a push that names none. */
#define UNKNOWN_SERVICE "unknown_service"

/* All borrowed. */
typedef struct {
    const json_t *params; /* the query string: an array of strings for each name */
    const char *content_type, *content_encoding; /* may be NULL */
    GBytes *body;
    int64_t now;
} Push;

/* For a request whose body has been read. */
Push push_from_request(const HttpRequest *request);

/* POST /ingest. Success is answered with 200 and no body. */
GPtrArray *push_decode_ingest(const Push *push, GError **error);

/* POST /push.v1.PusherService/Push. Answer with connect_respond_empty, or with
 * connect_respond_error, from lib/net/server/connect.h. */
GPtrArray *push_decode_rpc(const Push *push, GError **error);
