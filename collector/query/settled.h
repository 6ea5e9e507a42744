/* The time up to which a selector's profiles have all arrived. A range that ends there gives the
 * same answer later. */
#pragma once

#include "collector/query/context.h"

QueryAnswer settled_answer;
