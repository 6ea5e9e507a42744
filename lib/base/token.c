#include "lib/base/token.h"

#include <string.h>

#include "lib/base/error.h"
#include "lib/base/file.h"

#define MAX_TOKEN_BYTES 65536
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

char *token_parse(const char *text, size_t size, const char *origin, GError **error)
{
    g_autofree char *copy = g_strndup(size ? text : "", size);
    bool has_nul = strlen(copy) < size;
    char *start = g_strstrip(copy + (g_str_has_prefix(copy, BYTE_ORDER_MARK) ? 3 : 0));
    bool one_word = *start && !has_nul;
    for (const char *c = start; *c; c++)
        one_word = one_word && g_ascii_isgraph(*c);
    if (one_word)
        return g_strdup(start);
    fail_with(error, KILN_ERROR_INVALID, "%s %s: it must hold one token, as ASCII text", origin,
              *start || has_nul ? "is not a token" : "is empty");
    return NULL;
}

char *token_read_file(const char *path, GError **error)
{
    g_autoptr(GBytes) bytes = file_read_limited(path, MAX_TOKEN_BYTES, error);
    if (!bytes)
        return NULL;
    return token_parse(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), path, error);
}
