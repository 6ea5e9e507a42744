/* Explains an answer that holds nothing. */
#pragma once

#include "cli/source/source.h"

/* Sets an error that names the namespace, type and range that were searched and, as far as the
 * collector and the cluster can tell, the cause and the next step. */
void empty_explain(Source *source, GError **error);
