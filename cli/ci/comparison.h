/* The result of `ci compare`, in each form that it is written in. */
#pragma once

#include "cli/ci/side.h"
#include "lib/formats/format.h"
#include "lib/gate/gate.h"

/* All borrowed. */
typedef struct {
    const Side *base, *side;
    const GateOptions *options;
    const Gate *gate;
    const char *type, *unit; /* the base unit */
    const GPtrArray *warnings;
} Comparison;

/* One sentence with the verdict and its reason. It holds no name from the profiles. */
char *comparison_verdict(const Comparison *comparison);

/* `limit` bounds the rows, and 0 is all. */
void comparison_write_table(const Comparison *comparison, unsigned limit, GString *out);
void comparison_write_markdown(const Comparison *comparison, unsigned limit, GString *out);
void comparison_write_json(const Comparison *comparison, unsigned limit, GString *out);

/* A differential flame graph of the mean runs, as HTML or SVG, net of the common change. */
GBytes *comparison_draw(const Comparison *comparison, OutputFormat format, GError **error);
