#include "agent/upload/stream.h"
#include "lib/base/proto.h"
#include "lib/net/history.h"
#include "lib/profile/id_steps.h"
#include "lib/profile/table_tail.h"
#include "proto/agent.pb-c.h"
#include "tests/unit/support/test.h"

#define START INT64_C(1800000000) /* a whole hour */
#define PERIOD 20408163

/* A stream, and a reader that holds it to proto/agent.proto and stores what a collector would. */
typedef struct {
    Stream *stream;
    StackTable *source;

    char *run_id;
    History *history;
    uint64_t epoch;
    StackTable *table;
    unsigned series_count;
    int64_t second;
    GHashTable *open; /* function name to samples, in the window being read */
    GArray *unanswered;

    GHashTable *high_water; /* by run id */
    GHashTable *stored;
    unsigned windows, windows_reported_dropped, statuses, goodbyes;
    uint64_t active_ms, samples_reported_dropped;
    size_t tail_bytes;
} Link;

static GHashTable *counts_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static size_t count_of(GHashTable *counts, const char *name)
{
    return GPOINTER_TO_SIZE(g_hash_table_lookup(counts, name));
}

static void add_count(GHashTable *counts, const char *name, size_t count)
{
    g_hash_table_insert(counts, g_strdup(name), GSIZE_TO_POINTER(count_of(counts, name) + count));
}

static void store_count(void *name, void *count, void *stored)
{
    add_count(stored, name, GPOINTER_TO_SIZE(count));
}

static Link link_new(StreamOptions options)
{
    options.node = "node-1";
    return (Link){
        .stream = stream_new(&options),
        .source = stack_table_new(),
        .table = stack_table_new(),
        .open = counts_new(),
        .unanswered = g_array_new(false, false, sizeof(int64_t)),
        .high_water = counts_new(),
        .stored = counts_new(),
    };
}

static void link_clear(Link *link)
{
    stream_free(link->stream);
    stack_table_unref(link->source);
    stack_table_unref(link->table);
    g_free(link->run_id);
    history_free(link->history);
    g_hash_table_unref(link->open);
    g_hash_table_unref(link->high_water);
    g_hash_table_unref(link->stored);
    g_array_unref(link->unanswered);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Link, link_clear)

static void sample(Link *link, int64_t second, const char *function, int count)
{
    Profile *profile = profile_new(PROFILE_TYPE_CPU, link->source);
    labels_set(profile->labels, "service", "shop");
    profile->pod_time = NS_PER_SECOND;
    FrameId frame = stack_table_add_named_frame(link->source, function, FRAME_NATIVE);
    for (int i = 0; i < count; i++)
        profile_add(profile, stack_table_push(link->source, STACK_ROOT, frame), NO_LABELS, PERIOD);
    g_autoptr(GPtrArray) profiles = profile_array_new();
    g_ptr_array_add(profiles, profile);
    stream_add(link->stream, second, profiles, 1);
}

static void sample_for(Link *link, int64_t from, int seconds, const char *function)
{
    for (int i = 0; i < seconds; i++)
        sample(link, from + i, function, 1);
}

static bool reply(Link *link, Kiln__CollectorMessage__MessageCase kind, void *part, GError **error)
{
    Kiln__CollectorMessage message = KILN__COLLECTOR_MESSAGE__INIT;
    message.message_case = kind;
    message.welcome = part; /* the members share their place */
    g_autoptr(GBytes) bytes = proto_pack(&message);
    return stream_receive(link->stream, bytes, error);
}

static bool welcome(Link *link, unsigned version, GError **error)
{
    Kiln__Welcome part = KILN__WELCOME__INIT;
    part.protocol_version = version;
    part.revision = STREAM_REVISION;
    return reply(link, KILN__COLLECTOR_MESSAGE__MESSAGE_WELCOME, &part, error);
}

static bool refuse(Link *link, int64_t window, bool permanent, GError **error)
{
    Kiln__Refusal part = KILN__REFUSAL__INIT;
    part.window = window;
    part.reason = "the disk is full";
    part.permanent = permanent;
    return reply(link, KILN__COLLECTOR_MESSAGE__MESSAGE_REFUSAL, &part, error);
}

static void read_seal(Link *link, const Kiln__Seal *seal, int64_t window)
{
    g_array_append_val(link->unanswered, window);
    if ((size_t)window > count_of(link->high_water, link->run_id)) {
        g_hash_table_insert(link->high_water, g_strdup(link->run_id), GSIZE_TO_POINTER(window));
        g_hash_table_foreach(link->open, store_count, link->stored);
        link->windows++;
        link->windows_reported_dropped += seal->windows_dropped_before;
        link->samples_reported_dropped += seal->samples_dropped;
        for (size_t i = 0; i < seal->n_active_ms; i++)
            link->active_ms += seal->active_ms[i];
    }
    g_hash_table_remove_all(link->open);
}

static void read_batch(Link *link, const Kiln__Batch *batch)
{
    assert_true(batch->second > link->second);
    bool new_window = batch->second / WINDOW_SECONDS != link->second / WINDOW_SECONDS;
    link->second = batch->second;
    if (new_window)
        g_hash_table_remove_all(link->open);
    if (batch->epoch != link->epoch) {
        assert_true(new_window);
        stack_table_unref(link->table);
        link->table = stack_table_new();
        link->series_count = 0;
        link->epoch = batch->epoch;
    }
    if (batch->table_tail.len > 0)
        assert_true(
            table_tail_append(link->table, batch->table_tail.data, batch->table_tail.len, NULL));
    link->tail_bytes += batch->table_tail.len;
    link->series_count += batch->n_new_series;

    for (size_t i = 0; i < batch->n_samples; i++) {
        const Kiln__SeriesSamples *samples = batch->samples[i];
        assert_true(samples->series < link->series_count);
        for (StackId j = 0, stack = STACK_ROOT; j < samples->n_stacks; j++) {
            stack = step_target(samples->stacks[j], stack);
            assert_true(stack < stack_table_size(link->table).stacks);
            FrameId frame = stack_table_stacks(link->table)[stack].frame;
            FunctionId function = stack_table_frames(link->table)[frame].function;
            StringId name = stack_table_functions(link->table)[function].name;
            add_count(link->open, stack_table_string(link->table, name),
                      samples->counts[j] * samples->scale / PERIOD);
        }
    }
    if (batch->seal)
        read_seal(link, batch->seal, batch->second - batch->second % WINDOW_SECONDS);
}

static Kiln__AgentMessage *unpack(Link *link, GBytes *bytes)
{
    proto_auto Kiln__AgentMessage *outer =
        kiln__agent_message__unpack(NULL, g_bytes_get_size(bytes), g_bytes_get_data(bytes, NULL));
    if (outer->message_case != KILN__AGENT_MESSAGE__MESSAGE_COMPRESSED)
        return g_steal_pointer(&outer);
    g_autoptr(GBytes) inner =
        history_expand(link->history, outer->compressed.data, outer->compressed.len, 1 << 20, NULL);
    return kiln__agent_message__unpack(NULL, g_bytes_get_size(inner),
                                       g_bytes_get_data(inner, NULL));
}

static bool read_one(Link *link)
{
    g_autoptr(GBytes) bytes = stream_next_message(link->stream);
    if (!bytes)
        return false;
    proto_auto Kiln__AgentMessage *message = unpack(link, bytes);
    if (message->message_case == KILN__AGENT_MESSAGE__MESSAGE_HELLO) {
        assert_string_equal(message->hello->node, "node-1");
        g_free(link->run_id);
        link->run_id = g_strdup(message->hello->run_id);
        history_free(link->history);
        link->history = history_new();
    } else if (message->message_case == KILN__AGENT_MESSAGE__MESSAGE_BATCH) {
        read_batch(link, message->batch);
    } else if (message->message_case == KILN__AGENT_MESSAGE__MESSAGE_GOODBYE) {
        link->goodbyes++;
    } else {
        link->statuses++;
    }
    return true;
}

static void read_all(Link *link)
{
    while (read_one(link))
        ;
}

static void acknowledge(Link *link)
{
    for (guint i = 0; i < link->unanswered->len; i++) {
        Kiln__Ack ack = KILN__ACK__INIT;
        ack.window = g_array_index(link->unanswered, int64_t, i);
        assert_true(reply(link, KILN__COLLECTOR_MESSAGE__MESSAGE_ACK, &ack, NULL));
    }
    g_array_set_size(link->unanswered, 0);
}

static void connect_again(Link *link)
{
    link->epoch = 0;
    link->second = 0;
    g_array_set_size(link->unanswered, 0);
    stream_connected(link->stream);
    assert_true(read_one(link));
    assert_false(read_one(link)); /* nothing comes before Welcome */
    assert_true(welcome(link, STREAM_PROTOCOL_VERSION, NULL));
}

static void catch_up(Link *link)
{
    do {
        acknowledge(link);
        if (stream_needs_new_connection(link->stream))
            connect_again(link);
        read_all(link);
    } while (link->unanswered->len > 0);
}

static void test_a_batch_goes_out_each_second_and_a_stack_only_once(void **state)
{
    g_auto(Link) link = link_new((StreamOptions){0});
    connect_again(&link);
    sample(&link, START, "hot", 3);
    read_all(&link);
    assert_int_equal(count_of(link.open, "hot"), 3);
    size_t first_tail = link.tail_bytes;

    sample_for(&link, START + 1, 8, "hot");
    read_all(&link);
    assert_int_equal(link.windows, 0);
    sample(&link, START + 9, "hot", 1);
    catch_up(&link);

    assert_int_equal(count_of(link.stored, "hot"), 12);
    assert_int_equal(link.tail_bytes, first_tail);
    assert_int_equal(link.series_count, 1);
    assert_int_equal(link.active_ms, 10000);
    assert_int_equal(link.samples_reported_dropped, 10);
    assert_int_equal(stream_stats(link.stream).windows_acknowledged, 1);
}

static void test_an_idle_series_is_in_the_seal(void **state)
{
    g_auto(Link) link = link_new((StreamOptions){0});
    connect_again(&link);
    sample(&link, START + 9, "none", 0);
    catch_up(&link);
    assert_int_equal(link.active_ms, 1000);
    assert_int_equal(g_hash_table_size(link.stored), 0);
}

static void test_a_window_whose_acknowledgement_was_lost_counts_once(void **state)
{
    g_auto(Link) link = link_new((StreamOptions){0});
    connect_again(&link);
    sample_for(&link, START, 15, "hot");
    read_all(&link);
    assert_int_equal(stream_stats(link.stream).windows_waiting, 1);

    connect_again(&link);
    sample_for(&link, START + 15, 5, "hot");
    catch_up(&link);
    assert_int_equal(count_of(link.stored, "hot"), 20);
    assert_int_equal(stream_stats(link.stream).windows_waiting, 0);
}

static void test_a_long_outage_drops_the_oldest_windows_and_says_so(void **state)
{
    g_auto(Link) link = link_new((StreamOptions){0});
    sample_for(&link, START, 70, "lost");
    sample_for(&link, START + 70, STREAM_BUFFER_SECONDS, "kept");
    connect_again(&link);
    catch_up(&link);

    assert_true(STREAM_BUFFER_SECONDS >= 600);
    assert_int_equal(count_of(link.stored, "kept"), STREAM_BUFFER_SECONDS);
    assert_int_equal(count_of(link.stored, "lost"), 0);
    assert_int_equal(link.windows_reported_dropped, 7);
    assert_int_equal(stream_stats(link.stream).windows_overflowed, 7);
}

static void test_the_buffer_keeps_to_its_bytes_as_new_stacks_arrive(void **state)
{
    g_auto(Link) link = link_new((StreamOptions){.buffer_bytes = 1 << 20, .table_bytes = 1 << 17});
    g_autofree char *padding = g_strnfill(4000, 'x');
    for (int i = 0; i < 1000; i++) {
        g_autofree char *name = g_strdup_printf("%d%s", i, padding);
        sample(&link, START + i, name, 1);
    }
    StreamStats stats = stream_stats(link.stream);
    assert_in_range(stats.buffered_bytes, 1 << 19, 1 << 20);

    connect_again(&link);
    catch_up(&link);
    assert_int_equal(link.windows + stats.windows_overflowed, 100);
    assert_int_equal(g_hash_table_size(link.stored), link.windows * WINDOW_SECONDS);
}

static void test_a_new_epoch_starts_each_hour_and_old_ones_are_resent(void **state)
{
    g_auto(Link) link = link_new((StreamOptions){0});
    sample_for(&link, START - 10, 10, "before");
    sample_for(&link, START, 10, "after");
    connect_again(&link);
    catch_up(&link);

    assert_int_equal(link.epoch, 2);
    assert_int_equal(stack_table_size(link.table).functions, 2);
    assert_int_equal(count_of(link.stored, "before"), 10);
    assert_int_equal(count_of(link.stored, "after"), 10);
}

static void test_an_epoch_ends_once_when_the_collector_asks(void **state)
{
    g_auto(Link) link = link_new((StreamOptions){0});
    connect_again(&link);
    Kiln__Ack ack = KILN__ACK__INIT;
    ack.end_epoch = 1;
    for (int64_t start = START; start < START + 30; start += WINDOW_SECONDS) {
        sample_for(&link, start, WINDOW_SECONDS, "hot");
        read_all(&link);
        ack.window = start;
        assert_true(reply(&link, KILN__COLLECTOR_MESSAGE__MESSAGE_ACK, &ack, NULL));
    }
    assert_int_equal(link.epoch, 2);
    assert_int_equal(count_of(link.stored, "hot"), 30);
}

static void test_a_name_like_an_earlier_one_takes_few_bytes_on_each_connection(void **state)
{
    g_auto(Link) link = link_new((StreamOptions){0});
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GString) name = g_string_new(NULL);
    while (name->len < 4000)
        g_string_append_printf(name, "%x", g_rand_int(random));
    for (int i = 0; i < WINDOW_SECONDS; i++)
        sample(&link, START + i, g_string_append_c(name, 'x')->str, 1);
    for (uint64_t connections = 1; connections <= 2; connections++) {
        connect_again(&link);
        read_all(&link);
        assert_in_range(stream_stats(link.stream).bytes_sent / connections, 2000, 4000);
    }
    assert_int_equal(count_of(link.stored, name->str), 1);
}

static void test_a_window_refused_for_good_is_dropped_and_counted(void **state)
{
    g_auto(Link) link = link_new((StreamOptions){0});
    connect_again(&link);
    sample_for(&link, START, 10, "refused");
    read_all(&link);
    assert_true(refuse(&link, START, true, NULL));
    assert_int_equal(stream_stats(link.stream).windows_waiting, 0);

    sample_for(&link, START + 10, 10, "next");
    catch_up(&link);
    assert_int_equal(stream_stats(link.stream).windows_refused, 1);
    assert_int_equal(link.windows_reported_dropped, 1);
}

static void test_a_window_refused_for_now_is_kept(void **state)
{
    g_auto(Link) link = link_new((StreamOptions){0});
    connect_again(&link);
    sample_for(&link, START, 10, "hot");
    g_autoptr(GError) error = NULL;
    assert_false(refuse(&link, START, false, &error));
    assert_error_contains(error, "the disk is full");

    connect_again(&link);
    catch_up(&link);
    assert_int_equal(count_of(link.stored, "hot"), 10);
}

static void test_another_protocol_version_is_an_error(void **state)
{
    g_auto(Link) link = link_new((StreamOptions){0});
    stream_connected(link.stream);
    g_autoptr(GError) error = NULL;
    assert_false(welcome(&link, 2, &error));
    assert_error_contains(error, "protocol 2");
}

static void test_an_agent_waits_with_its_windows_for_a_collector_that_is_new_enough(void **state)
{
    g_auto(Link) link = link_new((StreamOptions){.revision = 2});
    sample_for(&link, START, 30, "hot");
    Kiln__Welcome part = KILN__WELCOME__INIT;
    part.protocol_version = STREAM_PROTOCOL_VERSION;
    for (; part.revision <= 2; part.revision++) {
        stream_connected(link.stream);
        assert_true(read_one(&link));
        bool taken = reply(&link, KILN__COLLECTOR_MESSAGE__MESSAGE_WELCOME, &part, NULL);
        assert_int_equal(taken, part.revision == 2);
        assert_true(taken || !read_one(&link));
    }
    catch_up(&link);
    assert_int_equal(count_of(link.stored, "hot"), 30);
    assert_int_equal(link.windows_reported_dropped, 0);
}

static void test_a_clock_that_jumps_ahead_seals_the_open_window(void **state)
{
    g_auto(Link) link = link_new((StreamOptions){0});
    connect_again(&link);
    sample_for(&link, START, 4, "before");
    sample(&link, START + 86400, "after", 1);
    catch_up(&link);
    assert_int_equal(count_of(link.stored, "before"), 4);
    assert_int_equal(link.active_ms, 4000);
}

static void test_a_small_step_back_loses_nothing(void **state)
{
    g_auto(Link) link = link_new((StreamOptions){0});
    connect_again(&link);
    sample_for(&link, START, 10, "hot");
    sample_for(&link, START + 7, 13, "hot");
    catch_up(&link);
    assert_int_equal(count_of(link.stored, "hot"), 23);
    assert_int_equal(g_hash_table_size(link.high_water), 1);
}

static void test_a_large_step_back_starts_a_new_run_at_the_right_time(void **state)
{
    g_auto(Link) link = link_new((StreamOptions){0});
    connect_again(&link);
    sample_for(&link, START + 86400, 15, "future");
    sample_for(&link, START, 10, "present");
    catch_up(&link);
    assert_int_equal(count_of(link.stored, "future"), 15);
    assert_int_equal(count_of(link.stored, "present"), 10);
    assert_int_equal(count_of(link.high_water, link.run_id), START);
}

static void test_sealing_early_stores_a_part_of_a_window(void **state)
{
    g_auto(Link) link = link_new((StreamOptions){0});
    connect_again(&link);
    sample_for(&link, START + 2, 3, "hot");
    read_all(&link);
    stream_seal(link.stream);
    stream_seal(link.stream);
    catch_up(&link);
    assert_int_equal(link.windows, 1);
    assert_int_equal(count_of(link.stored, "hot"), 3);
}

static void test_each_connection_gets_only_the_latest_status(void **state)
{
    g_auto(Link) link = link_new((StreamOptions){0});
    stream_set_status(link.stream, "{\"n\": 1}");
    stream_set_status(link.stream, "{\"n\": 2}");
    for (unsigned connections = 1; connections <= 2; connections++) {
        connect_again(&link);
        read_all(&link);
        assert_int_equal(link.statuses, connections);
    }
}

static void test_every_sample_counts_once_whatever_the_network_and_clock_do(void **state)
{
    for (guint32 seed = 0; seed < 20; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_auto(Link) link = link_new((StreamOptions){.buffer_seconds = 36000, .table_bytes = 1});
        g_autoptr(GHashTable) expected = counts_new();
        connect_again(&link);
        int64_t second = START;
        for (int step = 0; step < 600; step++) {
            int dice = g_rand_int_range(random, 0, 100);
            second += dice < 5 ? g_rand_int_range(random, -30, 30) : 1;
            g_autofree char *name = g_strdup_printf("f%d", g_rand_int_range(random, 0, 50));
            sample(&link, second, name, dice % 4 + 1);
            add_count(expected, name, dice % 4 + 1);

            for (int reads = g_rand_int_range(random, 0, 5); reads > 0; reads--)
                read_one(&link);
            if (g_rand_int_range(random, 0, 5) == 0)
                acknowledge(&link);
            if (g_rand_int_range(random, 0, 30) == 0 || stream_needs_new_connection(link.stream))
                connect_again(&link);
        }
        stream_seal(link.stream);
        catch_up(&link);
        for (int i = 0; i < 50; i++) {
            g_autofree char *name = g_strdup_printf("f%d", i);
            assert_int_equal(count_of(link.stored, name), count_of(expected, name));
        }
    }
}

static void test_goodbye_waits_for_the_last_acknowledgement(void **state)
{
    g_auto(Link) link = link_new((StreamOptions){0});
    connect_again(&link);
    sample_for(&link, START, 3, "f");
    stream_end(link.stream);
    read_all(&link);
    assert_int_equal(link.windows, 1);
    assert_int_equal(link.goodbyes, 0);

    acknowledge(&link);
    read_all(&link);
    assert_int_equal(link.goodbyes, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_goodbye_waits_for_the_last_acknowledgement),
        cmocka_unit_test(test_a_batch_goes_out_each_second_and_a_stack_only_once),
        cmocka_unit_test(test_an_idle_series_is_in_the_seal),
        cmocka_unit_test(test_a_window_whose_acknowledgement_was_lost_counts_once),
        cmocka_unit_test(test_a_long_outage_drops_the_oldest_windows_and_says_so),
        cmocka_unit_test(test_the_buffer_keeps_to_its_bytes_as_new_stacks_arrive),
        cmocka_unit_test(test_a_new_epoch_starts_each_hour_and_old_ones_are_resent),
        cmocka_unit_test(test_a_window_refused_for_good_is_dropped_and_counted),
        cmocka_unit_test(test_an_epoch_ends_once_when_the_collector_asks),
        cmocka_unit_test(test_a_name_like_an_earlier_one_takes_few_bytes_on_each_connection),
        cmocka_unit_test(test_a_window_refused_for_now_is_kept),
        cmocka_unit_test(test_another_protocol_version_is_an_error),
        cmocka_unit_test(test_an_agent_waits_with_its_windows_for_a_collector_that_is_new_enough),
        cmocka_unit_test(test_a_clock_that_jumps_ahead_seals_the_open_window),
        cmocka_unit_test(test_a_small_step_back_loses_nothing),
        cmocka_unit_test(test_a_large_step_back_starts_a_new_run_at_the_right_time),
        cmocka_unit_test(test_sealing_early_stores_a_part_of_a_window),
        cmocka_unit_test(test_each_connection_gets_only_the_latest_status),
        cmocka_unit_test(test_every_sample_counts_once_whatever_the_network_and_clock_do),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
