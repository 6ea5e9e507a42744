/* multipart/form-data, on a whole body. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define MAX_FORM_PARTS 16

/* `content_type` may be NULL. */
bool multipart_recognize(const char *content_type);

/* Each part's name to its GBytes, which share the body's memory. */
GHashTable *multipart_split(const char *content_type, GBytes *body, GError **error);
