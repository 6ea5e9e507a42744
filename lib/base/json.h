/* jansson, with scope cleanup and lookups that tolerate missing members. */
#pragma once

#include <glib.h>
#include <jansson.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* The borrowed value at a dotted path such as "metadata.labels", or NULL. */
json_t *json_at(const json_t *object, const char *path);

/* The string at a dotted path, or NULL. */
const char *json_string_at(const json_t *object, const char *path);

/* A JSON string from any bytes: what is not UTF-8 becomes U+FFFD. */
json_t *json_text(const char *text);

/* Compact JSON, to be freed with g_free. */
char *json_to_text(const json_t *value);

/* Sets a member to a new array, and returns that, borrowed. */
json_t *json_add_array(json_t *object, const char *name);

/* The borrowed first element of an array whose string at `path` is `text`, or NULL. */
json_t *json_find(const json_t *array, const char *path, const char *text);
