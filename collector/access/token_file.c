#include "collector/access/token_file.h"

#include "lib/base/error.h"
#include "lib/base/file.h"

#define MAX_TOKEN_FILE_BYTES (1 << 20)
#define RELOAD_US G_USEC_PER_SEC

struct TokenFile {
    char *path;
    GMutex lock;
    GHashTable *scopes; /* by digest, so that a lookup's time says nothing of the tokens */
    gint64 read_at;
};

static char *digest(const char *token)
{
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, token, -1);
}

static void add_line(GHashTable *scopes, const char *line)
{
    g_auto(GStrv) words = g_regex_split_simple("[\\s,]+", line, 0, 0);
    Scope *scope = scope_new(words[1] ? (const char *const *)words + 1 : NULL);
    g_hash_table_insert(scopes, digest(words[0]), scope);
}

static GHashTable *read_tokens(const char *path, GError **error)
{
    g_autoptr(GBytes) bytes = file_read_limited(path, MAX_TOKEN_FILE_BYTES, error);
    if (!bytes)
        return NULL;
    size_t size = g_bytes_get_size(bytes);
    const char *data = size ? g_bytes_get_data(bytes, NULL) : "";
    if (!g_utf8_validate_len(data, size, NULL)) {
        fail_with(error, KILN_ERROR_INVALID, "%s is not UTF-8 text; save it as that", path);
        return NULL;
    }

    g_autofree char *text = g_strndup(data, size);
    g_auto(GStrv) lines = g_strsplit(text + (g_str_has_prefix(text, "\uFEFF") ? 3 : 0), "\n", -1);
    GHashTable *scopes =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)scope_unref);
    for (char **line = lines; *line; line++)
        if (*g_strstrip(*line) && **line != '#' && **line != ',')
            add_line(scopes, *line);
    return scopes;
}

TokenFile *token_file_open(const char *path, GError **error)
{
    g_autoptr(GHashTable) scopes = read_tokens(path, error);
    if (!scopes)
        return NULL;
    if (!g_hash_table_size(scopes)) {
        fail_with(error, KILN_ERROR_INVALID, "%s holds no token; write one on each line", path);
        return NULL;
    }
    TokenFile *file = g_new0(TokenFile, 1);
    file->path = g_strdup(path);
    file->scopes = g_steal_pointer(&scopes);
    /* A pipe can be read only once. */
    file->read_at = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? g_get_monotonic_time() : G_MAXINT64;
    return file;
}

void token_file_free(TokenFile *file)
{
    g_hash_table_unref(file->scopes);
    g_free(file->path);
    g_free(file);
}

static void reload(TokenFile *file)
{
    file->read_at = g_get_monotonic_time();
    g_autoptr(GError) error = NULL;
    GHashTable *scopes = read_tokens(file->path, &error);
    if (scopes) {
        g_hash_table_unref(file->scopes);
        file->scopes = scopes;
    } else if (g_hash_table_size(file->scopes)) {
        g_warning("no token is accepted until the token file can be read: %s", error->message);
        g_hash_table_remove_all(file->scopes);
    }
}

Scope *token_file_find(TokenFile *file, const char *token)
{
    g_autofree char *key = digest(token);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&file->lock);
    if (g_get_monotonic_time() - file->read_at >= RELOAD_US)
        reload(file);
    Scope *scope = g_hash_table_lookup(file->scopes, key);
    return scope && *token ? scope_ref(scope) : NULL;
}
