/* Notices that the TLS certificate was renewed, as cert-manager does to a mounted Secret. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct CertificateWatch CertificateWatch;

/* Borrows the paths. Make it before the server reads the files. */
CertificateWatch *certificate_watch_new(const char *cert_file, const char *key_file);
void certificate_watch_free(CertificateWatch *watch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CertificateWatch, certificate_watch_free)

/* True, once, when the files hold a new certificate and its key. A pair that is half written, or
 * that does not match, is not a renewal. */
bool certificate_was_renewed(CertificateWatch *watch);
