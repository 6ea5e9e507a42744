/* Counts that may have a fraction, which is kept to six decimal places. */
#pragma once

#include "lib/formats/span.h"
#include "lib/profile/profile.h"

typedef struct {
    int64_t whole;
    int32_t millionths; /* of the same sign */
} Count;

/* Reads "12", "-3", "12.5" or "1.2e6". */
bool count_parse(Span text, Count *count);
bool count_from_real(double value, Count *count);

/* Fills an empty profile, which it borrows. */
typedef struct {
    Profile *profile;
    GArray *millionths; /* of int32_t, for each sample up to the last with a fraction */
} Counts;

void counts_add(Counts *counts, StackId stack, LabelSetId labels, Count count);

/* Moves the profile from "count" to the coarsest unit that holds every fraction. */
bool counts_finish(Counts *counts, GError **error);

void counts_clear(Counts *counts);
