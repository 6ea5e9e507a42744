#include "lib/web/assets.h"

#include <string.h>

const WebAsset *web_asset_find(const char *name)
{
    for (const WebAsset *asset = WEB_ASSETS; asset->name; asset++)
        if (strcmp(asset->name, name) == 0)
            return asset;
    return NULL;
}
