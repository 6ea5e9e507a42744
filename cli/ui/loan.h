/* The user's way to the collector, lent to whoever has a key. Any account on the machine can reach
 * a loopback port. The key is no cookie, since a browser sends those to every port of a host. */
#pragma once

#include <stdatomic.h>

#include "cli/ui/upstream.h"

typedef struct {
    Upstream *upstream;
    char *key;
    atomic_bool used;
} Loan;

/* Whether `token`, which may be NULL, is the key as the page sends it. Any thread may ask. */
bool loan_admit(Loan *loan, const char *token, GError **error);
