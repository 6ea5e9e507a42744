#include "collector/access/token_file.h"

#include "collector/access/token_lines.h"
#include "lib/base/error.h"
#include "lib/base/file.h"

#define MAX_TOKEN_FILE_BYTES (1 << 20)
#define RELOAD_US G_USEC_PER_SEC

/* Fills `tokens` with what may be accepted, even if it fails. */
typedef bool TokenReader(TokenFile *file, GHashTable *tokens, GError **error);

/* Tables have the words by digest, so that a lookup's time says nothing of the tokens. */
struct TokenFile {
    char *path;
    TokenReader *read;
    GMutex lock;
    GHashTable *tokens;
    gint64 read_at;
    char *complaint; /* the last that was logged */

    /* Of a single file, when it last had no fault. */
    GHashTable *good_tokens;
    char *good_text;
};

static char *digest(const char *token)
{
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, token, -1);
}

static GHashTable *tokens_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_strfreev);
}

static char *read_text(const char *path, GError **error)
{
    g_autoptr(GBytes) bytes = file_read_limited(path, MAX_TOKEN_FILE_BYTES, error);
    if (!bytes)
        return NULL;
    size_t size = g_bytes_get_size(bytes);
    const char *data = size ? g_bytes_get_data(bytes, NULL) : "";
    if (g_utf8_validate_len(data, size, NULL))
        return g_strndup(data, size);
    fail_with(error, KILN_ERROR_INVALID, "%s is not UTF-8 text; save it as that", path);
    return NULL;
}

/* Keeps the first. */
static void refuse_line(const char *path, unsigned number, const char *problem, GError **error)
{
    if (!*error)
        fail_with(error, KILN_ERROR_INVALID, "%s: line %u: %s", path, number, problem);
}

/* The namespaces that both allow, or NULL for none. An empty list allows all. */
static char **narrowest(char **a, char **b)
{
    if (!a || !b)
        return NULL;
    if (!*a || !*b)
        return g_strdupv(*a ? a : b);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (; *a; a++)
        if (g_strv_contains((const char *const *)b, *a))
            g_strv_builder_add(builder, *a);
    g_auto(GStrv) both = g_strv_builder_end(builder);
    return *both ? g_steal_pointer(&both) : NULL;
}

/* Whether the text stops within what was a longer line, as a file does while it is written. */
static bool is_cut_short(const char *text, const char *earlier)
{
    const char *last = strrchr(text, '\n');
    last = last ? last + 1 : text;
    g_auto(GStrv) lines = g_strsplit_set(earlier ?: "", "\r\n", -1);
    bool cut = false;
    for (char **line = lines; *last && *line; line++)
        cut |= g_str_has_prefix(*line, last);
    return cut && !g_strv_contains((const char *const *)lines, last);
}

static void add_lines(const char *path, const GArray *lines, GHashTable *tokens, GError **error)
{
    for (unsigned i = 0; i < lines->len; i++) {
        const TokenLine *line = &g_array_index(lines, TokenLine, i);
        char *key = digest(line->token), **earlier = NULL;
        bool repeats = g_hash_table_lookup_extended(tokens, key, NULL, (void **)&earlier);
        if (line->problem)
            refuse_line(path, line->number, line->problem, error);
        else if (earlier &&
                 !g_strv_equal((const char *const *)earlier, (const char *const *)line->namespaces))
            refuse_line(path, line->number, "an earlier line gives this token other namespaces",
                        error);
        g_hash_table_insert(tokens, key,
                            narrowest(repeats ? earlier : line->namespaces, line->namespaces));
    }
}

static bool read_file(TokenFile *file, GHashTable *tokens, GError **error)
{
    g_autofree char *text = read_text(file->path, error);
    if (!text)
        return false;
    g_autoptr(GArray) lines = token_lines_parse(text);
    add_lines(file->path, lines, tokens, error);
    if (lines->len && is_cut_short(text, file->good_text))
        refuse_line(file->path, g_array_index(lines, TokenLine, lines->len - 1).number,
                    "it looks cut short; if it is whole, end it with a line break", error);
    if (!*error) {
        g_hash_table_unref(file->good_tokens);
        file->good_tokens = g_hash_table_ref(tokens);
        g_free(file->good_text);
        file->good_text = g_steal_pointer(&text);
        return true;
    }

    GHashTableIter each;
    g_hash_table_iter_init(&each, tokens);
    for (void *key, *words; g_hash_table_iter_next(&each, &key, &words);)
        g_hash_table_iter_replace(&each,
                                  narrowest(words, g_hash_table_lookup(file->good_tokens, key)));
    return false;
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

static void read_user(const char *path, const char *user, GHashTable *tokens, GError **error)
{
    g_autofree char *text = read_text(path, *error ? NULL : error);
    g_autoptr(GArray) lines = token_lines_parse(text ?: "");
    for (unsigned i = 0; i < lines->len; i++) {
        const TokenLine *line = &g_array_index(lines, TokenLine, i);
        if (line->problem || *line->namespaces)
            refuse_line(path, line->number,
                        line->problem ?: "expected a token alone; roles give it its namespaces",
                        error);
        else
            add_word(tokens, line->token, user);
    }
}

static bool read_folder(TokenFile *file, GHashTable *tokens, GError **error)
{
    g_autoptr(GDir) folder = g_dir_open(file->path, 0, error);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        /* The kubelet keeps hidden entries here and, for a moment, a link to each removed key. */
        g_autofree char *path = g_build_filename(file->path, name, NULL);
        if (*name != '.' && g_file_test(path, G_FILE_TEST_IS_REGULAR))
            read_user(path, name, tokens, error);
    }
    return !*error;
}

static TokenFile *token_file_new(TokenReader *read, const char *path)
{
    TokenFile *file = g_new(TokenFile, 1);
    *file = (TokenFile){g_strdup(path), read, .tokens = tokens_new(), .good_tokens = tokens_new()};
    return file;
}

static void reload(TokenFile *file)
{
    file->read_at = g_get_monotonic_time();
    g_hash_table_unref(file->tokens);
    file->tokens = tokens_new();
    g_autoptr(GError) error = NULL;
    if (!file->read(file, file->tokens, &error) && g_strcmp0(file->complaint, error->message) != 0)
        g_warning("some tokens are refused until this is put right: %s", error->message);
    g_free(file->complaint);
    file->complaint = error ? g_strdup(error->message) : NULL;
}

TokenFile *token_file_open(const char *path, GError **error)
{
    TokenFile *file = token_file_new(read_file, path);
    GError *cause = NULL;
    if (read_file(file, file->tokens, &cause) && !g_hash_table_size(file->tokens))
        fail_with(&cause, KILN_ERROR_INVALID, "%s holds no token; write one on each line", path);
    if (cause) {
        g_propagate_error(error, cause);
        token_file_free(file);
        return NULL;
    }
    /* A pipe can be read only once. */
    file->read_at = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? g_get_monotonic_time() : G_MAXINT64;
    return file;
}

TokenFile *token_file_open_folder(const char *path, GError **error)
{
    g_autoptr(GDir) folder = g_dir_open(path, 0, error);
    TokenFile *file = folder ? token_file_new(read_folder, path) : NULL;
    if (file)
        reload(file);
    return file;
}

void token_file_free(TokenFile *file)
{
    g_hash_table_unref(file->tokens);
    g_hash_table_unref(file->good_tokens);
    g_free(file->good_text);
    g_free(file->complaint);
    g_free(file->path);
    g_free(file);
}

char **token_file_find(TokenFile *file, const char *token)
{
    g_autofree char *key = digest(token);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&file->lock);
    if (g_get_monotonic_time() - file->read_at >= RELOAD_US)
        reload(file);
    return *token ? g_strdupv(g_hash_table_lookup(file->tokens, key)) : NULL;
}
