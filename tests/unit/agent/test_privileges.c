#include "tests/unit/support/test.h"

#include <errno.h>
#include <sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/confine/capabilities.h"
#include "agent/privileges.h"

/* What `attempt` returns in a process that had CAP_SYS_ADMIN and gave it up. */
static int after_dropping(int (*attempt)(void))
{
    if (!(capabilities_effective() & CAPABILITY(SYS_ADMIN)))
        skip();
    pid_t pid = fork();
    if (pid == 0)
        _exit(privileges_drop(true, NULL) ? attempt() : 255);
    int status;
    assert_int_equal(waitpid(pid, &status, 0), pid);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

static int unshare_users(void)
{
    return unshare(CLONE_NEWUSER) == 0 ? 0 : errno;
}

static int clone_with(unsigned long flags)
{
    long pid = syscall(SYS_clone, flags | SIGCHLD, 0, 0, 0, 0);
    if (pid == 0)
        _exit(0);
    return pid > 0 ? 0 : errno;
}

static int clone_users(void)
{
    return clone_with(CLONE_NEWUSER);
}

static int clone_plainly(void)
{
    return clone_with(0);
}

static int raise_sys_admin(void)
{
    return capabilities_set_effective(CAPABILITY(SYS_ADMIN)) ? 0 : errno;
}

static void test_sys_admin_cannot_be_raised_again(void **state)
{
    assert_int_equal(after_dropping(raise_sys_admin), EPERM);
}

static void test_a_process_may_start_but_not_in_a_new_user_namespace(void **state)
{
    assert_int_equal(after_dropping(unshare_users), EPERM);
    assert_int_equal(after_dropping(clone_users), EPERM);
    assert_int_equal(after_dropping(clone_plainly), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_sys_admin_cannot_be_raised_again),
        cmocka_unit_test(test_a_process_may_start_but_not_in_a_new_user_namespace),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
