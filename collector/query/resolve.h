/* Takes a search through every step that narrows it: its revision, its type and its profiles. */
#pragma once

#include "collector/query/selection.h"

/* Borrows its arguments. */
Selection *selection_resolve(const QueryContext *context, const Search *search, GError **error);
