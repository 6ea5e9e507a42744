/* What the workloads share: functions that burn CPU under a name that a test knows. */
#pragma once

#include <time.h>

/* Keeps a function from being inlined, cloned or merged with one that has the same code. */
#ifdef __clang__
#define KEEP_FRAME __attribute__((noinline))
#else
#define KEEP_FRAME __attribute__((noipa))
#endif

#define NO_TAIL_CALL() __asm__ volatile("")

/* A round takes the same time in each spinner: it is one chain of multiplications, whatever the
 * loop's alignment. The array outgrows the red zone, so the function has a frame. */
#define SPINNER(name)                                                                              \
    static KEEP_FRAME void name(unsigned rounds)                                                   \
    {                                                                                              \
        volatile unsigned long kept[32];                                                           \
        unsigned long value = rounds;                                                              \
        while (rounds--)                                                                           \
            value = value * value + 1;                                                             \
        kept[0] = value;                                                                           \
        (void)kept[0];                                                                             \
    }

static inline double seconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* The thread's CPU time, for a caller that asks every few milliseconds. When a host pauses its
 * virtual machine, the kernel may charge the pause to the thread. Such a leap is left out. */
static inline double seconds_run(void)
{
    static double last, run;
    double now = seconds_on(CLOCK_THREAD_CPUTIME_ID);
    run += now - last < 0.01 ? now - last : 0.01;
    last = now;
    return run;
}
