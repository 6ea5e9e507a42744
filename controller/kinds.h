/* How each kind of object is watched and read. */
#pragma once

#include "controller/state.h"

typedef struct {
    const char *api_version;
    const char *resource;
    bool metadata_only;
    void *(*from_json)(json_t *object);
    GDestroyNotify free_item;
} KindInfo;

const KindInfo *kind_info(Kind kind);
