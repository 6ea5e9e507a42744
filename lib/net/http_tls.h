/* Whom a client trusts, and who it says that it is. */
#pragma once

#include <stdbool.h>

/* All optional. Files and text are PEM; where both are given, the text wins. */
typedef struct {
    const char *ca_file; /* any of its certificates may end a chain; with none, the system's do */
    const char *ca_pem;
    const char *cert_file;
    const char *cert_pem;
    const char *key_file;
    const char *key_pem;
    const char *server_name; /* for SNI and verification, instead of the URL's host */
    bool insecure;           /* verify nothing */
} HttpTls;
