/* The service account as which the plugin talks to the collector. Its tokens come by TokenRequest,
 * and are of no use with the API server. */
#pragma once

#include "cli/frame/args.h"
#include "lib/base/time.h"
#include "lib/kube/client.h"

/* The shortest that the API server grants. */
#define MIN_TOKEN_LIFETIME (10 * NS_PER_MINUTE)

typedef struct Account Account;

/* From --service-account or KILN_SERVICE_ACCOUNT; else the chart's kiln-user or, for a user who is
 * refused that, their team's. Borrows its arguments; `cancel` may be NULL. Nothing is sent yet. */
Account *account_new(const Args *args, KubeClient *kube, const Cancel *cancel, GError **error);
void account_free(Account *account);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Account, account_free)

/* Whether the user named none. */
bool account_is_default(const Account *account);

/* A new token. `*lifetime` becomes what the cluster granted, which may be less. */
char *account_request_token(Account *account, int64_t *lifetime, GError **error);

/* A short-lived token, borrowed until the next call. It is replaced half-way through its life; if
 * that fails, it serves until its end. */
const char *account_token(Account *account, int64_t now, GError **error);
