#include "collector/store/clickhouse/connection.h"

#include "collector/store/engine.h"
#include "lib/base/file.h"
#include "lib/base/reserve.h"
#include "lib/base/text.h"
#include "lib/net/http_client.h"

#define DEFAULT_TIMEOUT_MS 120000
#define INSERT_TIMEOUT_MS 30000
#define GREETING_TIMEOUT_MS 5000
#define MAX_PASSWORD_BYTES 4096
#define MAX_MESSAGE_CHARACTERS 400
#define BYTES_BETWEEN_CHECKS ((size_t)4 << 20)
#define FIRST_CURRENT_VERSION 24
#define NOT_CLICKHOUSE "%s does not answer as ClickHouse's HTTP interface does"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* A read may look at rows that it then skips: these are cheaper, and come in whole granules. */
#define SKIPPED_ROW_COST 10
#define MIN_ROWS_TO_READ 1000000

/* What the store's promises rest on, whatever the user's profile says. With wait_end_of_query, an
 * error cannot come after part of an answer. Rows hold arrays, so blocks have few of them. */
#define SETTINGS                                                                                   \
    "?wait_end_of_query=1&buffer_size=16777216&max_block_size=512"                                 \
    "&insert_distributed_sync=1&insert_deduplicate=0&skip_unavailable_shards=0"                    \
    "&read_overflow_mode=throw&timeout_overflow_mode=throw&result_overflow_mode=throw"             \
    "&group_by_overflow_mode=throw&distinct_overflow_mode=throw&sort_overflow_mode=throw"          \
    "&set_overflow_mode=throw"                                                                     \
    "&fallback_to_stale_replicas_for_distributed_queries=0"                                        \
    "&max_replica_delay_for_distributed_queries=" G_STRINGIFY(MAX_REPLICA_DELAY_SECONDS)

/* ClickHouse's error codes. */
enum {
    BAD_ARGUMENTS = 36,
    NO_ELEMENTS_IN_CONFIG = 139,
    TOO_MANY_ROWS = 158,
    TIMEOUT_EXCEEDED = 159,
    READONLY = 164,
    BAD_GET = 170,
    UNKNOWN_USER = 192,
    WRONG_PASSWORD = 193,
    REQUIRED_PASSWORD = 194,
    MEMORY_LIMIT_EXCEEDED = 241,
    ACCESS_DENIED = 497,
    AUTHENTICATION_FAILED = 516,
    CLUSTER_DOESNT_EXIST = 701,
};

struct Connection {
    const ClickHouseOptions *options;
    HttpClient *client;
    int is_current;
};

static char *read_password(const char *path, GError **error)
{
    g_autoptr(GBytes) bytes = file_read_limited(path, MAX_PASSWORD_BYTES, error);
    if (!bytes)
        return NULL;
    size_t size = g_bytes_get_size(bytes);
    g_autofree char *text = g_strndup(size ? g_bytes_get_data(bytes, NULL) : "", size);
    const char *start = text + (g_str_has_prefix(text, BYTE_ORDER_MARK) ? 3 : 0);
    size_t length = strcspn(start, "\r\n");
    if (strlen(text) == size && !start[length + strspn(start + length, "\r\n")])
        return g_strndup(start, length);
    fail_with(error, KILN_ERROR_FAILED, "%s must hold the password alone, as one line of UTF-8",
              path);
    return NULL;
}

static char *authorization(const ClickHouseOptions *options, GError **error)
{
    g_autofree char *password =
        options->password_file ? read_password(options->password_file, error) : g_strdup("");
    if (!password)
        return NULL;
    g_autofree char *both = g_strconcat(options->user, ":", password, NULL);
    g_autofree char *encoded = g_base64_encode((const guchar *)both, strlen(both));
    return g_strconcat("Authorization: Basic ", encoded, NULL);
}

static bool check_option(const char *text, const char *pattern, const char *problem, GError **error)
{
    return !text || g_regex_match_simple(pattern, text, G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0) ||
           fail_with(error, KILN_ERROR_USAGE, "%s", problem);
}

Connection *connection_new(const ClickHouseOptions *options, GError **error)
{
    if (!check_option(options->url, "^https?://[^/@?#\\s]+(/[^?#\\s]*)?$",
                      "--clickhouse: expected a URL such as http://clickhouse:8123; the user, the "
                      "password and the database have flags of their own",
                      error) ||
        !check_option(options->database, "^[A-Za-z_]\\w*$",
                      "--clickhouse-database: expected letters, digits and \"_\"", error) ||
        !check_option(options->cluster, "^[\\w-]+$",
                      "--clickhouse-cluster: expected letters, digits, \"-\" and \"_\"", error) ||
        !check_option(options->storage_policy, "^[\\w-]+$",
                      "--clickhouse-storage-policy: expected letters, digits, \"-\" and \"_\"",
                      error) ||
        !check_option(options->user, "^[^:\\r\\n]+$",
                      "--clickhouse-user: expected a name with no \":\" and no line break", error))
        return NULL;
    g_autofree char *header = authorization(options, error);
    if (!header)
        return NULL;

    Connection *connection = g_new(Connection, 1);
    *connection = (Connection){options, http_client_new()};
    return connection;
}

void connection_free(Connection *connection)
{
    http_client_free(connection->client);
    g_free(connection);
}

bool connection_is_current(const Connection *connection)
{
    return g_atomic_int_get(&connection->is_current);
}

static char *url_for(const Connection *connection, const Statement *statement)
{
    const ClickHouseOptions *options = connection->options;
    GString *url = g_string_new(options->url);
    g_string_append(url, SETTINGS);
    g_string_append(url, statement->settings ?: "");
    url_append_query(url, "database", statement->before_database ? NULL : options->database);
    url_append_query(url, "query", statement->rows ? statement->sql : NULL);
    url_append_query(url, "default_format", statement->columns ? "RowBinary" : NULL);

    /* Shards get the query as the server writes it out, which is longer. */
    size_t length = strlen(statement->sql);
    if (length > 10000)
        g_string_append_printf(url, "&max_query_size=%zu", 8 * length);
    if (statement->query)
        g_string_append_printf(
            url, "&max_execution_time=%u&max_rows_to_read=%" G_GUINT64_FORMAT,
            statement->timeout_ms / 1000,
            MAX(statement->query->max_cost / SKIPPED_ROW_COST, MIN_ROWS_TO_READ));
    if (connection_is_current(connection))
        g_string_append(url,
                        statement->columns
                            ? "&use_query_cache=0&cancel_http_readonly_queries_on_client_close=1"
                              "&readonly=2"
                            : "&async_insert=0");

    /* On ClickHouse Cloud, the server that answers then first learns of all inserts. It changes
     * nothing on a single server. For a cluster's replicas, see replicas.h. */
    if (connection_is_current(connection) && !options->cluster)
        g_string_append(url, "&select_sequential_consistency=1");
    if (!connection_is_current(connection) && options->cluster)
        g_string_append(url, "&load_balancing=in_order");
    return g_string_free(url, FALSE);
}

static KilnErrorCode error_code_of(uint64_t code, const Statement *statement)
{
    switch (code) {
    case BAD_ARGUMENTS:
    case NO_ELEMENTS_IN_CONFIG:
    case READONLY:
    case BAD_GET:
    case UNKNOWN_USER:
    case WRONG_PASSWORD:
    case REQUIRED_PASSWORD:
    case ACCESS_DENIED:
    case AUTHENTICATION_FAILED:
    case CLUSTER_DOESNT_EXIST:
        return KILN_ERROR_FAILED;
    case TIMEOUT_EXCEEDED:
    case MEMORY_LIMIT_EXCEEDED:
        return statement->query ? KILN_ERROR_LIMIT : KILN_ERROR_UNAVAILABLE;
    default:
        return KILN_ERROR_UNAVAILABLE;
    }
}

/* Such as ClickHouse's native port, or another service. A proxy's 5xx, 408 or 429 may pass. */
static bool is_wrong_address(const HttpResponse *response)
{
    return response->status < 500 && response->status != 408 && response->status != 429;
}

static bool check_status(const Connection *connection, const HttpResponse *response,
                         const Statement *statement, GError **error)
{
    if (http_response_ok(response))
        return true;
    const char *label = strstr(response->body, "Code: ");
    uint64_t code = label ? g_ascii_strtoull(label + strlen("Code: "), NULL, 10) : 0;
    if (code == TOO_MANY_ROWS && statement->query)
        return store_refuse_cost(statement->query, error);

    g_autofree char *valid = g_utf8_make_valid(response->body, -1);
    g_autofree char *start =
        g_utf8_substring(valid, 0, MIN(g_utf8_strlen(valid, -1), MAX_MESSAGE_CHARACTERS));
    g_autofree char *message = text_printable(g_strstrip(g_strdelimit(start, "\r\n", ' ')));
    if (!code && is_wrong_address(response))
        return fail_with(error, KILN_ERROR_FAILED, NOT_CLICKHOUSE ": %u %s",
                         connection->options->url, response->status, message);
    return fail_with(error, error_code_of(code, statement), "ClickHouse answered %u: %s",
                     response->status, message);
}

typedef struct {
    GString *bytes;
    StoreLimits limits;
    bool is_for_query; /* which may be refused for its memory */
} Answer;

static bool take_piece(const char *bytes, size_t size, void *data, GError **error)
{
    Answer *answer = data;
    size_t before = answer->bytes->len;
    if (!store_check_tables(&answer->limits, before + size, error))
        return false;
    g_string_append_len(answer->bytes, bytes, (gssize)size);
    return !answer->is_for_query ||
           before / BYTES_BETWEEN_CHECKS == answer->bytes->len / BYTES_BETWEEN_CHECKS ||
           memory_reserve(BYTES_BETWEEN_CHECKS, error);
}

static GString *send_statement(Connection *connection, Statement *statement, GError **error)
{
    statement->timeout_ms = statement->timeout_ms ?: DEFAULT_TIMEOUT_MS;
    g_autofree char *header = authorization(connection->options, error);
    if (!header)
        return NULL;
    g_autofree char *url = url_for(connection, statement);
    g_autoptr(GString) body = g_string_new(NULL);
    HttpClientRequest request = {
        .url = url,
        .headers = (const char *[]){header, "Expect:", NULL},
        .body = statement->rows ? statement->rows->str : statement->sql,
        .body_size = statement->rows ? statement->rows->len : strlen(statement->sql),
        .tls.ca_file = connection->options->ca_file,
        .idle_timeout_ms = statement->timeout_ms,
        .on_data = take_piece,
        .data = &(Answer){body, statement->limits ? *statement->limits : STORE_DEFAULT_LIMITS,
                          statement->query != NULL},
        .cancel = statement->cancel,
        .abandoned = statement->query ? statement->query->abandoned : NULL,
        .abandoned_data = statement->query ? statement->query->abandoned_data : NULL,
    };
    int64_t start = g_get_monotonic_time();
    GError *cause = NULL;
    g_autoptr(HttpResponse) response = http_client_send(connection->client, &request, &cause);
    if (!response) {
        g_propagate_prefixed_error(error, cause, "%s",
                                   cause->code == KILN_ERROR_USAGE   ? "--clickhouse: "
                                   : cause->code == KILN_ERROR_LIMIT ? ""
                                                                     : "ClickHouse at ");
        return NULL;
    }
    g_debug("ClickHouse took %.1f ms to answer %zu bytes to %.200s",
            (double)(g_get_monotonic_time() - start) / 1000, body->len, statement->sql);
    return check_status(connection, response, statement, error) ? g_steal_pointer(&body) : NULL;
}

Rows *connection_select(Connection *connection, Statement statement, GError **error)
{
    GString *body = send_statement(connection, &statement, error);
    if (!body)
        return NULL;
    size_t size = body->len;
    Rows *rows = rows_new(g_string_free(body, FALSE), size, statement.columns);
    if (!rows)
        fail_with(error, KILN_ERROR_FAILED, NOT_CLICKHOUSE, connection->options->url);
    return rows;
}

bool connection_run(Connection *connection, Statement statement, GError **error)
{
    g_autoptr(GString) body = send_statement(connection, &statement, error);
    return body;
}

bool connection_insert(Connection *connection, const char *table, const GString *rows,
                       GError **error)
{
    g_autofree char *sql = g_strdup_printf("INSERT INTO %s FORMAT RowBinary", table);
    return !rows->len ||
           connection_run(connection,
                          (Statement){sql, .rows = rows, .timeout_ms = INSERT_TIMEOUT_MS}, error);
}

bool connection_greet(Connection *connection, const Cancel *cancel, GError **error)
{
    Statement statement = {"SELECT version()", "s", .before_database = true,
                           .timeout_ms = GREETING_TIMEOUT_MS, .cancel = cancel};
    g_autoptr(Rows) rows = connection_select(connection, statement, error);
    g_autofree char *version = rows_remain(rows) ? rows_text(rows) : g_strdup("");
    g_atomic_int_set(&connection->is_current,
                     g_ascii_strtoull(version, NULL, 10) >= FIRST_CURRENT_VERSION);
    return rows;
}
