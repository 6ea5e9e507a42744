/* Linked only into the standalone plugin, which has glibc and OpenSSL inside it. The system's
 * settings for those two may name modules to load, which are made for the system's own versions. */
#include <nss.h>
#include <openssl/crypto.h>

__attribute__((constructor)) static void load_no_modules(void)
{
    __nss_configure_lookup("hosts", "files dns");
    __nss_configure_lookup("passwd", "files");
    OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, NULL);
}

/* GnuTLS is left out, as the plugin serves no TLS. libmicrohttpd calls these two all the same. */
int gnutls_global_init(void);
void gnutls_global_deinit(void);

int gnutls_global_init(void)
{
    return 0;
}

void gnutls_global_deinit(void)
{
}
