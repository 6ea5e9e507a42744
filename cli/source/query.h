/* Asks the collector about a source of the kind SOURCE_QUERY. The routes are in
 * docs/reference/api.md. */
#pragma once

#include "cli/source/source.h"

typedef enum {
    QUERY_SERIES,   /* the selector and the range */
    QUERY_PROFILES, /* and the type and the sampling */
    QUERY_STACKS,   /* and the filters */
} QueryDepth;

/* "/api/v1/ROUTE?query=...", for url_append_query to add to. */
GString *query_path(const Source *source, const char *route, QueryDepth depth);

void query_append_number(GString *path, const char *name, unsigned number);

/* The names of the source's types: a borrowed array. A file has them once it is loaded. */
json_t *source_types(Source *source, GError **error);

/* Sets the members for the filter flags, as a subscription takes them. */
void query_add_filters(const Args *args, json_t *object);

bool query_has_filters(const Args *args);

/* Shows a warning of the collector's, unless it only says that nothing matched. */
void query_warn(const char *warning);
bool query_warning_is_news(const char *warning);
