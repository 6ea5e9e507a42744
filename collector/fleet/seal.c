#include "collector/fleet/seal.h"

#include <gnutls/crypto.h>

#include "lib/base/error.h"
#include "lib/base/secret.h"

#define RANDOM_BYTES 32
#define DIGITS (2 * RANDOM_BYTES) /* of a random number, and of an HMAC */
#define TAG_BYTES 16
#define NONCE_BYTES 12
#define NOT_PROVED "what answers there has not proved that it is that collector"

struct Seal {
    char *secret;
    char *askers_number;
    bool asks;
    gnutls_aead_cipher_hd_t cipher; /* from the greeting on */
    guint64 sent, received;
};

static void check(int status)
{
    if (status < 0)
        g_error("GnuTLS failed: %s", gnutls_strerror(status));
}

static char *ticket_of(const Seal *seal)
{
    g_autofree char *text = g_strconcat("ticket ", seal->askers_number, NULL);
    g_autofree char *proof = g_compute_hmac_for_string(
        G_CHECKSUM_SHA256, (const guchar *)seal->secret, strlen(seal->secret), text, -1);
    return g_strconcat(seal->askers_number, proof, NULL);
}

static void make_key(Seal *seal, const char *answerers_number)
{
    g_autofree char *text =
        g_strdup_printf("key %s%.*s", seal->askers_number, DIGITS, answerers_number);
    guint8 key[RANDOM_BYTES];
    check(gnutls_hmac_fast(GNUTLS_MAC_SHA256, seal->secret, strlen(seal->secret), text,
                           strlen(text), key));
    check(gnutls_aead_cipher_init(&seal->cipher, GNUTLS_CIPHER_AES_256_GCM,
                                  &(gnutls_datum_t){key, sizeof key}));
}

Seal *seal_ask(const char *secret, char **ticket)
{
    Seal *seal = g_new(Seal, 1);
    *seal = (Seal){g_strdup(secret), secret_new(), .asks = true};
    *ticket = ticket_of(seal);
    return seal;
}

Seal *seal_answer(const char *secret, const char *ticket, GError **error)
{
    g_autoptr(Seal) seal = g_new(Seal, 1);
    *seal = (Seal){g_strdup(secret), g_strndup(ticket, DIGITS)};
    g_autofree char *expected = ticket_of(seal);
    if (strlen(ticket) == strlen(expected) && !gnutls_memcmp(ticket, expected, strlen(expected)))
        return g_steal_pointer(&seal);
    fail_with(error, KILN_ERROR_UNAUTHENTICATED, "the ticket is for another collector");
    return NULL;
}

GBytes *seal_greet(Seal *seal)
{
    g_autofree char *number = secret_new();
    make_key(seal, number);
    g_autoptr(GBytes) nothing = g_bytes_new_static("", 0);
    GByteArray *greeting = g_bytes_unref_to_array(seal_message(seal, nothing));
    return g_byte_array_free_to_bytes(g_byte_array_prepend(greeting, (guint8 *)number, DIGITS));
}

bool seal_take_greeting(Seal *seal, GBytes *greeting, GError **error)
{
    if (g_bytes_get_size(greeting) != DIGITS + TAG_BYTES)
        return fail_with(error, KILN_ERROR_UNAUTHENTICATED, NOT_PROVED);
    make_key(seal, g_bytes_get_data(greeting, NULL));
    g_autoptr(GBytes) proof = g_bytes_new_from_bytes(greeting, DIGITS, TAG_BYTES);
    g_autoptr(GBytes) nothing = seal_open(seal, proof, NULL);
    return nothing || fail_with(error, KILN_ERROR_UNAUTHENTICATED, NOT_PROVED);
}

static void make_nonce(guint8 nonce[NONCE_BYTES], bool from_asker, guint64 number)
{
    memset(nonce, 0, NONCE_BYTES);
    nonce[0] = from_asker;
    memcpy(nonce + NONCE_BYTES - sizeof number, &(guint64){GUINT64_TO_BE(number)}, sizeof number);
}

GBytes *seal_message(Seal *seal, GBytes *message)
{
    guint8 nonce[NONCE_BYTES];
    make_nonce(nonce, seal->asks, seal->sent++);
    size_t length = g_bytes_get_size(message), size = length + TAG_BYTES;
    void *sealed = g_malloc(size);
    check(gnutls_aead_cipher_encrypt(seal->cipher, nonce, sizeof nonce, NULL, 0, TAG_BYTES,
                                     g_bytes_get_data(message, NULL) ?: "", length, sealed, &size));
    return g_bytes_new_take(sealed, size);
}

GBytes *seal_open(Seal *seal, GBytes *message, GError **error)
{
    guint8 nonce[NONCE_BYTES];
    make_nonce(nonce, !seal->asks, seal->received++);
    size_t length = g_bytes_get_size(message), size = length;
    g_autofree void *plain = g_malloc(size);
    if (length >= TAG_BYTES &&
        gnutls_aead_cipher_decrypt(seal->cipher, nonce, sizeof nonce, NULL, 0, TAG_BYTES,
                                   g_bytes_get_data(message, NULL), length, plain, &size) == 0)
        return g_bytes_new_take(g_steal_pointer(&plain), size);
    fail_with(error, KILN_ERROR_UNAUTHENTICATED, "a message is not from that collector");
    return NULL;
}

void seal_free(Seal *seal)
{
    g_clear_pointer(&seal->cipher, gnutls_aead_cipher_deinit);
    g_free(seal->secret);
    g_free(seal->askers_number);
    g_free(seal);
}
