/* Who a verified ID token's holder is to Kubernetes. */
#pragma once

#include "collector/signin/options.h"
#include "lib/base/json.h"

/* {"user", "groups"}, named as the API server would name them. A group that only Kubernetes may
 * give is left out, and such a user is refused. */
json_t *claims_user(const json_t *claims, const OidcOptions *options, GError **error);
