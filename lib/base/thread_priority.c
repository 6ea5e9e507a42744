#include "lib/base/thread_priority.h"

#ifdef __linux__
#include <pthread.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/time.h"

/* The kernel lets a thread finish its slice of time, unless the one that wakes has a shorter one.
 * The default is at most 3 ms. */
#define LONG_SLICE_NS (4 * NS_PER_MS)

/* The kernel's struct sched_attr. Its header clashes with the C library's before Linux 6.6. */
typedef struct {
    uint32_t size, policy;
    uint64_t flags;
    int32_t niceness;
    uint32_t priority;
    uint64_t slice, deadline, period;
} Scheduling;

ThreadHandle thread_handle(void)
{
    ThreadHandle thread = {gettid()};
    pthread_getcpuclockid(pthread_self(), &thread.clock);
    return thread;
}

int64_t thread_cpu_ns(ThreadHandle thread)
{
    struct timespec used = {0};
    clock_gettime(thread.clock, &used);
    return used.tv_sec * NS_PER_SECOND + used.tv_nsec;
}

void thread_lower_priority(ThreadHandle thread, int niceness)
{
    Scheduling settings = {0};
    if (syscall(SYS_sched_getattr, getpid(), &settings, sizeof settings, 0) != 0)
        return;
    settings.niceness += niceness;
    settings.slice = LONG_SLICE_NS;
    syscall(SYS_sched_setattr, thread.id, &settings, 0);
}
#else
ThreadHandle thread_handle(void)
{
    return (ThreadHandle){0};
}

int64_t thread_cpu_ns(ThreadHandle thread)
{
    return 0;
}

void thread_lower_priority(ThreadHandle thread, int niceness)
{
}
#endif
