/* Spells a method as C# does: `Shop.Cart<T>.Add<U>`. All instantiations of a generic share its
 * name. The state machine of an async method or an iterator takes the name of that method. */
#pragma once

#include <glib.h>

#include "agent/managed/metadata.h"

/* Sets `name`. False if the metadata has no such row of methods. */
bool method_name_write(const Metadata *metadata, uint32_t row, GString *name);
