#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/process/procfs.h"
#include "agent/runtimes/common/process_memory.h"
#include "tests/unit/support/test.h"

static uint64_t known = 0x1122334455667788;

static void *stay(void *unused)
{
    return pause() ? NULL : unused;
}

static void test_a_process_is_read_after_its_first_thread_has_ended(void **state)
{
    int go[2];
    assert_int_equal(pipe(go), 0);
    pid_t child = fork();
    if (child == 0) {
        pthread_create(&(pthread_t){0}, NULL, stay, NULL);
        syscall(SYS_exit, read(go[0], &(char){0}, 1));
    }
    ProcessMemory early = process_memory_open(child, 1);
    uint64_t before = peek_pointer(&early, (uintptr_t)&known);
    assert_int_equal(write(go[1], "", 1), 1);
    while (procfs_has_program(child))
        g_usleep(1000);
    ProcessMemory late = process_memory_open(child, 1);
    uint64_t after[] = {peek_pointer(&early, (uintptr_t)&known),
                        peek_pointer(&late, (uintptr_t)&known)};
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);

    assert_int_equal(before, known);
    assert_int_equal(after[0], known);
    assert_int_equal(after[1], known);
    process_memory_close(&early);
    process_memory_close(&late);
}

static void test_a_pointer_to_the_end_of_memory_reads_nothing(void **state)
{
    ProcessMemory memory = process_memory_open(getpid(), 1);
    for (uint64_t before_end = 1; before_end <= 8192; before_end *= 2) {
        memory.failed = false;
        assert_int_equal(peek_pointer(&memory, -before_end), 0);
        assert_true(memory.failed);
    }
    process_memory_close(&memory);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_process_is_read_after_its_first_thread_has_ended),
        cmocka_unit_test(test_a_pointer_to_the_end_of_memory_reads_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
