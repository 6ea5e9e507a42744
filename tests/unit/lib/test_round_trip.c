/* Exporting and reading back changes nothing. */
#include "lib/formats/declared_type.h"
#include "lib/formats/format.h"
#include "tests/unit/support/test.h"

#define SEEDS 500
#define PICK(random, array) (array)[g_rand_int_range(random, 0, G_N_ELEMENTS(array))]

/* Each could be taken for something else by a reader. */
static const char *const NAMES[] = {
    "main",         "total",
    "worker 3",     "worker 4",
    "Error",        "# HELP x y",
    "//go:nosplit", "<html>",
    "{\"a\": 1}",   "12",
    "PERFILE2",     "port:",
    "a, b",         "2026-01-01 10:00:00",
    "@[",           "]:",
    "吉田𠮷",       "f(int)\\n",
    "a b c d e f",  "KILN",
    "heap_v2/1 t",
};

static const ProfileType TYPES[] = {
    {"cpu", "nanoseconds", TYPE_SUM},        {"cpu", "milliseconds", TYPE_SUM},
    {"inuse_space", "bytes", TYPE_SNAPSHOT}, {"inuse_space", "kilobytes", TYPE_SNAPSHOT},
    {"goroutines", "count", TYPE_SNAPSHOT},  {"samples", "count", TYPE_SUM},
    {"samples", "millicount", TYPE_SUM},     {"open_files", "count", TYPE_SNAPSHOT},
    {"live_retries", "count", TYPE_SUM},     {"energy", "joules", TYPE_SUM},
};

static void add_random_samples(Profile *profile, GRand *random)
{
    int depths = g_rand_int_range(random, 2, 7), least = g_rand_boolean(random) ? 1 : -500;
    bool is_large = g_str_equal(profile->type.unit, "nanoseconds") && g_rand_boolean(random);
    for (int count = 1 << g_rand_int_range(random, 0, 7); count > 0; count--) {
        StackId stack = STACK_ROOT;
        for (int depth = g_rand_int_range(random, 0, depths); depth > 0; depth--)
            stack = stack_table_push(
                profile->table, stack,
                stack_table_add_named_frame(profile->table, PICK(random, NAMES), FRAME_NATIVE));
        int64_t value = g_rand_int_range(random, least, 1000) | 1;
        profile_add(profile, stack, NO_LABELS, is_large ? value + (INT64_C(1) << 55) : value);
    }
    profile_compact(profile);
}

static Profile *random_profile(unsigned seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    Profile *profile = profile_new(PICK(random, TYPES), NULL);
    while (!profile->samples->len)
        add_random_samples(profile, random);
    profile->pod_time = g_rand_int(random);
    if (g_rand_boolean(random)) {
        profile->from = 1790000000 * NS_PER_SECOND + g_rand_int(random);
        profile->to = profile->from + g_rand_int(random);
        profile->covered = g_rand_boolean(random) ? (profile->to - profile->from) / 3 : 0;
    }
    if (g_rand_boolean(random))
        profile_warn(profile, "an \"agent\" is silent");
    return profile;
}

/* Each stack's names, to its value. */
static json_t *totals_of(const Profile *profile)
{
    const StackTable *table = profile->table;
    json_t *totals = json_object();
    for (unsigned i = 0; i < profile->samples->len; i++) {
        Sample sample = profile_samples(profile)[i];
        g_autoptr(GString) key = g_string_new(NULL);
        for (StackId id = sample.stack; id != STACK_ROOT;
             id = stack_table_stacks(table)[id].caller) {
            Frame frame = stack_table_frames(table)[stack_table_stacks(table)[id].frame];
            StringId name = stack_table_functions(table)[frame.function].name;
            g_string_append_printf(key, "%s\n", stack_table_string(table, name));
        }
        json_int_t before = json_integer_value(json_object_get(totals, key->str));
        json_object_set_new(totals, key->str, json_integer(before + sample.value));
    }
    return totals;
}

static ProfileFile *export_and_read(const Profile *profile, OutputFormat format, unsigned seed)
{
    g_autoptr(GBytes) bytes = format_encode(profile, format, NULL);
    g_autoptr(GError) error = NULL;
    ProfileFile *file = format_decode(bytes, &error);
    if (!file)
        fail_msg("seed %u, format %d: %s", seed, format, error->message);
    assert_int_equal(file->profiles->len, 1);
    g_autoptr(json_t) expected = totals_of(profile), found = totals_of(file->profiles->pdata[0]);
    if (!json_equal(expected, found))
        fail_msg("seed %u, format %d: %s became %s", seed, format, json_to_text(expected),
                 json_to_text(found));
    return file;
}

static void assert_same_type(const Profile *read, const Profile *profile)
{
    assert_string_equal(read->type.name, profile->type.name);
    assert_string_equal(read->type.unit, profile->type.unit);
    assert_int_equal(read->type.kind, profile->type.kind);
}

static void test_pprof_speedscope_and_kiln_keep_everything(void **state)
{
    const OutputFormat formats[] = {OUTPUT_PPROF, OUTPUT_SPEEDSCOPE, OUTPUT_KILN};
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        g_autoptr(Profile) profile = random_profile(seed);
        for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
            g_autoptr(ProfileFile) file = export_and_read(profile, formats[i], seed);
            const Profile *read = file->profiles->pdata[0];
            assert_same_type(read, profile);
            assert_int_equal(read->from, profile->from);
            assert_int_equal(read->to, profile->to);
            assert_int_equal(read->pod_time, profile->pod_time);
            assert_int_equal(read->covered, profile->covered);
            assert_int_equal(read->warnings->len, profile->warnings->len);
            if (read->warnings->len)
                assert_string_equal(read->warnings->pdata[0], profile->warnings->pdata[0]);
        }
    }
}

static void test_folded_stacks_keep_their_values_and_are_told_their_type(void **state)
{
    for (unsigned seed = 0; seed < 10 * SEEDS; seed++) {
        g_autoptr(Profile) profile = random_profile(seed);
        g_autoptr(ProfileFile) file = export_and_read(profile, OUTPUT_FOLDED, seed);
        assert_int_equal(file->skipped, 0);

        const KnownType *known = known_type(profile->type.name);
        g_autofree char *type = g_strconcat(profile->type.name, ":", profile->type.unit, NULL);
        if (known && g_str_equal(known->type.unit, profile->type.unit))
            assert_same_type(declared_type_pick(file, type, NULL), profile);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_pprof_speedscope_and_kiln_keep_everything),
        cmocka_unit_test(test_folded_stacks_keep_their_values_and_are_told_their_type),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
