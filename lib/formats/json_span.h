/* Walks JSON in place. A parsed tree would take twenty times the file's size in memory.
 *
 * A value is the span of its text, and is empty where it is missing. Structure is checked only as
 * far as it takes to find the values. */
#pragma once

#include "lib/formats/span.h"
#include "lib/profile/stack_table.h"

/* Whether the text is one object or array, with nothing cut off or left over. */
bool json_span_is_whole(Span text);

/* Finds the members of these `names`, which end with NULL. A member that is cut off is all the rest
 * of the text. */
void json_span_members(Span object, const char *const *names, Span *values);

/* Steps through an array: `for (Span rest = json_span_items(a), item; json_span_next(&rest,
 * &item);)`. Anything else has no items. */
Span json_span_items(Span array);
bool json_span_next(Span *rest, Span *item);

/* The empty string for anything but a string. */
StringId json_span_string(Span value, StackTable *table);
