#include "collector/access/memo.h"
#include "tests/unit/support/test.h"

static const MemoLimits LASTING = {NS_PER_HOUR, NS_PER_HOUR, 1 << 20};

/* Answers with how often it has been asked. */
static char *count(const void *question, GError **error)
{
    int calls = g_atomic_int_add((int *)question, 1) + 1;
    return g_strdup_printf("%d", calls);
}

static char *count_slowly(const void *question, GError **error)
{
    g_usleep(50000);
    return count(question, error);
}

static char *refuse(const void *question, GError **error)
{
    fail_with(error, KILN_ERROR_DENIED, "refusal %d", ++*(int *)question);
    return NULL;
}

static void assert_answer(Memo *memo, const char *key, int *calls, const char *expected)
{
    g_autofree char *answer = memo_get(memo, key, count, calls, NULL);
    assert_string_equal(answer, expected);
}

static void test_answers_and_errors_each_have_their_lifetime(void **state)
{
    g_autoptr(Memo) memo = memo_new((MemoLimits){NS_PER_HOUR, 0, 1 << 20});
    int calls = 0;
    assert_answer(memo, "a", &calls, "1");
    g_autoptr(GError) error = NULL;
    assert_null(memo_get(memo, "b", refuse, &calls, &error));
    assert_error_contains(error, "refusal 2");
    assert_answer(memo, "b", &calls, "3");
    assert_answer(memo, "a", &calls, "1");
}

static void test_the_oldest_go_at_the_bound(void **state)
{
    g_autoptr(Memo) memo = memo_new((MemoLimits){NS_PER_HOUR, NS_PER_HOUR, 600});
    int calls = 0;
    assert_answer(memo, "a", &calls, "1");
    assert_answer(memo, "b", &calls, "2");
    assert_answer(memo, "c", &calls, "3");
    assert_answer(memo, "b", &calls, "2");
    assert_answer(memo, "a", &calls, "4");
}

typedef struct {
    Memo *memo;
    int calls;
} Race;

static void *ask_slowly(void *data)
{
    Race *race = data;
    return memo_get(race->memo, "a", count_slowly, &race->calls, NULL);
}

static void test_threads_share_one_call(void **state)
{
    g_autoptr(Memo) memo = memo_new(LASTING);
    Race race = {memo};
    GThread *threads[8];
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
        threads[i] = g_thread_new("ask", ask_slowly, &race);
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++) {
        g_autofree char *answer = g_thread_join(threads[i]);
        assert_string_equal(answer, "1");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_answers_and_errors_each_have_their_lifetime),
        cmocka_unit_test(test_the_oldest_go_at_the_bound),
        cmocka_unit_test(test_threads_share_one_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
