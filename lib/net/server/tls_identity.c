#include "lib/net/server/tls_identity.h"

#include "lib/base/error.h"

struct TlsCertificate {
    char *chain;
    gnutls_certificate_credentials_t credentials;
};

struct TlsIdentity {
    const char *cert_file, *key_file;
    GMutex lock;
    TlsCertificate *current;
};

static void clear_certificate(void *data)
{
    TlsCertificate *certificate = data;
    gnutls_certificate_free_credentials(certificate->credentials);
    g_free(certificate->chain);
}

void tls_certificate_release(TlsCertificate *certificate)
{
    g_atomic_rc_box_release_full(certificate, clear_certificate);
}

static gnutls_datum_t datum_of(char *text)
{
    return (gnutls_datum_t){(unsigned char *)text, strlen(text)};
}

static TlsCertificate *load(const TlsIdentity *identity, char *chain, GError **error)
{
    g_autofree char *key = NULL;
    if (!g_file_get_contents(identity->key_file, &key, NULL, error))
        return NULL;
    TlsCertificate *certificate = g_atomic_rc_box_new0(TlsCertificate);
    certificate->chain = g_strdup(chain);
    gnutls_datum_t public = datum_of(chain), private = datum_of(key);
    if (gnutls_certificate_allocate_credentials(&certificate->credentials) == 0 &&
        gnutls_certificate_set_x509_key_mem(certificate->credentials, &public, &private,
                                            GNUTLS_X509_FMT_PEM) >= 0)
        return certificate;
    tls_certificate_release(certificate);
    fail_with(error, KILN_ERROR_INVALID,
              "cannot serve TLS: %s and %s must be a PEM certificate and its key",
              identity->cert_file, identity->key_file);
    return NULL;
}

TlsIdentity *tls_identity_new(const char *cert_file, const char *key_file, GError **error)
{
    TlsIdentity identity = {cert_file, key_file};
    g_autofree char *chain = NULL;
    if (g_file_get_contents(cert_file, &chain, NULL, error))
        identity.current = load(&identity, chain, error);
    return identity.current ? g_memdup2(&identity, sizeof identity) : NULL;
}

void tls_identity_free(TlsIdentity *identity)
{
    tls_certificate_release(identity->current);
    g_free(identity);
}

static bool is_current(TlsIdentity *identity, const char *chain)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&identity->lock);
    return g_str_equal(chain, identity->current->chain);
}

bool tls_identity_renew(TlsIdentity *identity)
{
    g_autofree char *chain = NULL;
    if (!g_file_get_contents(identity->cert_file, &chain, NULL, NULL) ||
        is_current(identity, chain))
        return false;
    TlsCertificate *renewed = load(identity, chain, NULL);
    if (!renewed)
        return false;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&identity->lock);
    tls_certificate_release(identity->current);
    identity->current = renewed;
    return true;
}

TlsCertificate *tls_identity_lend(TlsIdentity *identity, gnutls_session_t session)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&identity->lock);
    gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, identity->current->credentials);
    return g_atomic_rc_box_acquire(identity->current);
}
