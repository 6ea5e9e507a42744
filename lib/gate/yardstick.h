/* Measures each function against the others, which a slower runner slows just as much. Functions
 * that changed by themselves are left out of "the others", so one that got faster does not make the
 * rest look slower. */
#pragma once

#include "lib/gate/trial.h"

typedef struct {
    Evidence self;  /* against the steady functions but this one */
    Evidence total; /* against their time outside this one */
} FunctionEvidence;

typedef struct {
    FunctionEvidence *functions; /* by site */
    Evidence whole;              /* of a run, as it is */
    Evidence steady;             /* of the steady functions together, as it is */
} Measures;

Measures measures_take(const Trial *trial);
void measures_clear(Measures *measures);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Measures, measures_clear)
