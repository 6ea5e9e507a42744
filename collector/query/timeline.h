/* Usage over time, of everything or of one function. */
#pragma once

#include "collector/query/context.h"

QueryAnswer timeline_answer, timeline_history;
