/* Puts a thread that computes for long behind those that have just woken. It does nothing but on
 * Linux, where each thread has a priority of its own. */
#pragma once

#include <stdint.h>

/* Any thread may use it, while its own lives. */
typedef struct {
    int id, clock;
} ThreadHandle;

ThreadHandle thread_handle(void);

int64_t thread_cpu_ns(ThreadHandle thread);

/* Makes the thread so much nicer than the process, and from Linux 6.12 on lets any thread that
 * wakes take its processor at once. It cannot be undone, and threads that it starts inherit it. */
void thread_lower_priority(ThreadHandle thread, int niceness);
