#include "cli/remote/token.h"

#include <string.h>

#include "lib/base/error.h"
#include "lib/base/file.h"

#define MAX_TOKEN_BYTES 65536
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* An error names where the token came from, and never shows it. */
static bool clean(const char *text, size_t size, const char *origin, char **token, GError **error)
{
    g_autofree char *copy = g_strndup(size ? text : "", size);
    bool has_nul = strlen(copy) < size;
    char *start = g_strstrip(copy + (g_str_has_prefix(copy, BYTE_ORDER_MARK) ? 3 : 0));
    bool one_word = *start && !has_nul;
    for (const char *c = start; *c; c++)
        one_word = one_word && g_ascii_isgraph(*c);
    if (!one_word)
        return fail_with(error, KILN_ERROR_INVALID, "%s %s: it must hold one token, as ASCII text",
                         origin, *start || has_nul ? "is not a token" : "is empty");
    *token = g_strdup(start);
    return true;
}

bool token_from_user(const Args *args, char **token, GError **error)
{
    *token = NULL;
    if (!args_exclusive(args, "token", "token-file", error))
        return false;

    const char *text = args_text(args, "token");
    if (text)
        return clean(text, strlen(text), "--token", token, error);

    const char *path = args_text(args, "token-file");
    if (path) {
        g_autoptr(GBytes) bytes = file_read_limited(path, MAX_TOKEN_BYTES, error);
        return bytes &&
               clean(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), path, token, error);
    }

    text = g_getenv("KILN_TOKEN");
    return !text || !*text || clean(text, strlen(text), "KILN_TOKEN", token, error);
}
