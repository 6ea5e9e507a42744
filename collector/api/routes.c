#include "collector/api/routes.h"

#include "collector/api/handlers.h"
#include "collector/grafana/querier.h"
#include "collector/query/catalog.h"
#include "collector/query/ranking.h"
#include "collector/query/settled.h"
#include "collector/query/timeline.h"
#include "lib/formats/profile_file.h"
#include "lib/push/push.h"

#define SIGN_IN(step) .handler = (step), .max_body_bytes = 128 << 10
#define INGEST .handler = handle_ingest, .max_body_bytes = MAX_PUSH_BYTES, .lane = LANE_WRITE
#define QUERIER(method)                                                                            \
    .handler = handle_querier, .max_body_bytes = MAX_QUERIER_REQUEST_BYTES, .connect = true,       \
    .data = &(method)

/* docs/openapi.yaml describes those under /api/, and a test holds it to this table. */
const Route ROUTES[] = {
    {"GET", "/api/v1/query", PERMISSION_READ, .handler = handle_query},
    {"GET", "/api/v1/diff", PERMISSION_READ, .handler = handle_diff},
    {"GET", "/api/v1/timeline", PERMISSION_READ, .answer = timeline_answer},
    {"GET", "/api/v1/history", PERMISSION_READ, .answer = timeline_history},
    {"GET", "/api/v1/ranking", PERMISSION_READ, .answer = ranking_answer},
    {"GET", "/api/v1/labels", PERMISSION_READ, .answer = catalog_labels},
    {"GET", "/api/v1/types", PERMISSION_READ, .answer = catalog_types},
    {"GET", "/api/v1/settled", PERMISSION_READ, .answer = settled_answer},
    {"GET", "/api/v1/profiles", PERMISSION_READ, .answer = catalog_profiles},
    {"POST", "/api/v1/profiles", PERMISSION_WRITE, .handler = handle_upload,
     .max_body_bytes = MAX_PROFILE_BYTES, .lane = LANE_BULK},
    {"GET", "/api/v1/status", PERMISSION_READ, .handler = handle_status},
    {"GET", "/api/v1/caller", PERMISSION_KNOWN, .handler = handle_caller},
    {"GET", "/api/v1/backup", PERMISSION_ADMIN, .handler = handle_backup},
    {"GET", "/api/v1/agent", PERMISSION_AGENT, .socket = &AGENT_SOCKET},
    {"GET", "/api/v1/peer", PERMISSION_PEER, .socket = &PEER_SOCKET},
    /* A browser cannot send a token with the handshake, so each subscription is checked. */
    {"GET", "/api/v1/live", PERMISSION_NONE, .socket = &LIVE_SOCKET},

    {"GET", "/auth/ways", PERMISSION_NONE, .handler = handle_sign_in_ways},
    {"POST", "/auth/start", PERMISSION_NONE, SIGN_IN(handle_sign_in_start)},
    {"POST", "/auth/finish", PERMISSION_NONE, SIGN_IN(handle_sign_in_finish)},
    {"POST", "/auth/renew", PERMISSION_NONE, SIGN_IN(handle_sign_in_renew)},
    {"POST", "/auth/end", PERMISSION_NONE, SIGN_IN(handle_sign_out)},

    /* Pyroscope's interfaces: docs/reference/sdks.md. */
    {"POST", "/ingest", PERMISSION_WRITE, INGEST},
    {"POST", "/pyroscope/ingest", PERMISSION_WRITE, INGEST},
    {"POST", "/push.v1.PusherService/Push", PERMISSION_WRITE, .handler = handle_push,
     .max_body_bytes = MAX_PUSH_BYTES, .lane = LANE_WRITE, .connect = true},
    {"POST", "/querier.v1.QuerierService/ProfileTypes", PERMISSION_READ,
     QUERIER(QUERIER_PROFILE_TYPES)},
    {"POST", "/querier.v1.QuerierService/LabelNames", PERMISSION_READ,
     QUERIER(QUERIER_LABEL_NAMES)},
    {"POST", "/querier.v1.QuerierService/LabelValues", PERMISSION_READ,
     QUERIER(QUERIER_LABEL_VALUES)},
    {"POST", "/querier.v1.QuerierService/SelectMergeStacktraces", PERMISSION_READ,
     QUERIER(QUERIER_MERGE_STACKTRACES)},
    {"POST", "/querier.v1.QuerierService/SelectMergeSpanProfile", PERMISSION_READ,
     QUERIER(QUERIER_MERGE_SPAN_PROFILE)},
    {"POST", "/querier.v1.QuerierService/SelectSeries", PERMISSION_READ,
     QUERIER(QUERIER_SELECT_SERIES)},
    {0},
};
