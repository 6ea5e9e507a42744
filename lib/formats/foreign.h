/* Names what people bring and Kiln does not read. Each function returns the rest of a sentence
 * that starts "this is ", with the way to convert the file, or NULL. */
#pragma once

#include "lib/formats/span.h"

/* By its first bytes. It is certain, whatever else the file holds. */
const char *foreign_binary(GBytes *bytes);

/* By the words near its start, which the names in a profile could hold too. */
const char *foreign_text(Span text);
