#include "lib/net/websocket_tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "lib/base/error.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(BIO, BIO_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_PKEY, EVP_PKEY_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SSL_CTX, SSL_CTX_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509, X509_free)

typedef struct {
    const char *file;
    const char *text;
} PemSource;

static bool is_given(PemSource source)
{
    return source.file || source.text;
}

static BIO *open_pem(PemSource source, GError **error)
{
    BIO *input = source.text ? BIO_new_mem_buf(source.text, -1) : BIO_new_file(source.file, "r");
    if (!input)
        fail_with(error, KILN_ERROR_NOT_FOUND, "cannot read %s: %s", source.file,
                  g_strerror(errno));
    return input;
}

static bool lacks(PemSource source, const char *what, GError **error)
{
    return fail_with(error, KILN_ERROR_INVALID, "%s holds no %s in PEM form",
                     source.text ? "the TLS configuration" : source.file, what);
}

static bool trust(SSL_CTX *context, PemSource source, GError **error)
{
    g_autoptr(BIO) input = open_pem(source, error);
    if (!input)
        return false;
    for (unsigned count = 0;; count++) {
        g_autoptr(X509) authority = PEM_read_bio_X509(input, NULL, NULL, NULL);
        if (!authority)
            return count > 0 || lacks(source, "CA certificate", error);
        X509_STORE_add_cert(SSL_CTX_get_cert_store(context), authority);
    }
}

static bool use_certificate(SSL_CTX *context, PemSource source, GError **error)
{
    g_autoptr(BIO) input = open_pem(source, error);
    if (!input)
        return false;
    g_autoptr(X509) leaf = PEM_read_bio_X509(input, NULL, NULL, NULL);
    if (!leaf || !SSL_CTX_use_certificate(context, leaf))
        return lacks(source, "usable client certificate", error);
    for (;;) {
        g_autoptr(X509) issuer = PEM_read_bio_X509(input, NULL, NULL, NULL);
        if (!issuer)
            return true;
        SSL_CTX_add1_chain_cert(context, issuer);
    }
}

static bool use_key(SSL_CTX *context, PemSource source, GError **error)
{
    g_autoptr(BIO) input = open_pem(source, error);
    if (!input)
        return false;
    /* The empty passphrase keeps OpenSSL from prompting for one. */
    g_autoptr(EVP_PKEY) key = PEM_read_bio_PrivateKey(input, NULL, NULL, "");
    if (!key || !SSL_CTX_use_PrivateKey(context, key) || !SSL_CTX_check_private_key(context))
        return lacks(source, "key for the client certificate", error);
    return true;
}

static int verify_chain(X509_STORE_CTX *chain, void *rejection)
{
    if (X509_verify_cert(chain) > 0)
        return 1;
    *(const char **)rejection = X509_verify_cert_error_string(X509_STORE_CTX_get_error(chain));
    return 0;
}

static int accept_chain(X509_STORE_CTX *chain, void *unused)
{
    return 1;
}

SSL_CTX *websocket_tls_new(const HttpTls *tls, const char *name, const char **rejection,
                           GError **error)
{
    g_autoptr(SSL_CTX) context = SSL_CTX_new(TLS_client_method());
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_cert_verify_callback(context, tls->insecure ? accept_chain : verify_chain,
                                     rejection);

    X509_VERIFY_PARAM *expected = SSL_CTX_get0_param(context);
    if (!X509_VERIFY_PARAM_set1_ip_asc(expected, name))
        X509_VERIFY_PARAM_set1_host(expected, name, 0);

    PemSource ca = {tls->ca_file, tls->ca_pem};
    PemSource certificate = {tls->cert_file, tls->cert_pem};
    PemSource key = {tls->key_file, tls->key_pem};
    bool usable = true;
    if (is_given(ca))
        usable = trust(context, ca, error);
    else
        SSL_CTX_set_default_verify_paths(context);
    if (usable && is_given(certificate))
        usable = use_certificate(context, certificate, error) &&
                 use_key(context, is_given(key) ? key : certificate, error);
    ERR_clear_error();
    return usable ? g_steal_pointer(&context) : NULL;
}
