#include "lib/push/multipart.h"

#include "lib/base/error.h"

#define MAX_PART_HEADER_BYTES 4096

bool multipart_recognize(const char *content_type)
{
    return content_type &&
           g_ascii_strncasecmp(content_type, "multipart/", strlen("multipart/")) == 0;
}

/* The value in `; name=value` or `; name="value"`, or NULL. */
static char *header_parameter(const char *header, const char *name)
{
    g_autofree char *pattern = g_strdup_printf(";\\s*%s=(?|\"([^\"]+)\"|([^;\\s\"]+))", name);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(regex, header, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

/* [from, to) is the part with its headers, from the line break before them. */
static bool add_part(GHashTable *parts, GBytes *body, const char *from, const char *to,
                     GError **error)
{
    const char *blank = memmem(from, MIN(to - from, MAX_PART_HEADER_BYTES), "\r\n\r\n", 4);
    g_autofree char *headers = blank ? g_strndup(from, blank - from) : NULL;
    g_autofree char *name = headers ? header_parameter(headers, "name") : NULL;
    if (!name)
        return fail_with(error, KILN_ERROR_INVALID, "a part of the form has no name");
    if (g_hash_table_contains(parts, name))
        return fail_with(error, KILN_ERROR_INVALID, "the form has two parts named \"%s\"", name);
    if (g_hash_table_size(parts) == MAX_FORM_PARTS)
        return fail_with(error, KILN_ERROR_LIMIT, "the form is past the limit of %d parts",
                         MAX_FORM_PARTS);
    const char *start = g_bytes_get_data(body, NULL), *content = blank + 4;
    g_hash_table_insert(parts, g_steal_pointer(&name),
                        g_bytes_new_from_bytes(body, content - start, to - content));
    return true;
}

GHashTable *multipart_split(const char *content_type, GBytes *body, GError **error)
{
    g_autofree char *boundary = header_parameter(content_type, "boundary");
    if (!boundary) {
        fail_with(error, KILN_ERROR_USAGE, "the multipart Content-Type has no boundary");
        return NULL;
    }
    g_autofree char *delimiter = g_strconcat("\r\n--", boundary, NULL);
    size_t size, length = strlen(delimiter);
    const char *start = g_bytes_get_data(body, &size);
    g_autoptr(GHashTable) parts =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);

    /* The first delimiter needs no line break before it. */
    const char *first = size ? memmem(start, size, delimiter + 2, length - 2) : NULL;
    for (const char *at = first ? first + length - 2 : NULL; at;) {
        size_t left = size - (at - start);
        if (left >= 2 && memcmp(at, "--", 2) == 0)
            return g_steal_pointer(&parts);
        const char *next = memmem(at, left, delimiter, length);
        if (next && !add_part(parts, body, at, next, error))
            return NULL;
        at = next ? next + length : NULL;
    }
    fail_with(error, KILN_ERROR_INVALID, "the form is cut off, or does not have its boundary");
    return NULL;
}
