/* Burns CPU under one kind of stack that is hard to unwind, until it is killed.
 *
 *     shapes SHAPE [ARGUMENT] */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/workloads/spin.h"

#define ROUNDS 100000

static volatile int forever = 1;

SPINNER(spin)

static KEEP_FRAME void burn(void)
{
    while (forever)
        spin(ROUNDS);
    NO_TAIL_CALL();
}

static KEEP_FRAME void recurse(long depth)
{
    if (depth > 1)
        recurse(depth - 1);
    else
        burn();
    NO_TAIL_CALL();
}

static KEEP_FRAME void deep(const char *depth)
{
    recurse(strtol(depth, NULL, 10));
    NO_TAIL_CALL();
}

/* Frames that are huge, of variable size, and realigned. */
static KEEP_FRAME void realigned(size_t size)
{
    _Alignas(128) volatile char aligned[128];
    volatile char *more = __builtin_alloca(size);
    aligned[0] = more[0] = 0;
    burn();
    (void)aligned[0];
}

static KEEP_FRAME void large(const char *unused)
{
    volatile char room[1 << 20];
    room[0] = 1;
    realigned(room[0] * 5000);
    (void)room[0];
}

static KEEP_FRAME void handler(int number)
{
    burn();
    NO_TAIL_CALL();
}

static KEEP_FRAME void interrupted(const char *alternate_stack)
{
    stack_t stack = {.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
    sigaltstack(&stack, NULL);
    struct sigaction action = {.sa_handler = handler, .sa_flags = alternate_stack ? SA_ONSTACK : 0};
    sigaction(SIGALRM, &action, NULL);
    ualarm(50000, 0);
    while (forever)
        continue;
}

static KEEP_FRAME void read_clock(const char *unused)
{
    for (struct timespec now; forever;)
        clock_gettime(CLOCK_MONOTONIC, &now);
}

static KEEP_FRAME void read_zeros(const char *unused)
{
    static char buffer[1 << 16];
    int fd = open("/dev/zero", O_RDONLY);
    while (read(fd, buffer, sizeof buffer) > 0)
        continue;
}

/* A call that does so little that much of its time is in the PLT stub. */
static KEEP_FRAME void call_library(const char *unused)
{
    for (volatile int value = 1; forever;)
        value = ffs(value);
}

static KEEP_FRAME int compare(const void *a, const void *b)
{
    spin(ROUNDS);
    return *(const int *)a - *(const int *)b;
}

static KEEP_FRAME void call_back(const char *unused)
{
    for (int numbers[64] = {0}; forever;)
        qsort(numbers, 64, sizeof *numbers, compare);
}

/* Loads each library in turn, and stays in the last. */
static KEEP_FRAME void load(const char *paths)
{
#ifndef NO_DLOPEN
    char *rest = strdup(paths);
    for (const char *path; (path = strsep(&rest, ","));) {
        void *library = dlopen(path, RTLD_NOW);
        void (*enter)(void) = dlsym(library, "plugin_enter");
        double end = seconds_on(CLOCK_PROCESS_CPUTIME_ID) + 0.3;
        while (!rest || seconds_on(CLOCK_PROCESS_CPUTIME_ID) < end)
            enter();
        dlclose(library);
    }
#endif
}

static KEEP_FRAME void *worker(void *name)
{
    prctl(PR_SET_NAME, name);
    burn();
    return NULL;
}

static KEEP_FRAME void threads(const char *main_exits)
{
    pthread_t thread;
    pthread_create(&thread, NULL, worker, "worker-a");
    pthread_create(&thread, NULL, worker, "worker-b");
    if (main_exits) {
        usleep(200000);
        pthread_exit(NULL);
    }
    pthread_join(thread, NULL);
}

static KEEP_FRAME void rename_often(const char *unused)
{
    for (unsigned serial = 0; forever; serial++) {
        char name[16];
        snprintf(name, sizeof name, "job-%u", serial % 100000);
        prctl(PR_SET_NAME, name);
        spin(ROUNDS);
    }
}

static KEEP_FRAME void forked(const char *unused)
{
    if (fork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        burn();
    }
    pause();
}

static KEEP_FRAME void spawn_often(const char *unused)
{
    while (forever) {
        if (vfork() == 0) // NOLINT(clang-analyzer-security.insecureAPI.vfork): it is the test
            _exit(0);
        wait(NULL);
    }
}

/* As a JIT would: code in no file, which keeps a frame pointer and calls its argument. */
static KEEP_FRAME void generated(const char *unused)
{
#ifdef __aarch64__
    /* stp x29, x30, [sp, #-16]!; mov x29, sp; blr x0 */
    static const unsigned code[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0};
#else
    /* push %rbp; mov %rsp, %rbp; call *%rdi */
    static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0xcc};
#endif
    char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, code, sizeof code);
    mprotect(page, 4096, PROT_READ | PROT_EXEC);
    __builtin___clear_cache(page, page + sizeof code);
    ((void (*)(void (*)(void)))page)(burn);
    NO_TAIL_CALL();
}

static KEEP_FRAME void brief(const char *unused)
{
    while (seconds_run() < 0.2)
        spin(10 * ROUNDS);
}

#define SHAPE(function)                                                                            \
    {                                                                                              \
#function, function                                                                        \
    }

static const struct {
    const char *name;
    void (*run)(const char *argument);
} SHAPES[] = {
    SHAPE(deep),       SHAPE(large),        SHAPE(interrupted), SHAPE(read_clock),
    SHAPE(read_zeros), SHAPE(call_library), SHAPE(call_back),   SHAPE(load),
    SHAPE(threads),    SHAPE(rename_often), SHAPE(forked),      SHAPE(generated),
    SHAPE(brief),      SHAPE(spawn_often),
};

int main(int argc, char **argv)
{
    for (size_t i = 0; argc > 1 && i < sizeof SHAPES / sizeof *SHAPES; i++) {
        if (strcmp(argv[1], SHAPES[i].name) == 0) {
            SHAPES[i].run(argv[2]);
            return 0;
        }
    }
    fputs("shapes: name a shape from tests/workloads/shapes.c\n", stderr);
    return 2;
}
