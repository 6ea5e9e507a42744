/* The methods of Pyroscope's querier.v1.QuerierService that Grafana's data source calls. Each takes
 * its request from proto/pyroscope.proto, and returns the JSON form of its response. */
#pragma once

#include "collector/query/context.h"
#include "proto/pyroscope.pb-c.h"

#define MAX_QUERIER_REQUEST_BYTES ((size_t)1 << 20)

typedef json_t *QuerierAnswer(const QueryContext *context, const void *request, GError **error);

typedef struct {
    const ProtobufCMessageDescriptor *request, *response;
    QuerierAnswer *answer;
} QuerierMethod;

extern const QuerierMethod QUERIER_PROFILE_TYPES, QUERIER_LABEL_NAMES, QUERIER_LABEL_VALUES,
    QUERIER_MERGE_STACKTRACES, QUERIER_MERGE_SPAN_PROFILE, QUERIER_SELECT_SERIES;
