#include "lib/base/secret.h"

#include <errno.h>
#include <glib.h>
#include <openssl/crypto.h>
#include <sys/random.h>

#define SECRET_BYTES 32

char *secret_new(void)
{
    guint8 bytes[SECRET_BYTES];
    if (getentropy(bytes, sizeof bytes) != 0)
        g_error("the system gives no random numbers: %s", g_strerror(errno));
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < sizeof bytes; i++)
        g_string_append_printf(text, "%02x", bytes[i]);
    return g_string_free(text, FALSE);
}

bool secret_matches(const char *secret, const char *given)
{
    size_t length = strlen(secret);
    return given && strlen(given) == length && CRYPTO_memcmp(secret, given, length) == 0;
}
