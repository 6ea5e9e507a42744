/* The gate's error rate and power, in seeded simulations of programs whose truth is known. */
#include <math.h>

#include "lib/gate/gate.h"
#include "tests/unit/support/test.h"

#define FUNCTIONS 30
#define PERIOD 1001001

static const GateOptions USUAL = {.threshold = 0.1, .min_share = 0.01};

/* Function i is "main;group(i / 10);f(i)". */
typedef struct {
    unsigned runs;
    double samples[FUNCTIONS]; /* expected, in one run */
    double own_noise[FUNCTIONS];
    double runner_noise;
    const char *first_name; /* in place of f0 */
} Program;

/* Of 2,000 samples, f0 has a fifth, and the others ever less. */
static Program usual_program(void)
{
    Program program = {.runs = 5, .samples = {400}, .runner_noise = 0.1};
    for (int i = 0; i < FUNCTIONS; i++) {
        program.samples[i] = i ? 1600 / 3.0 / (i + 1) : 400;
        program.own_noise[i] = 0.02;
    }
    return program;
}

static Program scaled(Program program, int from, int to, double factor)
{
    for (int i = from; i < to; i++)
        program.samples[i] *= factor;
    return program;
}

static double normal(GRand *random)
{
    double radius = sqrt(-2 * log(1 - g_rand_double(random)));
    return radius * cos(2 * G_PI * g_rand_double(random));
}

static int64_t poisson(GRand *random, double mean)
{
    if (mean > 50)
        return llround(mean + sqrt(mean) * normal(random));
    int64_t count = 0;
    for (double left = mean; (left += log(1 - g_rand_double(random))) > 0;)
        count++;
    return count;
}

static StackId call(StackTable *table, StackId caller, const char *name)
{
    return stack_table_push(table, caller, stack_table_add_named_frame(table, name, FRAME_NATIVE));
}

static GPtrArray *simulate(GRand *random, const Program *program)
{
    g_autoptr(StackTable) table = stack_table_new();
    StackId stacks[FUNCTIONS];
    for (int i = 0; i < FUNCTIONS; i++) {
        g_autofree char *group = g_strdup_printf("group%d", i / 10);
        g_autofree char *name = g_strdup_printf("f%d", i);
        stacks[i] = call(table, call(table, call(table, STACK_ROOT, "main"), group),
                         i == 0 && program->first_name ? program->first_name : name);
    }
    GPtrArray *runs = profile_array_new();
    while (runs->len < program->runs) {
        Profile *run = profile_new(PROFILE_TYPE_CPU, table);
        double runner = program->runner_noise * normal(random);
        for (int i = 0; i < FUNCTIONS; i++) {
            double mean =
                program->samples[i] * exp(runner + program->own_noise[i] * normal(random));
            profile_add(run, stacks[i], NO_LABELS, poisson(random, mean) * PERIOD);
        }
        g_ptr_array_add(runs, run);
    }
    return runs;
}

typedef struct {
    unsigned verdicts[VERDICT_PASS + 1];
    unsigned blamed;      /* any function */
    unsigned named_first; /* the wanted one */
    unsigned named_alone;
    double growth; /* its mean, where it was first */
} Outcomes;

static Outcomes trials_of(unsigned trials, Program base, Program other, GateOptions options,
                          const char *wanted)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(9);
    Outcomes outcomes = {0};
    for (unsigned i = 0; i < trials; i++) {
        g_autoptr(GPtrArray) base_runs = simulate(random, &base);
        g_autoptr(GPtrArray) runs = simulate(random, &other);
        g_autoptr(Gate) gate = gate_new(base_runs, runs, &options);
        const Finding *first = (Finding *)gate->findings->data;
        outcomes.verdicts[gate->verdict]++;
        if (!gate->findings->len || first->verdict != VERDICT_REGRESSION)
            continue;
        outcomes.blamed++;
        if (g_strcmp0(first->site->name, wanted) != 0)
            continue;
        outcomes.named_first++;
        outcomes.named_alone += gate->findings->len == 1 || first[1].verdict != VERDICT_REGRESSION;
        outcomes.growth += (first->growth - outcomes.growth) / outcomes.named_first;
    }
    return outcomes;
}

static void test_student_tail_matches_the_tables(void **state)
{
    assert_float_equal(student_tail(0, 5), 0.5, 1e-9);
    assert_float_equal(student_tail(6.3138, 1), 0.05, 1e-6);
    assert_float_equal(student_tail(6.9646, 2), 0.01, 1e-6);
    assert_float_equal(student_tail(4.7853, 7), 0.001, 1e-6);
    assert_float_equal(student_tail(4.5008, 8), 0.001, 1e-6);
    assert_float_equal(student_tail(-2.0423, 30), 0.975, 1e-5);
}

/* At a true rate of 1%, more than 17 of 1,000 has a chance of about 1%. With no threshold, only
 * the test holds the rate down. */
static void assert_rarely_fails(Program base, Program other)
{
    Outcomes outcomes = trials_of(1000, base, other, (GateOptions){.min_share = 0.01}, NULL);
    assert_in_range(outcomes.verdicts[VERDICT_REGRESSION], 0, 17);
}

static void test_identical_code_fails_once_in_a_hundred_whatever_the_noise(void **state)
{
    Program program = usual_program();
    assert_rarely_fails(program, program);
    assert_rarely_fails(scaled(program, 0, FUNCTIONS, 0.05), scaled(program, 0, FUNCTIONS, 0.05));

    /* Long runs, in which sampling is nothing beside a few erratic functions. */
    program = scaled(program, 0, FUNCTIONS, 100);
    program.own_noise[0] = program.own_noise[3] = program.own_noise[12] = 0.3;
    assert_rarely_fails(program, program);

    Program few = program, many = program;
    few.runs = 3;
    many.runs = 8;
    assert_rarely_fails(few, few);
    assert_rarely_fails(many, few);
}

static void test_identical_code_mostly_passes_outright(void **state)
{
    Program program = usual_program();
    program.runner_noise = 0.05;
    assert_in_range(trials_of(200, program, program, USUAL, NULL).verdicts[VERDICT_PASS], 180, 200);
}

static void test_30_percent_in_a_fifth_is_caught_and_named_alone(void **state)
{
    Outcomes outcomes =
        trials_of(200, usual_program(), scaled(usual_program(), 0, 1, 1.3), USUAL, "f0");
    assert_in_range(outcomes.named_first, 186, 200);
    assert_in_range(outcomes.named_alone, 180, 200);
    assert_float_equal(outcomes.growth, 0.3, 0.02);
}

static void test_growth_under_the_threshold_passes_however_certain(void **state)
{
    Program program = scaled(usual_program(), 0, FUNCTIONS, 100);
    program.runner_noise = program.own_noise[0] = 0;
    Program other = scaled(program, 0, 1, 1.07);
    assert_int_equal(trials_of(50, program, other, USUAL, NULL).verdicts[VERDICT_PASS], 50);
    assert_in_range(trials_of(50, program, other, (GateOptions){0.04, 0.01}, "f0").named_first, 48,
                    50);
}

static void test_a_slower_runner_blames_no_function_and_hides_none(void **state)
{
    Program program = usual_program();
    program.runner_noise = 0.02;
    Program slower = scaled(program, 0, FUNCTIONS, 1.5);
    Outcomes outcomes = trials_of(200, program, slower, USUAL, NULL);
    assert_int_equal(outcomes.verdicts[VERDICT_REGRESSION], 200);
    assert_in_range(outcomes.blamed, 0, 5);

    GateOptions tolerant = {0.1, 0.01, .ignore_whole = true};
    assert_in_range(trials_of(200, program, slower, tolerant, NULL).verdicts[VERDICT_REGRESSION], 0,
                    5);
    outcomes = trials_of(200, slower, scaled(program, 0, 1, 1.3), tolerant, "f0");
    assert_in_range(outcomes.named_first, 186, 200);
    assert_float_equal(outcomes.growth, 0.3, 0.02);
}

static void test_speeding_up_the_largest_function_blames_no_other(void **state)
{
    Program program = scaled(usual_program(), 0, 1, 20);
    Outcomes outcomes = trials_of(200, program, scaled(program, 0, 1, 0.5), USUAL, NULL);
    assert_in_range(outcomes.verdicts[VERDICT_REGRESSION], 0, 5);

    Program two = scaled(program, 2, FUNCTIONS, 0);
    outcomes = trials_of(200, two, scaled(two, 0, 1, 0.5), USUAL, NULL);
    assert_in_range(outcomes.verdicts[VERDICT_REGRESSION], 0, 5);
}

static void test_growth_spread_over_small_callees_is_found_in_their_caller(void **state)
{
    GateOptions large_only = {.threshold = 0.1, .min_share = 0.05};
    Outcomes outcomes =
        trials_of(100, usual_program(), scaled(usual_program(), 10, 20, 1.6), large_only, "group1");
    assert_in_range(outcomes.named_alone, 95, 100);
}

static void test_a_new_function_fails_and_a_renamed_one_does_not(void **state)
{
    Program program = usual_program(), renamed = program;
    renamed.first_name = "better_name";
    assert_in_range(trials_of(100, scaled(program, 0, 1, 0), program, USUAL, "f0").named_first, 99,
                    100);
    assert_in_range(trials_of(100, program, renamed, USUAL, NULL).verdicts[VERDICT_REGRESSION], 0,
                    4);
    assert_in_range(
        trials_of(100, program, scaled(renamed, 0, 1, 1.5), USUAL, "better_name").named_first, 99,
        100);
}

static void test_too_little_data_is_never_a_pass(void **state)
{
    Program single = usual_program(), brief = scaled(usual_program(), 0, FUNCTIONS, 0.02);
    single.runs = 1;
    assert_int_equal(trials_of(100, single, single, USUAL, NULL).verdicts[VERDICT_PASS], 0);
    assert_in_range(trials_of(100, single, single, USUAL, NULL).verdicts[VERDICT_UNDECIDED], 97,
                    100);
    assert_in_range(trials_of(100, brief, brief, USUAL, NULL).verdicts[VERDICT_UNDECIDED], 97, 100);
    assert_int_equal(trials_of(100, single, scaled(single, 0, 1, 3), USUAL, "f0").named_first, 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_student_tail_matches_the_tables),
        cmocka_unit_test(test_identical_code_fails_once_in_a_hundred_whatever_the_noise),
        cmocka_unit_test(test_identical_code_mostly_passes_outright),
        cmocka_unit_test(test_30_percent_in_a_fifth_is_caught_and_named_alone),
        cmocka_unit_test(test_growth_under_the_threshold_passes_however_certain),
        cmocka_unit_test(test_a_slower_runner_blames_no_function_and_hides_none),
        cmocka_unit_test(test_speeding_up_the_largest_function_blames_no_other),
        cmocka_unit_test(test_growth_spread_over_small_callees_is_found_in_their_caller),
        cmocka_unit_test(test_a_new_function_fails_and_a_renamed_one_does_not),
        cmocka_unit_test(test_too_little_data_is_never_a_pass),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
