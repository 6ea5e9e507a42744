/* Divides a range into steps of time. */
#pragma once

#include <stdint.h>

#define DEFAULT_POINTS 200

int64_t count_steps(int64_t from, int64_t to, int64_t step);

/* The first round step of which `points` span the range. Such steps fall on the store's roll-ups,
 * and a moving range keeps its points. */
int64_t round_step(int64_t from, int64_t to, unsigned points);
