/* The values of a label, ranked by what they cost. */
#pragma once

#include "collector/query/context.h"

QueryAnswer ranking_answer;
