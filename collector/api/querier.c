/* What Grafana asks. */
#include "collector/grafana/querier.h"
#include "collector/api/handlers.h"
#include "lib/net/server/connect.h"

bool handle_querier(ApiCall *call, GError **error)
{
    const QuerierMethod *method = call->route->data;
    proto_auto void *question =
        connect_unpack(method->request, http_request_header(call->request, "Content-Type"),
                       http_request_header(call->request, "Content-Encoding"),
                       http_request_body(call->request), MAX_QUERIER_REQUEST_BYTES, error);
    g_autoptr(json_t) answer = question ? method->answer(&call->context, question, error) : NULL;
    if (answer)
        connect_respond(call->request, method->response, answer);
    return answer;
}
