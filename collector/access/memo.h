/* Remembers slow answers for a while, within a bound. Threads that want the same answer at once
 * share one call. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/time.h"

typedef struct Memo Memo;

typedef struct {
    int64_t answer_lifetime, error_lifetime;
    size_t max_bytes; /* past this, the oldest go first */
} MemoLimits;

Memo *memo_new(MemoLimits limits);
void memo_free(Memo *memo);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Memo, memo_free)

typedef char *MemoAsk(const void *question, GError **error);

/* A copy of what `ask` said for `key`, of which only a digest is kept. */
char *memo_get(Memo *memo, const char *key, MemoAsk *ask, const void *question, GError **error);
