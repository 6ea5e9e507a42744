/* A thread sleeps on a stack that is in FILE and not in memory. It then prints "ready".
 *
 *     paged-out FILE */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/workloads/spin.h"

#define STACK_BYTES (1 << 18)

static _Atomic pid_t sleeper;

static KEEP_FRAME void *sleep_for_ever(void *unused)
{
    sleeper = gettid();
    for (;;)
        pause();
    return NULL;
}

static int is_asleep(pid_t thread)
{
    char path[64], state = 0;
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", thread);
    FILE *file = fopen(path, "r");
    if (!file)
        return 0;
    int fields = fscanf(file, "%*s %*s %c", &state);
    fclose(file);
    return fields == 1 && state == 'S';
}

int main(int argc, char **argv)
{
    int file = argc == 2 ? open(argv[1], O_RDWR | O_CREAT, 0600) : -1;
    if (file < 0 || ftruncate(file, STACK_BYTES))
        return 2;
    void *stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, STACK_BYTES);
    pthread_t thread;
    if (stack == MAP_FAILED || pthread_create(&thread, &attributes, sleep_for_ever, NULL))
        return 1;
    while (!is_asleep(sleeper))
        usleep(1000);
    if (msync(stack, STACK_BYTES, MS_SYNC) || madvise(stack, STACK_BYTES, MADV_DONTNEED) ||
        posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED))
        return 1;
    puts("ready");
    fflush(stdout);
    return getchar() != EOF;
}
