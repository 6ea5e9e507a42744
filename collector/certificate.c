#include "collector/certificate.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

struct CertificateWatch {
    const char *cert_file, *key_file;
    char *served;
};

CertificateWatch *certificate_watch_new(const char *cert_file, const char *key_file)
{
    CertificateWatch *watch = g_new(CertificateWatch, 1);
    *watch = (CertificateWatch){cert_file, key_file};
    g_file_get_contents(cert_file, &watch->served, NULL, NULL);
    return watch;
}

void certificate_watch_free(CertificateWatch *watch)
{
    g_free(watch->served);
    g_free(watch);
}

static bool is_usable(const CertificateWatch *watch)
{
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    SSL_CTX_set_default_passwd_cb_userdata(context, ""); /* or OpenSSL would prompt for one */
    bool usable = SSL_CTX_use_certificate_chain_file(context, watch->cert_file) == 1 &&
                  SSL_CTX_use_PrivateKey_file(context, watch->key_file, SSL_FILETYPE_PEM) == 1 &&
                  SSL_CTX_check_private_key(context) == 1;
    SSL_CTX_free(context);
    ERR_clear_error();
    return usable;
}

bool certificate_was_renewed(CertificateWatch *watch)
{
    g_autofree char *present = NULL;
    if (!g_file_get_contents(watch->cert_file, &present, NULL, NULL) ||
        g_strcmp0(present, watch->served) == 0 || !is_usable(watch))
        return false;
    g_free(watch->served);
    watch->served = g_steal_pointer(&present);
    return true;
}
