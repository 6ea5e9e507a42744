/* The query string of /ingest. */
#pragma once

#include "lib/profile/profile.h"

typedef struct {
    Labels *tags;               /* from `name`, with the application as service_name */
    const ProfileType *type;    /* what the application's ending says, or NULL */
    const char *format, *units; /* borrowed; "" where absent */
    int64_t from, until;        /* 0 where absent */
    int64_t period;             /* the nanoseconds that one sample stands for */
} IngestParams;

/* Clear `params`, which starts as zeros, whether or not this fails. */
bool ingest_params_read(IngestParams *params, const json_t *query, int64_t now, GError **error);
void ingest_params_clear(IngestParams *params);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(IngestParams, ingest_params_clear)
