/* Commits the fault that its argument names, or with "none" shares data in each right way, to show
 * that the sanitizers see the one and pass the other. */
#include <glib.h>
#include <limits.h>

static GMutex lock;
static GHashTable *table;
static int counter;

static void *count(void *mutex)
{
    if (mutex)
        g_mutex_lock(mutex);
    counter++;
    if (mutex)
        g_mutex_unlock(mutex);
    return NULL;
}

static void *insert(void *unused)
{
    g_hash_table_add(table, &counter);
    return NULL;
}

static void *read_and_unref(void *array)
{
    g_assert_cmpint(g_array_index((GArray *)array, int, 0), ==, 1);
    g_array_unref(array);
    return NULL;
}

static void increment(void *number, void *unused)
{
    ++*(int *)number;
}

static void in_two_threads(GThreadFunc function, void *first, void *second)
{
    GThread *threads[] = {g_thread_new("a", function, first), g_thread_new("b", function, second)};
    g_thread_join(threads[0]);
    g_thread_join(threads[1]);
}

static void share_rightly(void)
{
    in_two_threads(count, &lock, &lock);
    GArray *array = g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(int)), &(int){1}, 1);
    in_two_threads(read_and_unref, g_array_ref(array), array);
    GThreadPool *pool = g_thread_pool_new(increment, NULL, 2, TRUE, NULL);
    counter++;
    g_thread_pool_push(pool, &counter, NULL);
    g_thread_pool_free(pool, FALSE, TRUE);
    g_assert_cmpint(counter, ==, 4);
}

static void *leak(void *unused)
{
    g_string_append_c(g_string_new(NULL), 'x');
    return NULL;
}

int main(int argc, char **argv)
{
    static GMutex another;
    table = g_hash_table_new(NULL, NULL);
    g_hash_table_add(table, &counter);
    g_autofree char *fault = g_strdup(argv[1]);
    if (g_str_equal(fault, "none"))
        share_rightly();
    else if (g_str_equal(fault, "no-lock"))
        in_two_threads(count, NULL, NULL);
    else if (g_str_equal(fault, "wrong-lock"))
        in_two_threads(count, &lock, &another);
    else if (g_str_equal(fault, "shared-table"))
        in_two_threads(insert, NULL, NULL);
    else if (g_str_equal(fault, "leak"))
        in_two_threads(leak, NULL, NULL);
    else if (g_str_equal(fault, "overrun"))
        return fault[strlen(fault) + 1];
    else if (g_str_equal(fault, "overflow"))
        return INT_MAX - 1 + argc;
    return 0;
}
