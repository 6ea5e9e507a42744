/* The agents' stream, with hand-made messages in and replies out, and no socket. */
#include <inttypes.h>

#include "collector/ingest/batch_reader.h"
#include "collector/ingest/import.h"
#include "collector/ingest/ingest.h"
#include "collector/ingest/registry.h"
#include "collector/ingest/tap_ledger.h"
#include "lib/base/proto.h"
#include "lib/formats/profile_file.h"
#include "lib/profile/stack_map.h"
#include "lib/profile/table_tail.h"
#include "tests/unit/support/store_rig.h"

#define S0 (T0 / NS_PER_SECOND)
#define PATIENCE_US (120 * G_TIME_SPAN_SECOND)

typedef struct {
    Rig *rig;
    Ingest *ingest;
    GString *tapped; /* "second: samples | " for each call */
    GMutex tap_lock; /* a test holds it to stall the decoder */
} Fixture;

/* One connection, with one series. */
typedef struct {
    AgentSession *session;
    GAsyncQueue *events; /* of text: replies, "close", "pause" and "resume" */
    StackTable *table;
    TableSize sent;
    uint64_t epoch;
    bool declared, reports_pauses;
    const char *labels;
} Agent;

static void tap(const IngestSecond *second, void *data)
{
    Fixture *fixture = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&fixture->tap_lock);
    for (unsigned i = 0; i < second->entries->len; i++) {
        g_autofree char *text =
            samples_to_text(second->table, g_array_index(second->entries, StoreEntry, i).samples);
        g_string_append_printf(fixture->tapped, "%d: %s | ",
                               (int)((second->second - T0) / NS_PER_SECOND), text);
    }
}

static int setup(void **state)
{
    Fixture *fixture = g_new0(Fixture, 1);
    rig_setup((void **)&fixture->rig);
    fixture->tapped = g_string_new(NULL);
    fixture->ingest = ingest_new(fixture->rig->store, tap, fixture);
    *state = fixture;
    return 0;
}

static int teardown(void **state)
{
    Fixture *fixture = *state;
    g_clear_pointer(&fixture->ingest, ingest_free);
    rig_teardown((void **)&fixture->rig);
    g_string_free(fixture->tapped, TRUE);
    g_free(fixture);
    return 0;
}

static void on_send(void *connection, GBytes *bytes)
{
    proto_auto Kiln__CollectorMessage *reply = kiln__collector_message__unpack(
        NULL, g_bytes_get_size(bytes), g_bytes_get_data(bytes, NULL));
    char *text;
    if (reply->message_case == KILN__COLLECTOR_MESSAGE__MESSAGE_WELCOME)
        text = g_strdup("welcome");
    else if (reply->message_case == KILN__COLLECTOR_MESSAGE__MESSAGE_ACK)
        text = g_strdup_printf("ack %" PRId64, reply->ack->window - S0);
    else
        text = g_strdup_printf("%s: %s", reply->refusal->permanent ? "never" : "not now",
                               reply->refusal->reason);
    g_async_queue_push(((Agent *)connection)->events, text);
}

static void on_close(void *connection)
{
    g_async_queue_push(((Agent *)connection)->events, g_strdup("close"));
}

static void on_pause(void *connection, bool paused)
{
    Agent *agent = connection;
    if (agent->reports_pauses)
        g_async_queue_push(agent->events, g_strdup(paused ? "pause" : "resume"));
}

static const AgentTransport transport = {on_send, on_close, on_pause};

#define expect_event(agent, part)                                                                  \
    do {                                                                                           \
        g_autofree char *event = g_async_queue_timeout_pop((agent)->events, PATIENCE_US);          \
        assert_contains(event ? event : "(nothing)", part);                                        \
    } while (0)

static void send_message(Agent *agent, Kiln__AgentMessage__MessageCase kind, void *body)
{
    Kiln__AgentMessage message = KILN__AGENT_MESSAGE__INIT;
    message.message_case = kind;
    message.hello = body;
    g_autoptr(GBytes) bytes = proto_pack(&message);
    agent_session_receive(agent->session, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

static void start_epoch(Agent *agent)
{
    g_clear_pointer(&agent->table, stack_table_unref);
    agent->table = stack_table_new();
    agent->sent = EMPTY_TABLE_SIZE;
    agent->declared = false;
    agent->epoch++;
}

static Agent *open_agent(Fixture *fixture)
{
    Agent *agent = g_new0(Agent, 1);
    agent->events = g_async_queue_new_full(g_free);
    agent->labels = "service=web";
    agent->session = agent_session_open(fixture->ingest, &transport, agent);
    start_epoch(agent);
    return agent;
}

static Kiln__Hello hello_from(const char *run_id)
{
    Kiln__Hello hello = KILN__HELLO__INIT;
    hello.protocol_version = 1;
    hello.run_id = (char *)run_id;
    hello.node = "n1";
    return hello;
}

static Agent *connect_agent(Fixture *fixture)
{
    Agent *agent = open_agent(fixture);
    Kiln__Hello hello = hello_from("run");
    send_message(agent, KILN__AGENT_MESSAGE__MESSAGE_HELLO, &hello);
    expect_event(agent, "welcome");
    return agent;
}

static void close_agent(Agent *agent)
{
    agent_session_close(agent->session);
    g_async_queue_unref(agent->events);
    stack_table_unref(agent->table);
    g_free(agent);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Agent, close_agent)

typedef void Spoil(Kiln__Batch *batch);

/* Second 9 of a window seals it. */
static void send_spoiled(Agent *agent, int second, const char *text, Spoil *spoil)
{
    g_autoptr(Profile) profile = rig_profile(PROFILE_TYPE_CPU, agent->labels, text);
    g_autoptr(StackMap) map = stack_map_new(profile->table, agent->table);
    Kiln__SeriesSamples samples = KILN__SERIES_SAMPLES__INIT;
    samples.scale = 1;
    samples.n_stacks = samples.n_counts = profile->samples->len;
    g_autofree uint32_t *stacks = samples.stacks = g_new(uint32_t, samples.n_stacks);
    g_autofree uint64_t *counts = samples.counts = g_new(uint64_t, samples.n_stacks);
    for (size_t i = 0; i < samples.n_stacks; i++) {
        stacks[i] = stack_map_stack(map, profile_samples(profile)[i].stack);
        counts[i] = profile_samples(profile)[i].value;
    }

    Kiln__Type type = KILN__TYPE__INIT;
    type.name = "cpu";
    Kiln__Series series = KILN__SERIES__INIT;
    g_autofree Kiln__Label **labels = series.labels = labels_to_proto(profile->labels);
    series.n_labels = profile->labels->count;
    series.type = &type;

    Kiln__Seal seal = KILN__SEAL__INIT;
    g_autoptr(GBytes) tail =
        table_tail_encode(agent->table, agent->sent, stack_table_size(agent->table));
    Kiln__Batch batch = KILN__BATCH__INIT;
    batch.epoch = agent->epoch;
    batch.second = S0 + second;
    batch.table_tail =
        (ProtobufCBinaryData){g_bytes_get_size(tail), (uint8_t *)g_bytes_get_data(tail, NULL)};
    batch.n_new_series = !agent->declared;
    batch.new_series = (Kiln__Series *[]){&series};
    batch.n_samples = 1;
    batch.samples = (Kiln__SeriesSamples *[]){&samples};
    batch.seal = second % WINDOW_SECONDS == WINDOW_SECONDS - 1 ? &seal : NULL;
    if (spoil)
        spoil(&batch);
    send_message(agent, KILN__AGENT_MESSAGE__MESSAGE_BATCH, &batch);
    agent->sent = stack_table_size(agent->table);
    agent->declared = true;
}

static void send_second(Agent *agent, int second, const char *samples)
{
    send_spoiled(agent, second, samples, NULL);
}

static const char *stored(Fixture *fixture)
{
    return rig_merged(fixture->rig, "{source='ebpf'}", T0, T0 + NS_PER_HOUR);
}

static void test_only_sealed_windows_are_stored_and_every_second_is_tapped(void **state)
{
    Fixture *fixture = *state;
    g_autoptr(Agent) agent = connect_agent(fixture);
    send_second(agent, 0, "main;f 1");
    send_second(agent, 9, "main;f 2, main;g 4");
    send_second(agent, 10, "main;lost 8");
    start_epoch(agent);
    send_second(agent, 29, "main;g 16");
    expect_event(agent, "ack 0");
    expect_event(agent, "ack 20");
    assert_string_equal(stored(fixture), "main;f 3, main;g 20");
    assert_string_equal(fixture->tapped->str,
                        "0: main;f 1 | 9: main;f 2, main;g 4 | 10: main;lost 8 | 29: main;g 16 | ");
}

static void test_what_is_sent_again_is_stored_and_tapped_once(void **state)
{
    Fixture *fixture = *state;
    g_autoptr(Agent) first = connect_agent(fixture);
    send_second(first, 9, "a 1");
    send_second(first, 10, "b 2");
    send_second(first, 11, "b 4");

    g_autoptr(Agent) second = connect_agent(fixture);
    expect_event(first, "ack 0");
    expect_event(first, "not now: the same run has connected again");
    send_second(second, 9, "a 1");
    expect_event(second, "ack 0");
    send_second(second, 10, "b 2");

    g_autoptr(Agent) third = connect_agent(fixture);
    send_second(third, 19, "c 16, b 14"); /* the whole window as one batch */
    expect_event(third, "ack 10");
    assert_string_equal(stored(fixture), "a 1, b 14, c 16");
    assert_string_equal(fixture->tapped->str, "9: a 1 | 10: b 2 | 11: b 4 | 19: b 8, c 16 | ");
}

static void test_a_resend_on_a_newer_shared_table_is_not_tapped_again(void **state)
{
    GRWLock lock = {0};
    TapLedger *ledger = tap_ledger_new();
    const char *const sent[] = {"a;b 1", "c 2, a;b 5"};
    const char *const tapped[] = {"a;b 1", "a;b 4, c 2"};
    for (int connection = 0; connection < 2; connection++) {
        g_autoptr(Profile) profile = rig_profile(PROFILE_TYPE_CPU, "service=web", sent[connection]);
        StoreEntry entry = {series_new(profile->labels, profile->type), 0,
                            g_array_ref(profile->samples)};
        g_autoptr(GArray) entries = g_array_append_val(entry_array_new(), entry);
        IngestSecond second = {T0, profile->table, &lock, entries};
        assert_true(tap_ledger_admit(ledger, "run", connection, &second, false));
        g_autofree char *text = samples_to_text(profile->table, profile->samples);
        assert_string_equal(text, tapped[connection]);
    }
    tap_ledger_free(ledger);
    g_rw_lock_clear(&lock);
}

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
    assert_string_equal(stored(fixture), "good 1");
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

    assert_string_equal(stored(fixture), "f 3, g 4");
    g_autoptr(Profile) merged = store_merge(
        fixture->rig->store, rig_select(fixture->rig, "{}", T0, T0 + NS_PER_HOUR), NULL);
    assert_contains(merged->warnings->pdata[0], "dropped 17 samples");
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

static void test_an_agent_is_asked_to_leave_a_shared_table_that_was_replaced(void **state)
{
    SharedTables tables = {0};
    BatchReader *reader = batch_reader_new(&tables);
    Kiln__Batch batch = KILN__BATCH__INIT;
    batch.epoch = 7;
    batch.seal = &(Kiln__Seal)KILN__SEAL__INIT;
    BatchResult result;
    for (int window = 0; window < 2; window++) {
        batch.second = S0 + (int64_t)window * WINDOW_SECONDS;
        assert_true(batch_reader_add(reader, &batch, &result, NULL));
        window_free(result.sealed);
        shared_table_unref(shared_tables_take(&tables, T0 - NS_PER_DAY));
    }
    assert_int_equal(result.unwanted_epoch, 7);

    SharedTable *shared = shared_tables_take(&tables, T0);
    assert_true(shared_tables_is_current(&tables, shared, T0 + NS_PER_HOUR - 1));
    assert_false(shared_tables_is_current(&tables, shared, T0 + NS_PER_HOUR));
    shared_table_unref(shared);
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
    assert_string_equal(stored(fixture), "f 1");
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

static void test_reading_pauses_while_the_decoder_is_behind(void **state)
{
    Fixture *fixture = *state;
    g_autoptr(Agent) agent = connect_agent(fixture);
    agent->reports_pauses = true;
    g_mutex_lock(&fixture->tap_lock);
    send_second(agent, 0, "f 1");
    g_autofree char *name = g_strnfill(1 << 20, 'x');
    g_autofree char *samples = g_strconcat(name, " 1", NULL);
    send_second(agent, 1, samples);
    expect_event(agent, "pause");
    g_mutex_unlock(&fixture->tap_lock);
    expect_event(agent, "resume");
}

static void test_windows_that_arrived_are_stored_at_shutdown(void **state)
{
    Fixture *fixture = *state;
    Agent *agent = connect_agent(fixture);
    for (int i = 0; i < 50; i++)
        send_second(agent, i * WINDOW_SECONDS + 9, "f 1");
    close_agent(agent);
    g_clear_pointer(&fixture->ingest, ingest_free);
    assert_string_equal(stored(fixture), "f 50");
}

static void test_a_failed_start_does_not_shorten_a_nodes_silence(void **state)
{
    Registry *registry = registry_new();
    Kiln__Hello working = hello_from("working"), failing = hello_from("failing");
    registry_connected(registry, &working, T0);
    registry_count(registry, &(StoreWindow){.run_id = "working"});
    registry_connected(registry, &failing, T0 + NS_PER_MINUTE);

    g_autoptr(GHashTable) silent = registry_silent_nodes(registry, T0 + 2 * NS_PER_MINUTE);
    assert_int_equal(*(int64_t *)g_hash_table_lookup(silent, "n1"), T0);
    registry_free(registry);
}

static void test_a_status_past_the_limit_is_replaced_by_an_error(void **state)
{
    Registry *registry = registry_new();
    Kiln__Hello hello = hello_from("run");
    registry_connected(registry, &hello, T0);
    g_autofree char *status = g_strdup_printf("{%*s}", MAX_AGENT_STATUS_BYTES - 1, "");
    registry_set_status(registry, "run", status);
    g_autoptr(json_t) agents = registry_to_json(registry, T0);
    assert_contains(json_string_at(json_array_get(agents, 0), "status.error"), "limit of 256 KiB");
    registry_free(registry);
}

static void test_a_node_is_silent_until_any_run_on_it_speaks(void **state)
{
    Registry *registry = registry_new();
    Kiln__Hello old = hello_from("old"), next = hello_from("next");
    registry_connected(registry, &old, T0);
    registry_set_status(registry, "old", "{\"kernel\": \"6.1\"}");
    registry_disconnected(registry, "old");

    int64_t later = T0 + INGEST_SILENT_AFTER;
    g_autoptr(GHashTable) silent = registry_silent_nodes(registry, later);
    assert_int_equal(*(int64_t *)g_hash_table_lookup(silent, "n1"), T0);
    g_autoptr(json_t) agents = registry_to_json(registry, later);
    assert_string_equal(json_string_at(json_array_get(agents, 0), "status.kernel"), "6.1");

    registry_connected(registry, &next, later);
    g_autoptr(GHashTable) none = registry_silent_nodes(registry, later);
    assert_int_equal(g_hash_table_size(none), 0);
    g_autoptr(json_t) replaced = registry_to_json(registry, later);
    assert_int_equal(json_array_size(replaced), 1);

    g_autoptr(GPtrArray) expired = registry_expire(registry, later + NS_PER_DAY);
    assert_int_equal(expired->len, 1);
    assert_string_equal(expired->pdata[0], "old");
    registry_free(registry);
}

static void test_an_upload_with_no_time_is_found_from_the_reply(void **state)
{
    Rig *rig = *state;
    g_autoptr(Labels) labels = labels_new();
    labels_set(labels, "service", "ci");
    g_autoptr(GBytes) junk = g_bytes_new_static("\x00\x01\x02", 3);
    assert_null(import_file(rig->store, junk, labels, NULL));
    g_autoptr(GBytes) file = g_bytes_new_static("main;f 3\n", 9);
    g_autoptr(json_t) reply = import_file(rig->store, file, labels, NULL);

    int64_t from, to;
    assert_true(time_parse(json_string_at(reply, "from"), 0, &from, NULL));
    assert_true(time_parse(json_string_at(reply, "to"), 0, &to, NULL));
    assert_string_equal(rig_merged(rig, "{service='ci', source='upload'}", from, to), "main;f 3");
    g_autoptr(GArray) list = store_list(rig->store, rig_select(rig, "{}", 0, INT64_MAX), 0, NULL);
    assert_int_equal(list->len, 1);
    assert_string_equal(g_array_index(list, StoredProfile, 0).id, json_string_at(reply, "id"));
}

#define ingest_test(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ingest_test(test_only_sealed_windows_are_stored_and_every_second_is_tapped),
        ingest_test(test_what_is_sent_again_is_stored_and_tapped_once),
        cmocka_unit_test(test_a_resend_on_a_newer_shared_table_is_not_tapped_again),
        ingest_test(test_a_bad_window_is_refused_for_good_and_the_stream_goes_on),
        ingest_test(test_a_bad_series_costs_the_others_nothing_and_is_reported),
        cmocka_unit_test(test_an_epoch_may_hold_only_so_many_bytes),
        cmocka_unit_test(test_an_agent_is_asked_to_leave_a_shared_table_that_was_replaced),
        cmocka_unit_test(test_a_status_past_the_limit_is_replaced_by_an_error),
        ingest_test(test_a_stack_may_be_as_deep_as_the_limit),
        ingest_test(test_a_broken_stream_is_closed_with_the_reason),
        cmocka_unit_test(test_a_message_that_unpacks_to_too_much_is_refused),
        ingest_test(test_reading_pauses_while_the_decoder_is_behind),
        ingest_test(test_windows_that_arrived_are_stored_at_shutdown),
        cmocka_unit_test(test_a_failed_start_does_not_shorten_a_nodes_silence),
        cmocka_unit_test(test_a_node_is_silent_until_any_run_on_it_speaks),
        rig_test(test_an_upload_with_no_time_is_found_from_the_reply),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
