#include "lib/net/server/http_intake.h"

static enum MHD_Result add_param(void *data, enum MHD_ValueKind kind, const char *name,
                                 size_t name_length, const char *value, size_t length)
{
    HttpRequest *request = data;
    if (!g_utf8_validate_len(name, name_length, NULL) ||
        (value && !g_utf8_validate_len(value, length, NULL))) {
        http_refuse(request, KILN_ERROR_USAGE, "the query string must be UTF-8, with no %%00");
        return MHD_NO;
    }
    if (!name_length)
        return MHD_YES;
    if (!json_object_get(request->params, name))
        json_object_set_new(request->params, name, json_array());
    json_array_append_new(json_object_get(request->params, name), json_string(value ? value : ""));
    return MHD_YES;
}

HttpRequest *http_request_new(HttpLoad *load, struct MHD_Connection *connection, const char *method,
                              const char *path)
{
    HttpRequest *request = g_atomic_rc_box_new(HttpRequest);
    *request = (HttpRequest){
        .load = load,
        .connection = connection,
        .socket =
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
        .method = method,
        .path = path,
        .params = json_object(),
        .received = g_byte_array_new(),
        .headers = g_ptr_array_new_with_free_func(g_free),
    };
    request->has_body =
        http_request_declared_bytes(request) || http_request_header(request, "Transfer-Encoding");
    MHD_get_connection_values_n(connection, MHD_GET_ARGUMENT_KIND, add_param, request);
    return request;
}

void http_request_drop_body(HttpRequest *request)
{
    g_clear_pointer(&request->received, g_byte_array_unref);
    g_clear_pointer(&request->body, g_bytes_unref);
    if (request->load->memory)
        request->load->memory->release_body(request->held_bytes);
    request->held_bytes = 0;
    if (request->ticket)
        ticket_drop_body(request->ticket);
}

static void request_clear(void *data)
{
    HttpRequest *request = data;
    http_request_drop_body(request);
    if (request->free_data)
        request->free_data(request->data);
    g_free(request->caller);
    json_decref(request->params);
    g_ptr_array_unref(request->headers);
    g_bytes_unref(request->answer);
    g_clear_pointer(&request->pipe, http_pipe_free);
    g_clear_pointer(&request->ticket, ticket_free);
}

HttpRequest *http_request_ref(HttpRequest *request)
{
    return g_atomic_rc_box_acquire(request);
}

void http_request_unref(HttpRequest *request)
{
    g_atomic_rc_box_release_full(request, request_clear);
}

void http_request_assign(HttpRequest *request, const char *caller, Lane lane)
{
    request->caller = g_strdup(caller);
    request->ticket = ticket_new(request->load->scheduler, caller ?: "", lane, request);
}

static void refuse_large_body(HttpRequest *request)
{
    g_autofree char *limit = g_format_size_full(request->max_body_bytes, G_FORMAT_SIZE_IEC_UNITS);
    http_refuse(request, KILN_ERROR_LIMIT, "the body is past this route's limit of %s", limit);
}

void http_request_continue(HttpRequest *request, size_t max_body_bytes, HttpHandler handler,
                           void *data, GDestroyNotify free_data)
{
    if (!request->ticket)
        http_request_assign(request, NULL, LANE_READ);
    request->max_body_bytes = max_body_bytes;
    request->handler = handler;
    request->data = data;
    request->free_data = free_data;
    if (http_request_declared_bytes(request) > max_body_bytes)
        refuse_large_body(request);
}

void http_request_take(HttpRequest *request, const char *bytes, size_t length)
{
    const HttpMemory *memory = request->load->memory;
    g_autoptr(GError) error = NULL;
    size_t held;
    if (request->held_bytes + length > request->max_body_bytes) {
        refuse_large_body(request);
        http_request_drop_body(request);
    } else if (!ticket_hold_body(request->ticket, length, &held, &error) ||
               (memory && !memory->hold_body(length, held, &error))) {
        http_respond_error(request, error);
        http_request_drop_body(request);
    } else {
        request->held_bytes += length;
        g_byte_array_append(request->received, (const guint8 *)bytes, length);
    }
}
