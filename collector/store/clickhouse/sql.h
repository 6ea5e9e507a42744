/* Values as SQL. Only digits come out of these, so no value can be taken for anything else. */
#pragma once

#include <glib.h>
#include <inttypes.h>

/* An array of uint64_t. */
GArray *numbers_new(void);
void numbers_add(GArray *numbers, uint64_t number);

/* Sorts them, and drops repeats. */
void numbers_distinct(GArray *numbers);

static inline uint64_t numbers_at(const GArray *numbers, unsigned place)
{
    return g_array_index(numbers, uint64_t, place);
}

/* A condition: the column is one of the numbers. */
char *sql_in(const char *column, const GArray *numbers);

/* A UInt64: what `to` has at the place where `from` has the column's value. */
char *sql_lookup(const char *column, const GArray *from, const GArray *to);

/* A String. */
char *sql_text(const char *text);
