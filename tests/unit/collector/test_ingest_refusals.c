/* What ingest refuses of an agent, and that the refusal says why. */
#include "collector/ingest/batch_reader.h"
#include "lib/base/proto.h"
#include "lib/formats/profile_file.h"
#include "tests/unit/support/ingest_rig.h"

static void unknown_stack(Kiln__Batch *batch)
{
    batch->samples[0]->stacks[0] = 1000;
}

static void unknown_series(Kiln__Batch *batch)
{
    batch->samples[0]->series = 1;
}

static void short_column(Kiln__Batch *batch)
{
    batch->samples[0]->n_counts = 0;
}

static void overflowing_value(Kiln__Batch *batch)
{
    batch->samples[0]->scale = INT64_MAX;
}

static void cut_tail(Kiln__Batch *batch)
{
    batch->table_tail.len--;
}

/* Adds a second series, with a bad label and the same samples. */
static void bad_neighbour(Kiln__Batch *batch)
{
    static Kiln__Label pod = KILN__LABEL__INIT, bad = KILN__LABEL__INIT, *labels[] = {&pod, &bad};
    static Kiln__Series series, *both_series[2] = {&series};
    static Kiln__SeriesSamples samples, *both_samples[2] = {&samples};
    pod.name = "pod";
    pod.value = bad.value = "odd-0";
    bad.name = "not a name";
    series = *(both_series[1] = batch->new_series[0]);
    series.labels = labels;
    series.n_labels = 2;
    samples = *(both_samples[1] = batch->samples[0]);
    both_samples[1]->series = 1;
    batch->new_series = both_series;
    batch->samples = both_samples;
    batch->n_new_series = batch->n_samples = 2;
}

static void no_type(Kiln__Batch *batch)
{
    batch->new_series[0]->type = NULL;
}

static void too_many_samples(Kiln__Batch *batch)
{
    static uint32_t stacks[MAX_WINDOW_SAMPLES + 1];
    batch->samples[0]->stacks = stacks;
    batch->samples[0]->n_stacks = G_N_ELEMENTS(stacks);
}

static void too_many_series(Kiln__Batch *batch)
{
    static Kiln__Series empty = KILN__SERIES__INIT, *series[MAX_EPOCH_SERIES + 1];
    for (size_t i = 0; i < G_N_ELEMENTS(series); i++)
        series[i] = &empty;
    batch->new_series = series;
    batch->n_new_series = G_N_ELEMENTS(series);
}

static void test_a_bad_window_is_refused_for_good_and_the_stream_goes_on(void **state)
{
    const struct {
        Spoil *spoil;
        const char *reply;
    } cases[] = {
        {unknown_stack, "never: a sample has a stack or labels that were never sent"},
        {unknown_series, "never: series 1 was never declared"},
        {short_column, "never: a batch's columns differ in length"},
        {overflowing_value, "never: a sample's value is not between"},
        {cut_tail, "never: the bytes are not a valid TableTail"},
        {too_many_samples, "never: a window is past the limit of 4000000 samples"},
        {too_many_series, "never: an epoch is past the limit of 100000 series"},
    };
    Fixture *fixture = *state;
    g_autoptr(Agent) agent = connect_agent(fixture);
    for (int i = 0; i < (int)G_N_ELEMENTS(cases); i++) {
        send_spoiled(agent, i * WINDOW_SECONDS, "bad 2", cases[i].spoil);
        send_second(agent, i * WINDOW_SECONDS + 9, "bad 2");
        expect_event(agent, cases[i].reply);
        start_epoch(agent);
    }
    send_second(agent, 109, "good 1");
    expect_event(agent, "ack 100");
    assert_string_equal(stored_by_agents(fixture), "good 1");
    assert_string_equal(fixture->tapped->str, "109: good 1 | ");
}

static void assert_last_refusal(Fixture *fixture, const char *part)
{
    g_autoptr(json_t) agents = ingest_agents(fixture->ingest);
    assert_contains(json_string_at(json_array_get(agents, 0), "last_refusal"), part);
}

static void test_a_bad_series_costs_the_others_nothing_and_is_reported(void **state)
{
    Fixture *fixture = *state;
    g_autoptr(Agent) agent = connect_agent(fixture);
    agent->labels = "service=web,node=n1";
    send_spoiled(agent, 9, "f 3, g 4", bad_neighbour);
    expect_event(agent, "ack 0");
    assert_last_refusal(fixture, "pod odd-0: ");
    assert_last_refusal(fixture, "not a name");

    start_epoch(agent);
    send_spoiled(agent, 19, "f 10", no_type);
    expect_event(agent, "ack 10");
    assert_last_refusal(fixture, "a profile type has no name");

    assert_string_equal(stored_by_agents(fixture), "f 3, g 4");
    g_autoptr(Profile) merged = store_merge(
        fixture->rig->store, rig_select(fixture->rig, "{}", T0, T0 + NS_PER_HOUR), NULL);
    assert_contains(merged->warnings->pdata[0], "refused some of its samples");
}

static void test_rejected_samples_warn_only_their_namespace(void **state)
{
    Fixture *fixture = *state;
    Rig *rig = fixture->rig;
    rig_put(rig, T0, "namespace=bank,node=n1,source=ebpf", "f 1");
    g_autoptr(Agent) agent = connect_agent(fixture);
    agent->labels = "namespace=shop,node=n1";
    g_autoptr(GString) stacks = g_string_new("g 2, f");
    for (int i = 0; i < MAX_STACK_DEPTH; i++)
        g_string_append(stacks, ";f");
    send_second(agent, 9, g_string_append(stacks, " 1")->str);
    expect_event(agent, "ack 0");
    start_epoch(agent);
    send_spoiled(agent, 19, "g 10", no_type);
    expect_event(agent, "ack 10");

    for (int64_t from = T0; from <= T0 + WINDOW_NS; from += WINDOW_NS) {
        rig_put(rig, from, "namespace=shop,node=n2,source=ebpf", "h 1");
        rig_merged(rig, "{namespace='shop'}", from, from + WINDOW_NS);
        assert_contains(rig_warnings(rig), "namespace \"shop\" was past a limit");
    }
    assert_string_equal(rig_merged(rig, "{namespace='bank'}", T0, T0 + NS_PER_HOUR), "f 1");
    assert_string_equal(rig_warnings(rig), "");
}

static void test_a_full_service_is_left_out_of_its_agents_windows_and_reported(void **state)
{
    Fixture *fixture = *state;
    store_limits(fixture->rig->store)->service_bytes = 1 << 20;
    g_autofree char *large = g_strdup_printf("f%0*d 1", 1 << 20, 0);
    rig_put(fixture->rig, T0, "service=web", large);

    g_autoptr(Agent) agent = connect_agent(fixture);
    send_second(agent, 9, "f 1");
    expect_event(agent, "ack 0");
    assert_last_refusal(fixture, "service \"web\" is past the limit of 1 MiB");
    assert_string_equal(stored_by_agents(fixture), "");
}

static void test_an_epoch_may_hold_only_so_many_bytes(void **state)
{
    SharedTables tables = {0};
    BatchReader *reader = batch_reader_new(&tables);
    /* Untouched, so it takes no memory. */
    g_autofree uint8_t *tail = g_malloc(MAX_EPOCH_BYTES + 1);
    Kiln__Batch batch = KILN__BATCH__INIT;
    batch.second = S0;
    batch.table_tail = (ProtobufCBinaryData){MAX_EPOCH_BYTES + 1, tail};
    batch.seal = &(Kiln__Seal)KILN__SEAL__INIT;
    BatchResult result;
    assert_true(batch_reader_add(reader, &batch, &result, NULL));
    assert_error_contains(result.sealed->error, "past the limit of 128 MiB");
    window_free(result.sealed);
    batch_reader_free(reader);
    shared_tables_clear(&tables);
}

static void test_a_stack_may_be_as_deep_as_the_limit(void **state)
{
    g_autoptr(Agent) agent = connect_agent(*state);
    g_autoptr(GString) stack = g_string_new("f 1");
    for (int i = 1; i < MAX_STACK_DEPTH; i++)
        g_string_prepend(stack, "f;");
    send_second(agent, 9, stack->str);
    expect_event(agent, "ack 0");
    send_second(agent, 19, g_string_prepend(stack, "g 5, f;")->str);
    expect_event(agent, "ack 10");
    assert_last_refusal(*state, "a stack is past the limit of 8192 frames");
    assert_string_equal(
        rig_merged(((Fixture *)*state)->rig, "{}", T0 + WINDOW_NS, T0 + NS_PER_HOUR), "g 5");
}

static void test_a_broken_stream_is_closed_with_the_reason(void **state)
{
    Fixture *fixture = *state;
    g_autoptr(Agent) newer = open_agent(fixture);
    Kiln__Hello hello = hello_from("run");
    hello.protocol_version = 2;
    send_message(newer, KILN__AGENT_MESSAGE__MESSAGE_HELLO, &hello);
    expect_event(newer, "speaks protocol version 2, and this collector version 1");
    expect_event(newer, "close");

    g_autoptr(Agent) rude = open_agent(fixture);
    send_second(rude, 9, "f 1");
    expect_event(rude, "Hello must come first");

    g_autoptr(Agent) garbled = open_agent(fixture);
    agent_session_receive(garbled->session, "\xff\xff", 2);
    expect_event(garbled, "not a valid AgentMessage");

    g_autoptr(Agent) damaged = open_agent(fixture);
    agent_session_receive(damaged->session, "\x2a\x01x", 3);
    expect_event(damaged, "a compressed message is damaged");

    g_autoptr(Agent) huge = open_agent(fixture);
    g_autofree void *bytes = g_malloc(INGEST_MAX_MESSAGE_BYTES + 1);
    agent_session_receive(huge->session, bytes, INGEST_MAX_MESSAGE_BYTES + 1);
    expect_event(huge, "a message is past the limit of 32 MiB");

    g_autoptr(Agent) backwards = connect_agent(fixture);
    send_second(backwards, 19, "f 1");
    send_second(backwards, 9, "g 1");
    send_second(backwards, 29, "h 1");
    expect_event(backwards, "ack 10");
    expect_event(backwards, "not now: a batch's second must be after");
    assert_string_equal(stored_by_agents(fixture), "f 1");
}

static void test_a_message_that_unpacks_to_too_much_is_refused(void **state)
{
    /* A batch of 4 Mi empty series, two bytes each. */
    g_autoptr(GString) message = g_string_new("\x12\x80\x80\x80\x04");
    for (int i = 0; i < 4 << 20; i++)
        g_string_append_len(message, "\x1a\x00", 2);
    g_autoptr(GError) error = NULL;
    assert_null(proto_unpack_limited(&kiln__agent_message__descriptor, message->str, message->len,
                                     1 << 20, &error));
    assert_error_contains(error, "past the limit of 1 MiB once unpacked");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ingest_test(test_a_bad_window_is_refused_for_good_and_the_stream_goes_on),
        ingest_test(test_a_bad_series_costs_the_others_nothing_and_is_reported),
        ingest_test(test_rejected_samples_warn_only_their_namespace),
        ingest_test(test_a_full_service_is_left_out_of_its_agents_windows_and_reported),
        cmocka_unit_test(test_an_epoch_may_hold_only_so_many_bytes),
        ingest_test(test_a_stack_may_be_as_deep_as_the_limit),
        ingest_test(test_a_broken_stream_is_closed_with_the_reason),
        cmocka_unit_test(test_a_message_that_unpacks_to_too_much_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
