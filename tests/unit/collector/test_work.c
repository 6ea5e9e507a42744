/* Work reserves here without taking, so the limit can be far above what the process holds. */
#include "tests/unit/support/test.h"

#include <stdatomic.h>

#include "collector/memory/work.h"
#include "lib/base/error.h"

#define GIB ((size_t)1 << 30)
#define LIMIT (1000 * GIB)

typedef struct {
    Work work;
    size_t bytes;
    atomic_bool has_room, may_end;
    atomic_uint attempts;
    GThread *thread;
    GError *error;
} Job;

static void await(const atomic_bool *flag)
{
    while (!*flag)
        g_usleep(1000);
}

static bool attempt(void *data, GError **error)
{
    Job *job = data;
    job->attempts++;
    if (!memory_reserve(job->bytes, error))
        return false;
    job->has_room = true;
    while (!job->may_end && memory_reserve(0, NULL))
        g_usleep(1000);
    job->has_room = false;
    return work_settle(error);
}

static void *run(void *data)
{
    Job *job = data;
    work_run(&job->work, attempt, job, &job->error);
    return NULL;
}

static void start(Job *job)
{
    job->thread = g_thread_new("job", run, job);
    await(&job->has_room);
}

static void finish(Job *job)
{
    job->may_end = true;
    g_thread_join(job->thread);
    assert_no_error(job->error);
}

static void test_work_that_cannot_fit_alone_is_refused_at_once(void **state)
{
    Job job = {{"a"}, 900 * GIB};
    run(&job);
    assert_error_contains(job.error, "memory limit of 1024000 MiB");
    assert_int_equal(job.error->code, KILN_ERROR_LIMIT);
    assert_int_equal(job.attempts, 1);
    g_error_free(job.error);
}

static void test_work_that_fits_together_runs_together(void **state)
{
    Job first = {{"a"}, 400 * GIB}, second = {{"a"}, 400 * GIB};
    start(&first);
    start(&second);
    finish(&first);
    finish(&second);
    assert_int_equal(first.attempts + second.attempts, 2);
}

static void test_a_query_steps_back_for_a_write_and_runs_again(void **state)
{
    Job query = {{"a"}, 600 * GIB}, write = {{"b", true}, 600 * GIB};
    start(&query);
    start(&write);
    assert_false(query.has_room);
    finish(&write);
    await(&query.has_room);
    finish(&query);
    assert_int_equal(query.attempts, 2);
}

static void test_small_work_has_room_above_large_work(void **state)
{
    Job large = {{"a"}, 840 * GIB}, small = {{"b"}, 20 * GIB};
    start(&large);
    start(&small);
    finish(&small);
    finish(&large);
    assert_int_equal(large.attempts + small.attempts, 2);
}

static void test_optional_work_neither_waits_nor_makes_others_step_back(void **state)
{
    Job large = {{"a"}, 600 * GIB}, optional = {{"b", .optional = true}, 600 * GIB};
    start(&large);
    run(&optional);
    assert_int_equal(optional.error->code, KILN_ERROR_UNAVAILABLE);
    g_error_free(optional.error);
    finish(&large);
    assert_int_equal(large.attempts, 1);
}

int main(void)
{
    memory_set_limit(LIMIT);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_work_that_cannot_fit_alone_is_refused_at_once),
        cmocka_unit_test(test_work_that_fits_together_runs_together),
        cmocka_unit_test(test_a_query_steps_back_for_a_write_and_runs_again),
        cmocka_unit_test(test_small_work_has_room_above_large_work),
        cmocka_unit_test(test_optional_work_neither_waits_nor_makes_others_step_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
