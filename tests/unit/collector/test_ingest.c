/* The agents' stream: what is stored, tapped and acknowledged. */
#include "collector/ingest/batch_reader.h"
#include "collector/ingest/tap_ledger.h"
#include "collector/memory/budget.h"
#include "tests/unit/support/ingest_rig.h"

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
    assert_string_equal(stored_by_agents(fixture), "main;f 3, main;g 20");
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
    assert_string_equal(stored_by_agents(fixture), "a 1, b 14, c 16");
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
        if (*state)
            tap_ledger_detach(ledger, "run", connection);
    }
    tap_ledger_free(ledger);
    g_rw_lock_clear(&lock);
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
        g_array_unref(result.second);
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

static void test_the_series_of_pods_that_have_ended_stay_within_their_share(void **state)
{
    enum {
        PODS = 10
    };
    memory_set_limit(16 << 20);
    SharedTables tables = {0};
    BatchReader *reader = batch_reader_new(&tables);
    Kiln__Type type = KILN__TYPE__INIT;
    type.name = "cpu";
    Kiln__Series series = KILN__SERIES__INIT, *declared[PODS];
    series.type = &type;
    uint32_t numbers[PODS], active[PODS] = {0}, next = 0;
    Kiln__Seal seal = KILN__SEAL__INIT;
    seal.series = numbers;
    seal.active_ms = active;
    Kiln__Batch batch = KILN__BATCH__INIT;
    batch.n_new_series = seal.n_series = seal.n_active_ms = PODS;
    batch.new_series = declared;
    batch.seal = &seal;
    batch.epoch = 1;

    for (int window = 0; window < 1000; window++) {
        for (int i = 0; i < PODS; i++) {
            declared[i] = &series;
            numbers[i] = next++;
        }
        batch.second = S0 + (int64_t)window * WINDOW_SECONDS;
        BatchResult result;
        assert_true(batch_reader_add(reader, &batch, &result, NULL));
        assert_no_error(result.sealed->error);
        g_array_unref(result.second);
        window_free(result.sealed);
        assert_in_range(tables.series_bytes, 1, memory_share(SHARE_AGENT_SERIES) * 101 / 100);
        batch.epoch += result.unwanted_epoch != 0;
        next = result.unwanted_epoch ? 0 : next;
    }
    assert_in_range(batch.epoch, 3, 4); /* one more if an hour began meanwhile */
    batch_reader_free(reader);
    assert_int_equal(tables.series_bytes, 0);
    shared_tables_clear(&tables);
    memory_set_limit(0);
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
    assert_string_equal(stored_by_agents(fixture), "f 50");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ingest_test(test_only_sealed_windows_are_stored_and_every_second_is_tapped),
        ingest_test(test_what_is_sent_again_is_stored_and_tapped_once),
        cmocka_unit_test(test_a_resend_on_a_newer_shared_table_is_not_tapped_again),
        cmocka_unit_test_prestate(test_a_resend_on_a_newer_shared_table_is_not_tapped_again,
                                  "after a close"),
        cmocka_unit_test(test_the_series_of_pods_that_have_ended_stay_within_their_share),
        cmocka_unit_test(test_an_agent_is_asked_to_leave_a_shared_table_that_was_replaced),
        ingest_test(test_reading_pauses_while_the_decoder_is_behind),
        ingest_test(test_windows_that_arrived_are_stored_at_shutdown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
