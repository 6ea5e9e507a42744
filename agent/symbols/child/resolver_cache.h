/* Serves requests for names, keeping the resolvers of recent binaries within a memory budget. */
#pragma once

#include <glib.h>

#include "agent/elf/problem.h"
#include "agent/symbols/protocol.h"

typedef struct {
    GQueue entries; /* the most recently used first */
} ResolverCache;

/* Appends the frames of the request's first offsets to `out`: at least one, and as many as fit in
 * a tenth of a second, so that one binary cannot keep the others waiting. */
SymbolProblem resolver_cache_resolve(ResolverCache *cache, const ParseRequest *request,
                                     FileSet files, GByteArray *out);

void resolver_cache_forget(ResolverCache *cache, uint64_t key);
