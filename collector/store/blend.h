/* Adds up samples that count in part, and rounds the sums to integers. */
#pragma once

#include "collector/store/hasher.h"

typedef struct Blend Blend;

/* A dense one is faster, but takes memory for each stack of the table, and drops sample labels. */
Blend *blend_new(bool dense);
void blend_free(Blend *blend);

/* Returns whether the stack and labels are new to it. */
bool blend_add(Blend *blend, StackId stack, LabelSetId labels, long double value);

/* Appends the sums, each rounded up or down so that the total stays right. Which go up depends on
 * what they are, not on their ids. */
void blend_append_to(const Blend *blend, Hasher *hasher, GArray *samples);
