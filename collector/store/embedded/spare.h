/* Deleting one namespace's rows copies the other namespaces', so a full disk could lose only whole
 * files. While the disk is nearly full, the file `spare` holds the room for one such copy. */
#pragma once

#include "collector/store/embedded/catalog.h"

/* Makes, resizes or deletes it, as far as the disk allows. */
void spare_keep(Catalog *catalog);

/* Gives its room back to the disk. */
void spare_release(Catalog *catalog);
