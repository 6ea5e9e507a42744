/* The query string of /ingest. */
#pragma once

#include "lib/push/coverage.h"

#define DEFAULT_SAMPLE_RATE 100

typedef struct {
    Labels *tags;            /* from `name`, with the application as service_name */
    const ProfileType *type; /* what the application's ending says, or NULL */
    const char *format;      /* borrowed; "" where absent */
    const char *units;       /* borrowed; "" where absent */
    const char *unit; /* the same, as Kiln names it; NULL for "samples", which fits any type */
    bool averaged;    /* aggregationType=average */
    StatedTimes times;
    double period;  /* the nanoseconds that one sample stands for; 0 where no rate is given */
    bool zero_rate; /* as Go sends for what it does not sample by time */
} IngestParams;

/* Clear `params`, which starts as zeros, whether or not this fails. */
bool ingest_params_read(IngestParams *params, const json_t *query, int64_t now, GError **error);
void ingest_params_clear(IngestParams *params);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(IngestParams, ingest_params_clear)

/* Reads "sum" or "average"; "" is a sum. `name` is for the error. */
bool ingest_read_aggregation(const char *name, const char *text, bool *averaged, GError **error);
