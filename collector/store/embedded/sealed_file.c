#include "collector/store/embedded/sealed_file.h"

#include <inttypes.h>
#include <xxhash.h>

#define SEAL_BYTES 17

static char *seal_of(const char *text, size_t length)
{
    return g_strdup_printf("%016" PRIx64 "\n", XXH3_64bits(text, length));
}

void text_seal(GString *text)
{
    g_autofree char *seal = seal_of(text->str, text->len);
    g_string_append(text, seal);
}

char **text_unseal(const char *text, size_t length)
{
    if (length < SEAL_BYTES)
        return NULL;
    length -= SEAL_BYTES;
    g_autofree char *seal = seal_of(text, length);
    if (memcmp(seal, text + length, SEAL_BYTES) != 0)
        return NULL;
    g_autofree char *lines = g_strndup(text, length ? length - 1 : 0);
    return g_strsplit(lines, "\n", -1);
}

bool sealed_file_save(const char *path, GString *text, GError **error)
{
    text_seal(text);
    g_autoptr(GError) cause = NULL;
    return g_file_set_contents_full(path, text->str, (gssize)text->len,
                                    G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                    0644, &cause) ||
           fail_with(error, KILN_ERROR_UNAVAILABLE, "%s", cause->message);
}

char **sealed_file_load(const char *path)
{
    g_autofree char *text = NULL;
    size_t length;
    g_autoptr(GError) error = NULL;
    if (g_file_get_contents(path, &text, &length, &error))
        return text_unseal(text, length);
    return g_error_matches(error, G_FILE_ERROR, G_FILE_ERROR_NOENT) ? g_new0(char *, 1) : NULL;
}
