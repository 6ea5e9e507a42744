/* The files of the web UI, which the build makes from web/. */
#pragma once

#include <stddef.h>

typedef struct {
    const char *name; /* "app.js" */
    const char *media_type;
    const char *text;
    size_t size;
} WebAsset;

/* Ends with an entry that has no name. */
extern const WebAsset WEB_ASSETS[];

/* NULL if there is none of that name. */
const WebAsset *web_asset_find(const char *name);
