/* How many days the size limit will hold, if data goes on coming as it lately has. */
#pragma once

#include "collector/store/embedded/catalog.h"

/* NAN with no limit, and until there is enough data to tell. */
typedef struct {
    double days;           /* with all but the newest thinned as far as can be */
    double unthinned_days; /* with nothing thinned */
} Outlook;

/* `listed` is the catalog's list. */
Outlook outlook_of(const GArray *listed, uint64_t limit, int64_t now);
