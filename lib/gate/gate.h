/* Decides whether new runs are slower than base runs. docs/internals/gate.md gives the method. */
#pragma once

#include "lib/gate/trial.h"

/* The chance that identical code fails, over all of one comparison's tests. */
#define GATE_ERROR_RATE 0.01

/* Shares: 0.1 is 10%. */
typedef struct {
    double threshold; /* the least growth that is a regression */
    double min_share; /* smaller functions are not tested */
    bool ignore_whole;
} GateOptions;

/* The worst first. */
typedef enum {
    VERDICT_REGRESSION,
    VERDICT_UNDECIDED,
    VERDICT_MOVED, /* it grew only by time that had another name */
    VERDICT_IMPROVED,
    VERDICT_PASS,
} Verdict;

const char *verdict_name(Verdict verdict);

/* Values are for one run, in the type's base unit. */
typedef struct {
    const Site *site; /* NULL for the whole run */
    bool with_callees;
    double base, value;
    double growth; /* net of the common change; INFINITY for a new function */
    double excess; /* the same as an amount */
    double noise;  /* the least growth that this test could tell from chance */
    double chance;
    Verdict verdict;
} Finding;

typedef struct {
    Verdict verdict; /* regression, undecided or pass */
    char *doubt;     /* for undecided: what is lacking */
    Finding whole;
    double common_factor; /* new over base, for the functions that did not change by themselves */

    /* Of Finding, by verdict and then by the size of the excess. Each tested function's self is
     * here. Its total is only where that regressed, and no callee explains it. */
    GArray *findings;
    Trial *owner;
} Gate;

/* Each side has at least one Profile, and all have one base unit. */
Gate *gate_new(const GPtrArray *base, const GPtrArray *runs, const GateOptions *options);
void gate_free(Gate *gate);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Gate, gate_free)
