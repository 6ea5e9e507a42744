#include "collector/scrape/shares.h"
#include "tests/unit/support/test.h"

#define PODS 900
#define NOW (1800000000 * NS_PER_SECOND)

/* `views` are those of the collectors a, b, c..., each such as "a b"; NULL ends them. */
static void set_views(Shares *shares, char self, const char *const *views, int64_t now)
{
    GHashTable *table =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_strfreev);
    for (int i = 0; views[i]; i++)
        g_hash_table_insert(table, g_strdup_printf("%c", 'a' + i), g_strsplit(views[i], " ", -1));
    shares_set(shares, (char[]){self, '\0'}, table, now);
}

/* Who scrapes each pod: a letter, or '-'. Fails if two do. */
static char *scrapers(const char *const *views)
{
    char *who = g_strnfill(PODS, '-');
    for (int i = 0; views[i]; i++) {
        g_autoptr(Shares) shares = shares_new();
        set_views(shares, (char)('a' + i), views, NOW);
        for (int pod = 0; pod < PODS; pod++) {
            g_autofree char *uid = g_strdup_printf("pod-%d", pod);
            if (shares_is_mine(shares, uid)) {
                assert_int_equal(who[pod], '-');
                who[pod] = (char)('a' + i);
            }
        }
    }
    return who;
}

static unsigned count(const char *who, char collector)
{
    unsigned pods = 0;
    for (; *who; who++)
        pods += *who == collector;
    return pods;
}

static void test_a_new_collector_takes_an_even_share_and_nothing_else_moves(void **state)
{
    g_autofree char *before = scrapers((const char *[]){"a b", "a b", NULL});
    g_autofree char *after = scrapers((const char *[]){"a b c", "a b c", "a b c", NULL});
    assert_int_equal(count(before, '-') + count(after, '-'), 0);
    for (const char *collector = "abc"; *collector; collector++)
        assert_in_range(count(after, *collector), 250, 350);
    for (int pod = 0; pod < PODS; pod++)
        assert_true(after[pod] == before[pod] || after[pod] == 'c');
}

static void test_no_pod_has_two_collectors_however_their_views_differ(void **state)
{
    const char *const all[] = {"", "a", "b", "c", "a b", "a c", "b c", "a b c"};
    for (unsigned i = 0; i < 8 * 8 * 8; i += 5)
        g_free(scrapers((const char *[]){all[i % 8], all[i / 8 % 8], all[i / 64], NULL}));

    g_autofree char *joining = scrapers((const char *[]){"a", "a b", NULL});
    assert_int_equal(count(joining, 'b'), 0);
}

static void test_shares_that_lapsed_start_anew(void **state)
{
    const char *const alone[] = {"a", NULL};
    g_autoptr(Shares) shares = shares_new();
    assert_false(shares_state(shares, NOW).valid);
    set_views(shares, 'a', alone, NOW);
    set_views(shares, 'a', alone, NOW + 1);
    assert_int_equal(shares_state(shares, NOW + 1).changed, NOW);

    int64_t later = NOW + 1 + SHARES_LEASE;
    assert_false(shares_state(shares, later).valid);
    set_views(shares, 'a', alone, later);
    assert_true(shares_state(shares, later).valid);
    assert_int_equal(shares_state(shares, later).valid_since, later);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_new_collector_takes_an_even_share_and_nothing_else_moves),
        cmocka_unit_test(test_no_pod_has_two_collectors_however_their_views_differ),
        cmocka_unit_test(test_shares_that_lapsed_start_anew),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
