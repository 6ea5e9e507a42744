#include "lib/profile/source_path.h"

#include <string.h>

#define MIN_HASH_LENGTH 7

char *source_path_clean(const char *path)
{
    if (!path[strspn(path, "?")] || g_str_equal(path, "<unknown>"))
        return g_strdup("");
    if (g_str_has_prefix(path, "file://"))
        path += strlen("file://");
    size_t root = *path == '/';
    GString *out = g_string_new(root ? "/" : "");
    while (*path) {
        size_t length = strcspn(path, "/\\");
        if (length == 2 && g_str_has_prefix(path, "..")) {
            size_t end = out->len;
            while (end > root && out->str[--end] != '/')
                continue;
            g_string_truncate(out, end);
        } else if (length > 1 || (length && *path != '.')) {
            g_string_append_len(g_string_append(out, out->len > root ? "/" : ""), path, length);
        }
        path += length + (path[length] != '\0');
    }
    return g_string_free(out, FALSE);
}

/* The length of the hash that starts a word at `at`, or 0. */
static size_t hash_length(const char *path, const char *at)
{
    if (at > path && g_ascii_isalnum(at[-1]))
        return 0;
    size_t length = strspn(at, G_CSET_DIGITS "abcdef");
    bool has_digit = strspn(at, "abcdef") < length;
    return length >= MIN_HASH_LENGTH && has_digit && !g_ascii_isalnum(at[length]) ? length : 0;
}

/* The length of a version such as "1.22.3" at `at`, or 0. */
static size_t version_length(const char *path, const char *at)
{
    if (!g_ascii_isdigit(*at) || (at > path && g_ascii_isdigit(at[-1])))
        return 0;
    const char *end = at + strspn(at, G_CSET_DIGITS);
    return end[0] == '.' && g_ascii_isdigit(end[1]) ? strspn(at, G_CSET_DIGITS ".") : 0;
}

static char *mask_versions(const char *path)
{
    const char *base = source_path_base(path);
    GString *out = g_string_new(NULL);
    for (const char *at = path; *at;) {
        size_t length = hash_length(path, at);
        if (!length && at < base)
            length = version_length(path, at);
        g_string_append_c(out, length ? '*' : *at);
        at += MAX(length, 1);
    }
    return g_string_free(out, FALSE);
}

/* Where the library's own path starts, or NULL. */
static const char *find_library(const char *key)
{
    static const struct {
        const char *folder, *kept;
    } HOMES[] = {
        {"/site-packages/", ""},
        {"/dist-packages/", ""},
        {"/node_modules/", ""},
        {"/gems/", ""},
        {"/pkg/mod/", ""},
        {"/rustc/*/", ""},
        {"/lib/python*/", "python*/"},
        {"/lib64/python*/", "python*/"},
        {"/lib/ruby/*/", "ruby/*/"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(HOMES); i++) {
        const char *found = g_strrstr(key, HOMES[i].folder);
        if (found)
            return found + strlen(HOMES[i].folder) - strlen(HOMES[i].kept);
    }
    return NULL;
}

char *source_path_key(const char *path, bool *is_library)
{
    g_autofree char *key = mask_versions(path);
    const char *library = find_library(key);
    *is_library = library != NULL;
    return library ? g_strdup(library) : g_steal_pointer(&key);
}

const char *source_path_tail(const char *path, unsigned parts)
{
    for (const char *at = path + strlen(path); at > path; at--)
        if (at[-1] == '/' && --parts == 0)
            return at;
    return parts == 1 ? path : NULL;
}

const char *source_path_base(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool source_path_is_index(const char *path)
{
    static const char *const NAMES[] = {"__init__.py", "index.js", "index.ts", "mod.rs", NULL};
    return g_strv_contains(NAMES, source_path_base(path));
}

bool source_path_ends_with(const char *path, const char *tail)
{
    g_autofree char *clean = source_path_clean(path);
    g_autofree char *whole = mask_versions(clean), *end = mask_versions(tail);
    if (!*end || !g_str_has_suffix(whole, end))
        return false;
    size_t start = strlen(whole) - strlen(end);
    return start == 0 || whole[start - 1] == '/';
}

SourceRole source_path_role(const char *path)
{
    static const char *const UNITS[] = {".c", ".cc", ".cpp", ".cxx", ".c++", ".C",
                                        ".m", ".mm", ".rs",  ".go",  NULL};
    static const char *const HEADERS[] = {".h",   ".hh",  ".hpp", ".hxx", ".h++", ".H",
                                          ".tcc", ".ipp", ".tpp", ".inl", NULL};
    const char *extension = strrchr(source_path_base(path), '.');
    if (!extension)
        return strstr(path, "include/") ? SOURCE_HEADER : SOURCE_OTHER;
    return g_strv_contains(UNITS, extension)     ? SOURCE_UNIT
           : g_strv_contains(HEADERS, extension) ? SOURCE_HEADER
                                                 : SOURCE_OTHER;
}
