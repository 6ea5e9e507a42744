/* No flipped bit changes an answer of the embedded store unnoticed. KILN_TEST_SEED and
 * KILN_TEST_FLIPS widen the search. */
#include <glib/gstdio.h>

#include "lib/base/file.h"
#include "tests/unit/support/thin_rig.h"

#define DAY_END (T0 + NS_PER_DAY)
#define HOURS(count) (T0 + (count)*NS_PER_HOUR)
#define USUAL_FLIPS 24 /* of each file */

/* From each file's path to its bytes. */
static GHashTable *read_folder(Rig *rig)
{
    GHashTable *files =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
    g_autoptr(GPtrArray) paths = rig_files(rig, "*");
    for (unsigned i = 0; i < paths->len; i++)
        g_hash_table_insert(files, g_strdup(paths->pdata[i]),
                            file_read_limited(paths->pdata[i], 1 << 24, NULL));
    return files;
}

static void write_folder(Rig *rig, GHashTable *files, const char *flipped, size_t bit)
{
    rig_close(rig);
    g_autoptr(GPtrArray) paths = rig_files(rig, "*");
    for (unsigned i = 0; i < paths->len; i++)
        g_unlink(paths->pdata[i]);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, files);
    for (void *path, *bytes; g_hash_table_iter_next(&iterator, &path, &bytes);) {
        size_t size = g_bytes_get_size(bytes);
        g_autofree uint8_t *copy = g_memdup2(g_bytes_get_data(bytes, NULL), size);
        if (g_str_equal(path, flipped))
            copy[bit / 8] ^= 1 << bit % 8;
        assert_true(g_file_set_contents_full(path, size ? (char *)copy : "", size, 0, 0644, NULL));
    }
}

/* Every kind of file, as a collector that is killed leaves them: the last hour is in its log. */
static GHashTable *make_store(Rig *rig)
{
    rig->now = T0 + NS_PER_MINUTE;
    g_autoptr(GString) large = g_string_new(NULL);
    for (int i = 0; i < 100000; i++)
        g_string_append_printf(large, "%08x", g_int_hash(&(int){(int)(i * 2654435761u)}));
    rig_import(rig, T0, "namespace=large", g_string_append(large, " 1")->str);
    rig->now = HOURS(1);
    rig_limit(rig, 100000);
    rig_limit(rig, 0);

    rig_import(rig, T0 - NS_PER_DAY, "namespace=shop,service=ci", "test 5");
    rig->now = HOURS(7);
    for (int hour = 1; hour < 5; hour++) {
        for (int pod = 0; pod < (hour == 1 ? 4 : 1); pod++) {
            g_autofree char *labels = g_strdup_printf("namespace=shop,node=n1,pod=p%d", pod);
            rig_commit(rig, (StoreWindow){.node = "n1", HOURS(hour), .samples_dropped = 3}, labels,
                       "main;f 3, main;g{thread=io} 4", NULL);
        }
        rig_put(rig, HOURS(hour), "namespace=bank,pod=b", "main;h 7");
    }
    rig_push(rig, HOURS(5) - WINDOW_NS, HOURS(5) + WINDOW_NS, "namespace=shop,source=push",
             "pushed 8");
    rig_thin(rig, "bank", LEVEL_SIX_HOURS, T0);
    rig_thin(rig, "shop", LEVEL_MINUTE, HOURS(2));
    rig_advance(rig, NS_PER_HOUR);
    rig_reopen(rig);
    for (int i = 0; i < 3; i++)
        rig_put(rig, HOURS(7) + i * WINDOW_NS, "namespace=shop,pod=p0", "main;last 1");
    return read_folder(rig);
}

static const struct {
    const char *selector;
    int64_t from, to;
} QUESTIONS[] = {
    {"{}", T0 - NS_PER_DAY, DAY_END},
    {"{}", T0 - NS_PER_DAY, T0},
    {"{thread='io'}", HOURS(1), HOURS(1) + NS_PER_MINUTE},
    {"{pod='p2'}", HOURS(1), HOURS(2)},
    {"{namespace='shop'}", T0, HOURS(5) - WINDOW_NS},
    {"{namespace='bank'}", HOURS(2), HOURS(4)},
    {"{}", HOURS(5), HOURS(6)},
    {"{}", HOURS(7), HOURS(8)},
};

/* With its warnings. */
static const char *answer(Rig *rig, size_t number)
{
    const char *samples =
        rig_merged(rig, QUESTIONS[number].selector, QUESTIONS[number].from, QUESTIONS[number].to);
    char *text = g_strjoin(" / ", samples, rig_warnings(rig), NULL);
    g_ptr_array_add(rig->held, text);
    return text;
}

/* Whether it was noticed. An answer that does not tell of damage must be right. */
static bool check_answers(Rig *rig, const char **right)
{
    g_autoptr(GError) error = NULL;
    rig->store = embedded_store_open(&rig->options, &error);
    bool noticed = !rig->store;
    for (size_t i = 0; rig->store && i < G_N_ELEMENTS(QUESTIONS); i++) {
        const char *text = answer(rig, i);
        if (strstr(text, "was corrupt") || strstr(text, "was damaged"))
            noticed = true;
        else
            assert_string_equal(text, right[i]);
    }
    return noticed;
}

/* Most bytes are free space, so most flips go to the others, and some to the header. */
static size_t choose_bit(GRand *random, GBytes *file, unsigned round)
{
    size_t size;
    const uint8_t *bytes = g_bytes_get_data(file, &size);
    size = round % 6 ? size : MIN(size, 100);
    size_t at = g_rand_int(random) % size;
    while (round % 6 > 1 && !bytes[at])
        at = g_rand_int(random) % size;
    return at * 8 + g_rand_int(random) % 8;
}

static uint64_t number_from(const char *variable, uint64_t usual)
{
    return g_getenv(variable) ? g_ascii_strtoull(g_getenv(variable), NULL, 10) : usual;
}

static void ignore_log(const char *domain, GLogLevelFlags level, const char *text, void *data)
{
}

static void test_no_flipped_bit_changes_an_answer_unnoticed(void **state)
{
    Rig *rig = *state;
    g_random_set_seed(1);
    g_autoptr(GHashTable) files = make_store(rig);
    g_autoptr(GPtrArray) paths = rig_files(rig, "*");
    static const char *const kinds[] = {"*.db-wal", "*.db-witness", "*+6h-*.db", "*+thin-*.db",
                                        "deleted"};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        g_autoptr(GPtrArray) found = rig_files(rig, kinds[i]);
        assert_true(found->len);
    }
    const char *right[G_N_ELEMENTS(QUESTIONS)];
    for (size_t i = 0; i < G_N_ELEMENTS(QUESTIONS); i++)
        right[i] = answer(rig, i);
    write_folder(rig, files, "", 0);
    assert_false(check_answers(rig, right));

    g_log_set_default_handler(ignore_log, NULL);
    g_autoptr(GRand) random = g_rand_new_with_seed(number_from("KILN_TEST_SEED", 1));
    unsigned flips = 0, noticed = 0;
    for (unsigned i = 0; i < paths->len; i++) {
        GBytes *file = g_hash_table_lookup(files, paths->pdata[i]);
        for (unsigned round = 0;
             g_bytes_get_size(file) && round < number_from("KILN_TEST_FLIPS", USUAL_FLIPS);
             round++) {
            write_folder(rig, files, paths->pdata[i], choose_bit(random, file, round));
            noticed += check_answers(rig, right);
            flips++;
        }
    }
    print_message("%u flips: %u were reported, and the others changed no answer\n", flips, noticed);
    assert_in_range(noticed, flips / 3, flips);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(test_no_flipped_bit_changes_an_answer_unnoticed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
