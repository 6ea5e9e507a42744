#include "collector/access/envelope.h"

#include <jose/jose.h>

#include "lib/base/gzip.h"

#define KEY_BYTES 32
#define MAX_CONTENT_BYTES (4 << 20)

static json_t *derive_key(const char *secret, const char *purpose)
{
    guint8 key[KEY_BYTES];
    g_autoptr(GHmac) hmac = g_hmac_new(G_CHECKSUM_SHA256, (const guchar *)secret, strlen(secret));
    g_hmac_update(hmac, (const guchar *)purpose, -1);
    g_hmac_get_digest(hmac, key, &(gsize){sizeof key});
    return json_pack("{s:s, s:o}", "kty", "oct", "k", jose_b64_enc(key, sizeof key));
}

/* It is not part of the text, so a sender has no say in how that is read. */
static json_t *header(void)
{
    return json_pack("{s:s}", "enc", "A256GCM");
}

char *envelope_seal(const char *secret, const char *purpose, const json_t *content)
{
    g_autofree char *text = json_to_text(content);
    g_autoptr(GBytes) packed = gzip_compress(text, strlen(text), 9);
    g_autoptr(json_t) key = derive_key(secret, purpose);
    g_autoptr(json_t) jwe = json_pack("{s:o}", "protected", header());
    if (!jose_jwe_enc_cek(NULL, jwe, key, g_bytes_get_data(packed, NULL), g_bytes_get_size(packed)))
        g_error("libjose cannot encrypt with A256GCM");
    return g_strjoin(".", json_string_at(jwe, "iv"), json_string_at(jwe, "ciphertext"),
                     json_string_at(jwe, "tag"), NULL);
}

json_t *envelope_open(const char *secret, const char *purpose, const char *text)
{
    g_auto(GStrv) parts = g_strsplit(text, ".", 4);
    if (g_strv_length(parts) != 3 || text[strspn(text, JOSE_B64_MAP ".")])
        return NULL;
    g_autoptr(json_t) key = derive_key(secret, purpose);
    g_autoptr(json_t) fixed = header();
    g_autoptr(json_t) jwe = json_pack("{s:o, s:s, s:s, s:s}", "protected", jose_b64_enc_dump(fixed),
                                      "iv", parts[0], "ciphertext", parts[1], "tag", parts[2]);
    size_t size = 0;
    void *plain = jose_jwe_dec_cek(NULL, jwe, key, &size);
    if (!plain)
        return NULL;
    g_autoptr(GBytes) packed = g_bytes_new_take(plain, size);
    g_autoptr(GBytes) bytes = gzip_decompress(packed, MAX_CONTENT_BYTES, NULL);
    return bytes ? json_loadb(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), 0, NULL)
                 : NULL;
}
