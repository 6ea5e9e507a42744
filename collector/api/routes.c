#include "collector/api/handlers.h"
#include "collector/query/catalog.h"
#include "collector/query/ranking.h"
#include "collector/query/timeline.h"
#include "lib/formats/profile_file.h"

/* docs/openapi.yaml describes those under /api/, and a test holds it to this table. */
const Route ROUTES[] = {
    {"GET", "/api/v1/query", PERMISSION_READ, .handler = handle_query},
    {"GET", "/api/v1/diff", PERMISSION_READ, .handler = handle_diff},
    {"GET", "/api/v1/timeline", PERMISSION_READ, .answer = timeline_answer},
    {"GET", "/api/v1/history", PERMISSION_READ, .answer = timeline_history},
    {"GET", "/api/v1/ranking", PERMISSION_READ, .answer = ranking_answer},
    {"GET", "/api/v1/labels", PERMISSION_READ, .answer = catalog_labels},
    {"GET", "/api/v1/types", PERMISSION_READ, .answer = catalog_types},
    {"GET", "/api/v1/profiles", PERMISSION_READ, .answer = catalog_profiles},
    {"POST", "/api/v1/profiles", PERMISSION_WRITE, .handler = handle_upload,
     .max_body_bytes = MAX_PROFILE_BYTES},
    {"GET", "/api/v1/status", PERMISSION_READ, .handler = handle_status},
    {"GET", "/api/v1/agent", PERMISSION_AGENT, .socket = &AGENT_SOCKET},
    /* A browser cannot send a token with the handshake, so each subscription is checked. */
    {"GET", "/api/v1/live", PERMISSION_NONE, .socket = &LIVE_SOCKET},
    {0},
};
