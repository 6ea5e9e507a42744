#include "collector/signin/provider.h"

#include "collector/access/memo.h"
#include "lib/base/file.h"
#include "lib/base/token.h"
#include "lib/net/http_client.h"

#define TIMEOUT_MS 15000
#define MAX_ANSWER_BYTES (1 << 20)
#define CLIENT_METHODS "token_endpoint_auth_methods_supported"

/* Anybody can start a sign-in, so this is also how often they can make the collector ask. */
static const MemoLimits DESCRIPTION_LIMITS = {.answer_lifetime = NS_PER_MINUTE,
                                              .error_lifetime = NS_PER_SECOND,
                                              .max_bytes = 2 * MAX_ANSWER_BYTES};

struct Provider {
    const OidcOptions *options;
    HttpClient *http;
    Memo *description;
};

Provider *provider_new(const OidcOptions *options, GError **error)
{
    g_autofree char *secret = NULL;
    g_autoptr(GBytes) authorities = NULL;
    if ((options->client_secret_file &&
         !(secret = token_read_file(options->client_secret_file, error))) ||
        (options->ca_file &&
         !(authorities = file_read_limited(options->ca_file, MAX_ANSWER_BYTES, error))))
        return NULL;
    Provider *provider = g_new(Provider, 1);
    *provider = (Provider){options, http_client_new(), memo_new(DESCRIPTION_LIMITS)};
    return provider;
}

void provider_free(Provider *provider)
{
    memo_free(provider->description);
    http_client_free(provider->http);
    g_free(provider);
}

static void explain_refusal(const char *url, unsigned status, const json_t *answer, bool of_grant,
                            GError **error)
{
    const char *code = json_string_at(answer, "error");
    const char *cause = json_string_at(answer, "error_description") ?: code;
    if (!code || !of_grant || http_status_error_code(status) == KILN_ERROR_UNAVAILABLE)
        fail_with(error, KILN_ERROR_UNAVAILABLE, "the sign-in provider answered %u%s at %s", status,
                  answer ? "" : ", with no JSON,", url);
    else if (g_str_equal(code, "invalid_client"))
        fail_with(error, KILN_ERROR_FAILED,
                  "the provider refuses Kiln's client id or client secret: %s", cause);
    else
        fail_with(error, KILN_ERROR_UNAUTHENTICATED, "the provider refused: %s; sign in again",
                  cause);
}

/* The JSON object that it answers with, which is empty for an empty body. */
static json_t *exchange(const Provider *provider, HttpClientRequest request, GError **error)
{
    request.tls.ca_file = provider->options->ca_file;
    request.timeout_ms = TIMEOUT_MS;
    request.max_bytes = MAX_ANSWER_BYTES;
    g_autoptr(GError) cause = NULL;
    g_autoptr(HttpResponse) response = http_client_send(provider->http, &request, &cause);
    if (!response) {
        fail_with(error, KILN_ERROR_UNAVAILABLE,
                  "the collector cannot reach the sign-in provider: %s", cause->message);
        return NULL;
    }
    g_autoptr(json_t) answer =
        response->size ? json_loadb(response->body, response->size, 0, NULL) : json_object();
    if (http_response_ok(response) && json_is_object(answer))
        return g_steal_pointer(&answer);
    explain_refusal(request.url, response->status, answer, request.body, error);
    return NULL;
}

static bool check_description(const json_t *description, const char *issuer, GError **error)
{
    static const char *const NEEDED[] = {"authorization_endpoint", "token_endpoint", "jwks_uri"};
    const char *own_name = json_string_at(description, "issuer") ?: "";
    if (!g_str_equal(own_name, issuer))
        return fail_with(error, KILN_ERROR_FAILED,
                         "the provider calls itself \"%s\", not \"%s\"; the issuer must be the "
                         "same to the letter",
                         own_name, issuer);
    for (size_t i = 0; i < G_N_ELEMENTS(NEEDED); i++)
        if (!oidc_url_is_safe(json_string_at(description, NEEDED[i]) ?: ""))
            return fail_with(error, KILN_ERROR_FAILED, "the provider's %s is no https URL",
                             NEEDED[i]);
    return true;
}

static char *discover(const void *data, GError **error)
{
    const Provider *provider = data;
    const char *issuer = provider->options->issuer;
    g_autofree char *url = g_strconcat(issuer, g_str_has_suffix(issuer, "/") ? "" : "/",
                                       ".well-known/openid-configuration", NULL);
    g_autoptr(json_t) description = exchange(provider, (HttpClientRequest){.url = url}, error);
    if (!description || !check_description(description, issuer, error))
        return NULL;
    if (!oidc_url_is_safe(json_string_at(description, "revocation_endpoint") ?: ""))
        json_object_del(description, "revocation_endpoint");
    return json_to_text(description);
}

json_t *provider_description(Provider *provider, GError **error)
{
    g_autofree char *text = memo_get(provider->description, "", discover, provider, error);
    return text ? json_loads(text, 0, NULL) : NULL;
}

bool provider_offers(const json_t *description, const char *list, const char *value)
{
    const json_t *values = json_at(description, list);
    for (size_t i = 0; i < json_array_size(values); i++)
        if (g_strcmp0(json_string_value(json_array_get(values, i)), value) == 0)
            return true;
    return false;
}

json_t *provider_keys(Provider *provider, GError **error)
{
    g_autoptr(json_t) description = provider_description(provider, error);
    HttpClientRequest request = {.url = json_string_at(description, "jwks_uri")};
    g_autoptr(json_t) set = description ? exchange(provider, request, error) : NULL;
    return set ? json_incref(json_at(set, "keys")) ?: json_array() : NULL;
}

/* RFC 6749 has both parts escaped as in a form. */
static char *basic_header(const char *id, const char *secret)
{
    g_autoptr(GString) pair = g_string_new(NULL);
    g_string_append_uri_escaped(pair, id, NULL, false);
    g_string_append_c(pair, ':');
    g_string_append_uri_escaped(pair, secret, NULL, false);
    g_autofree char *encoded = g_base64_encode((const guchar *)pair->str, pair->len);
    return g_strconcat("Authorization: Basic ", encoded, NULL);
}

static json_t *post(const Provider *provider, const json_t *description, const char *url,
                    const char *const *form, GError **error)
{
    const OidcOptions *options = provider->options;
    g_autofree char *secret = NULL;
    if (options->client_secret_file &&
        !(secret = token_read_file(options->client_secret_file, NULL))) {
        fail_with(error, KILN_ERROR_FAILED, "the collector cannot read its client secret from %s",
                  options->client_secret_file);
        return NULL;
    }
    bool in_header =
        secret && (provider_offers(description, CLIENT_METHODS, "client_secret_basic") ||
                   !provider_offers(description, CLIENT_METHODS, "client_secret_post"));
    g_autofree char *authorization = in_header ? basic_header(options->client_id, secret) : NULL;

    g_autoptr(GString) query = g_string_new(NULL);
    for (; *form; form += 2)
        url_append_query(query, form[0], form[1]);
    url_append_query(query, "client_id", in_header ? NULL : options->client_id);
    url_append_query(query, "client_secret", in_header ? NULL : secret);
    const char *headers[] = {"Content-Type: application/x-www-form-urlencoded",
                             "Accept: application/json", authorization, NULL};
    HttpClientRequest request = {
        .url = url, .headers = headers, .body = query->str + 1, .body_size = query->len - 1};
    return exchange(provider, request, error);
}

json_t *provider_grant(Provider *provider, const char *const *form, GError **error)
{
    g_autoptr(json_t) description = provider_description(provider, error);
    const char *url = json_string_at(description, "token_endpoint");
    return description ? post(provider, description, url, form, error) : NULL;
}

void provider_revoke(Provider *provider, const char *refresh_token)
{
    const char *form[] = {"token", refresh_token, "token_type_hint", "refresh_token", NULL};
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) description = provider_description(provider, &error);
    const char *url = json_string_at(description, "revocation_endpoint");
    if (url)
        json_decref(post(provider, description, url, form, &error));
    if (error)
        g_warning("a session has ended, but its refresh token is not revoked: %s", error->message);
}
