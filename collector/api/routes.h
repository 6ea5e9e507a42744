/* Every route, with its permission and its handler. */
#pragma once

#include "collector/api/call.h"

/* Ends with a route that has no path. */
extern const Route ROUTES[];
