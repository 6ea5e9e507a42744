/* The ways in which files and people spell units. */
#pragma once

/* Kiln's name for a unit, such as "microseconds" for "us", "µs" or "Microsecond". One that is not
 * known is returned as it is. */
const char *unit_usual_name(const char *spelling);
