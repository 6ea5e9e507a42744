/* Fixed work in twenty functions of five kinds, which a busy machine slows down differently.
 *
 *     stages ROUNDS...    that many rounds in each function, spread over many requests
 *     stages              prints each function's name, and the CPU seconds that a round takes */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/workloads/spin.h"

#define WORDS (1U << 20)
#define REQUESTS 200
#define CALIBRATION_ROUNDS 200000
#define CALIBRATION_PASSES 20

static uint32_t words[WORDS];
static volatile uint64_t kept;

#define NEXT(state) ((state) = (state)*6364136223846793005U + 1442695040888963407U)

/* `step` is one round, on `state`, `sum` and `real`; `mask` bounds the memory that it touches. */
#define STAGE(name, bits, step)                                                                    \
    static KEEP_FRAME void name(unsigned long rounds)                                              \
    {                                                                                              \
        const uint32_t mask = (1U << (bits)) - 1;                                                  \
        uint64_t state = kept | 1, sum = 0;                                                        \
        double real = 1;                                                                           \
        for (unsigned long i = 0; i < rounds; i++)                                                 \
            (step);                                                                                \
        kept = state + sum + (uint64_t)real + mask;                                                \
    }

#define HASH(name, bits) STAGE(name, bits, state = (state ^ words[i & mask]) * 1099511628211U)
#define CHASE(name, bits) STAGE(name, bits, sum = words[(sum + i) & mask])
#define DIVIDE(name, bits) STAGE(name, bits, real = 1 + words[i & mask] / (real + 3))
#define COUNT(name, bits) STAGE(name, bits, words[NEXT(state) >> 40 & mask]++)
#define BRANCH(name, bits)                                                                         \
    STAGE(name, bits, NEXT(state) >> 63 ? kept = i : (sum += words[i & mask]))

#define FOUR(each, kind, name)                                                                     \
    each(kind, name##_4k, 10) each(kind, name##_64k, 14) each(kind, name##_512k, 17)               \
        each(kind, name##_4m, 20)
#define ALL(each)                                                                                  \
    FOUR(each, HASH, hash)                                                                         \
    FOUR(each, CHASE, chase)                                                                       \
    FOUR(each, DIVIDE, divide) FOUR(each, COUNT, count) FOUR(each, BRANCH, branch)

#define DEFINE(kind, name, bits) kind(name, bits)
#define LIST(kind, name, bits) {#name, name},

ALL(DEFINE)

static const struct {
    const char *name;
    void (*run)(unsigned long rounds);
} STAGES[] = {ALL(LIST)};

#define STAGE_COUNT (int)(sizeof STAGES / sizeof *STAGES)

static void calibrate(void)
{
    double seconds[STAGE_COUNT] = {0};
    for (int turn = 0; turn < CALIBRATION_PASSES * STAGE_COUNT; turn++) {
        double start = seconds_on(CLOCK_THREAD_CPUTIME_ID);
        STAGES[turn % STAGE_COUNT].run(CALIBRATION_ROUNDS);
        seconds[turn % STAGE_COUNT] += seconds_on(CLOCK_THREAD_CPUTIME_ID) - start;
    }
    for (int i = 0; i < STAGE_COUNT; i++)
        printf("%s %g\n", STAGES[i].name, seconds[i] / CALIBRATION_PASSES / CALIBRATION_ROUNDS);
}

int main(int argc, char **argv)
{
    uint64_t state = 1;
    for (unsigned i = 0; i < WORDS; i++)
        words[i] = NEXT(state) >> 32;
    if (argc == 1)
        calibrate();

    /* Requests vary in length, so that they cannot keep step with a sampling timer. */
    for (int request = 0; request < REQUESTS; request++) {
        double size = (0.5 + (double)(NEXT(state) >> 40) / (1U << 24)) / REQUESTS;
        for (int i = 0; i < STAGE_COUNT && i + 1 < argc; i++)
            STAGES[i].run((unsigned long)(strtod(argv[i + 1], NULL) * size));
    }
    return 0;
}
