/* The way to the collector, for a proxy's threads. A Remote serves one thread at a time, so each
 * request borrows one from a pool. */
#pragma once

#include "cli/remote/remote.h"

typedef struct Upstream Upstream;

/* Borrows both. It fails unless the collector answers and accepts the token. */
Upstream *upstream_new(const Args *args, const Cancel *cancel, GError **error);
void upstream_free(Upstream *upstream);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Upstream, upstream_free)

Remote *upstream_borrow(Upstream *upstream);

/* After a failure, the next borrower finds the route and the token afresh. */
void upstream_return(Upstream *upstream, Remote *remote, bool worked);
