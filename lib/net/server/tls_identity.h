/* The certificate that a server shows, which may be renewed while it runs. A connection keeps the
 * one that it began with. Any thread may call these. */
#pragma once

#include <glib.h>
#include <gnutls/gnutls.h>
#include <stdbool.h>

typedef struct TlsIdentity TlsIdentity;
typedef struct TlsCertificate TlsCertificate;

/* Borrows the paths of a PEM chain and its key. */
TlsIdentity *tls_identity_new(const char *cert_file, const char *key_file, GError **error);
void tls_identity_free(TlsIdentity *identity);

/* Takes up the files if they hold a new certificate and its key, and says whether they did. A pair
 * that is half written, or that does not match, is not a renewal. */
bool tls_identity_renew(TlsIdentity *identity);

/* Call before the handshake, and release the certificate when the session is over. */
TlsCertificate *tls_identity_lend(TlsIdentity *identity, gnutls_session_t session);
void tls_certificate_release(TlsCertificate *certificate);
