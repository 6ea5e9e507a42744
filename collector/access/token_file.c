#include "collector/access/token_file.h"

#include "lib/base/error.h"
#include "lib/base/file.h"

#define MAX_TOKEN_FILE_BYTES (1 << 20)
#define RELOAD_US G_USEC_PER_SEC

/* `tokens` has the words by digest, so that a lookup's time says nothing of the tokens. */
typedef bool TokenReader(GHashTable *tokens, const char *path, GError **error);

struct TokenFile {
    char *path;
    TokenReader *read;
    GMutex lock;
    GHashTable *tokens;
    gint64 read_at;
};

static char *digest(const char *token)
{
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, token, -1);
}

/* Those that are neither empty nor comments, stripped. */
static char **read_lines(const char *path, GError **error)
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
    g_autoptr(GStrvBuilder) kept = g_strv_builder_new();
    for (char **line = lines; *line; line++)
        if (*g_strstrip(*line) && **line != '#' && **line != ',')
            g_strv_builder_add(kept, *line);
    return g_strv_builder_end(kept);
}

static bool read_file(GHashTable *tokens, const char *path, GError **error)
{
    g_auto(GStrv) lines = read_lines(path, error);
    for (char **line = lines; line && *line; line++) {
        g_auto(GStrv) words = g_regex_split_simple("[\\s,]+", *line, 0, 0);
        g_hash_table_insert(tokens, digest(words[0]), g_strdupv(words + 1));
    }
    return lines != NULL;
}

static void add_word(GHashTable *tokens, const char *token, const char *word)
{
    char *key = digest(token);
    const char **earlier = g_hash_table_lookup(tokens, key);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    if (earlier)
        g_strv_builder_addv(words, earlier);
    if (!earlier || !g_strv_contains(earlier, word))
        g_strv_builder_add(words, word);
    g_hash_table_insert(tokens, key, g_strv_builder_end(words));
}

static bool read_folder(GHashTable *tokens, const char *path, GError **error)
{
    g_autoptr(GDir) folder = g_dir_open(path, 0, error);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        /* The kubelet keeps hidden entries here and, for a moment, a link to each removed key. */
        g_autofree char *file = g_build_filename(path, name, NULL);
        if (*name == '.' || !g_file_test(file, G_FILE_TEST_IS_REGULAR))
            continue;
        g_auto(GStrv) lines = read_lines(file, error);
        if (!lines)
            return false;
        for (char **line = lines; *line; line++)
            add_word(tokens, *line, name);
    }
    return folder != NULL;
}

static TokenFile *open_with(TokenReader *read, const char *path, GError **error)
{
    g_autoptr(GHashTable) tokens =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_strfreev);
    if (!read(tokens, path, error))
        return NULL;
    TokenFile *file = g_new0(TokenFile, 1);
    file->path = g_strdup(path);
    file->read = read;
    file->tokens = g_steal_pointer(&tokens);
    /* A pipe can be read only once. */
    bool lasts = g_file_test(path, G_FILE_TEST_IS_REGULAR | G_FILE_TEST_IS_DIR);
    file->read_at = lasts ? g_get_monotonic_time() : G_MAXINT64;
    return file;
}

TokenFile *token_file_open(const char *path, GError **error)
{
    TokenFile *file = open_with(read_file, path, error);
    if (file && !g_hash_table_size(file->tokens)) {
        fail_with(error, KILN_ERROR_INVALID, "%s holds no token; write one on each line", path);
        g_clear_pointer(&file, token_file_free);
    }
    return file;
}

TokenFile *token_file_open_folder(const char *path, GError **error)
{
    return open_with(read_folder, path, error);
}

void token_file_free(TokenFile *file)
{
    g_hash_table_unref(file->tokens);
    g_free(file->path);
    g_free(file);
}

static void reload(TokenFile *file)
{
    file->read_at = g_get_monotonic_time();
    bool had_tokens = g_hash_table_size(file->tokens) > 0;
    g_hash_table_remove_all(file->tokens);
    g_autoptr(GError) error = NULL;
    if (file->read(file->tokens, file->path, &error))
        return;
    g_hash_table_remove_all(file->tokens);
    if (had_tokens)
        g_warning("no token is accepted from %s until it can be read: %s", file->path,
                  error->message);
}

char **token_file_find(TokenFile *file, const char *token)
{
    g_autofree char *key = digest(token);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&file->lock);
    if (g_get_monotonic_time() - file->read_at >= RELOAD_US)
        reload(file);
    return *token ? g_strdupv(g_hash_table_lookup(file->tokens, key)) : NULL;
}
