/* Works out which pod a push is from, and gives its profiles that pod's labels. */
#pragma once

#include "collector/access/scope.h"
#include "collector/pods/directory.h"
#include "lib/net/server/http_request.h"

/* Also claims each profile's namespace as scope_claim does, so a pod counts only where the caller
 * may write. `directory` is NULL where pods are not watched. `profiles` is of Profile. */
bool sender_label_profiles(PodDirectory *directory, const HttpRequest *request, const Scope *scope,
                           const GPtrArray *profiles, GError **error);
