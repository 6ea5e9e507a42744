/* What is stored: profiles, labels and types. */
#pragma once

#include "collector/query/context.h"

QueryAnswer catalog_profiles, catalog_labels, catalog_types;
