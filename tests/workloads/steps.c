/* Short paths through each kind of frame, for a debugger to step through. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/workloads/spin.h"

static volatile long sink;

static KEEP_FRAME long leaf(long value)
{
    return value + sink;
}

static KEEP_FRAME long saves_registers(long a, long b, long c)
{
    long first = leaf(a), second = leaf(b);
    return first * second + leaf(c) + a + b + c;
}

/* The compiler gives it a frame on only one of its paths. */
static KEEP_FRAME long returns_early(long value)
{
    return value ? leaf(value) * value : 0;
}

static KEEP_FRAME long calls_last(long value)
{
    return leaf(leaf(value));
}

static KEEP_FRAME long large_frame(long value)
{
    volatile char room[100000];
    room[value] = 1;
    return leaf(room[value]) + 1;
}

static KEEP_FRAME long realigned(long size)
{
    _Alignas(128) volatile char aligned[128];
    volatile char *more = __builtin_alloca(size);
    aligned[0] = more[0] = 0;
    return leaf(aligned[0]) + more[0];
}

static KEEP_FRAME void frames(void)
{
    sink = saves_registers(1, 2, 3) + returns_early(0) + returns_early(1);
    sink = calls_last(1) + large_frame(1) + realigned(100);
}

static KEEP_FRAME int compare(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

/* Its calls go through the PLT, and the first time through the loader. */
static KEEP_FRAME void library(void)
{
    int numbers[] = {2, 1};
    sink = getppid();
    sink = bsearch(numbers, numbers, 1, sizeof *numbers, compare) != NULL;
}

static KEEP_FRAME void clock_reading(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    sink = now.tv_sec;
}

static KEEP_FRAME void handler(int number)
{
    sink = leaf(number) + 1;
}

static KEEP_FRAME void signalled(int flags)
{
    static char room[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = room, .ss_size = sizeof room}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
    raise(SIGUSR1);
    NO_TAIL_CALL();
}

static KEEP_FRAME void *worker(void *unused)
{
    sink = returns_early(1);
    return NULL;
}

/* The child shares the stack, so vfork keeps its return address in a register. */
static KEEP_FRAME void spawn(void)
{
    if (vfork() == 0) // NOLINT(clang-analyzer-security.insecureAPI.vfork)
        _exit(0);
    NO_TAIL_CALL();
}

int main(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler}, NULL);
    frames();
    library();
    library();
    clock_reading();
    clock_reading();
    signalled(0);
    signalled(SA_ONSTACK);
    pthread_t thread;
    pthread_create(&thread, NULL, worker, NULL);
    pthread_join(thread, NULL);
    spawn();
    return 0;
}
