/* Tells an answer's reader about agents whose data should be in it, and is not. */
#pragma once

#include "collector/query/selection.h"

/* Warns of each silent agent that was, to the end, sampling something that the selector matches. */
bool silence_warn(Selection *selection, GError **error);
