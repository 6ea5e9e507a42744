#include "collector/fleet/balance.h"
#include "collector/fleet/mirror.h"
#include "collector/fleet/relay.h"
#include "collector/ingest/batch_reader.h"
#include "lib/base/proto.h"
#include "tests/unit/support/folded_profile.h"
#include "tests/unit/support/test.h"

#define AT(second) ((INT64_C(1800000000) + (second)) * NS_PER_SECOND)

/* Another collector's outbox, the connection from it, and what is tapped here. */
typedef struct {
    GRWLock lock;
    Outbox *outbox;
    Relay *relay;
    MirrorTables tables;
    Mirror *mirror;
    Overlap *overlap;
    Profile *tapped;
    Series *web, *cart;
} Rig;

static void add_to_profile(const IngestSecond *second, void *sum)
{
    for (unsigned i = 0; i < second->entries->len; i++) {
        g_autoptr(Profile) part = profile_new(PROFILE_TYPE_CPU, second->table);
        const GArray *samples = g_array_index(second->entries, StoreEntry, i).samples;
        g_array_append_vals(part->samples, samples->data, samples->len);
        profile_merge(sum, part);
    }
}

static Series *series_of(const char *service)
{
    g_autoptr(Labels) labels = labels_new();
    labels_set(labels, "service", service);
    labels_set(labels, "source", "ebpf");
    return series_new(labels, PROFILE_TYPE_CPU);
}

static void connect_again(Rig *rig)
{
    g_clear_pointer(&rig->relay, relay_free);
    g_clear_pointer(&rig->mirror, mirror_free);
    rig->relay = relay_new(rig->outbox);
    rig->mirror = mirror_new(&rig->tables, rig->overlap);
}

static int set_up(void **state)
{
    Rig *rig = *state = g_new0(Rig, 1);
    g_rw_lock_init(&rig->lock);
    g_rw_lock_init(&rig->tables.tables.lock);
    rig->outbox = outbox_new();
    rig->tapped = profile_new(PROFILE_TYPE_CPU, NULL);
    rig->overlap = overlap_new(add_to_profile, rig->tapped);
    rig->web = series_of("web");
    rig->cart = series_of("cart");
    connect_again(rig);
    return 0;
}

static int tear_down(void **state)
{
    g_autofree Rig *rig = *state;
    relay_free(rig->relay);
    mirror_free(rig->mirror);
    overlap_free(rig->overlap);
    outbox_free(rig->outbox);
    shared_tables_clear(&rig->tables.tables);
    g_rw_lock_clear(&rig->lock);
    profile_free(rig->tapped);
    series_unref(rig->web);
    series_unref(rig->cart);
    return 0;
}

static IngestSecond second_of(Rig *rig, int second, Series *series, const Profile *profile)
{
    GArray *entries = entry_array_new();
    StoreEntry entry = {series_ref(series), 0, g_array_ref(profile->samples)};
    g_array_append_val(entries, entry);
    return (IngestSecond){AT(second), stack_table_ref(profile->table), &rig->lock, entries, "run"};
}

static void arrive_there(Rig *rig, int second, Series *series, const char *folded)
{
    g_autoptr(Profile) profile = profile_from_folded(folded);
    IngestSecond made = second_of(rig, second, series, profile);
    outbox_add_second(rig->outbox, &made, AT(second + 1));
    ingest_second_clear(&made);
}

static bool arrive_here(Rig *rig, int second, const char *folded, int now)
{
    g_autoptr(Profile) profile = profile_from_folded(folded);
    IngestSecond made = second_of(rig, second, rig->web, profile);
    bool tapped = overlap_add(rig->overlap, LOCAL_SOURCE, &made, AT(now));
    ingest_second_clear(&made);
    return tapped;
}

/* NULL for no topic. */
static void want(Rig *rig, const char *selector)
{
    Kiln__PeerTopic topic = KILN__PEER_TOPIC__INIT, *list[] = {&topic};
    topic.type = "cpu";
    topic.selector = (char *)selector;
    Kiln__PeerTopics topics = KILN__PEER_TOPICS__INIT;
    topics.topics = list;
    topics.n_topics = selector != NULL;
    relay_set_topics(rig->relay, &topics);
}

/* Returns the reply's size. */
static size_t poll_at(Rig *rig, int now)
{
    g_autoptr(GBytes) bytes =
        relay_pack(rig->relay, (Kiln__PeerReply)KILN__PEER_REPLY__INIT, AT(now));
    size_t size = g_bytes_get_size(bytes);
    proto_auto Kiln__PeerReply *reply =
        kiln__peer_reply__unpack(NULL, size, g_bytes_get_data(bytes, NULL));
    int64_t left = 0;
    assert_true(mirror_take(rig->mirror, reply, 0, &left, AT(now), NULL));
    return size;
}

static void test_only_what_a_topic_matches_is_sent_and_only_once(void **state)
{
    Rig *rig = *state;
    arrive_there(rig, 0, rig->web, "main;serve 1\n");
    arrive_there(rig, 0, rig->cart, "main;add 10\n");
    assert_int_equal(poll_at(rig, 1), 0);

    want(rig, "{service=\"web\"}");
    poll_at(rig, 1);
    assert_folded_equal(rig->tapped, "main;serve 1\n");
    assert_int_equal(poll_at(rig, 1), 0);

    arrive_there(rig, 1, rig->web, "main;serve 2\n");
    want(rig, "{}");
    poll_at(rig, 2);
    assert_folded_equal(rig->tapped, "main;add 10\nmain;serve 3\n");
}

static void test_a_window_that_was_begun_is_finished(void **state)
{
    Rig *rig = *state;
    want(rig, "{}");
    arrive_there(rig, 8, rig->web, "a 1\n");
    poll_at(rig, 9);
    want(rig, NULL);
    arrive_there(rig, 9, rig->web, "a 2\n");
    arrive_there(rig, 10, rig->web, "a 4\n");
    poll_at(rig, 11);
    assert_folded_equal(rig->tapped, "a 3\n");
}

static void test_a_new_connection_sends_the_window_again_and_it_counts_once(void **state)
{
    Rig *rig = *state;
    for (int second = 0; second < 3; second++) {
        connect_again(rig);
        want(rig, "{}");
        arrive_there(rig, second, rig->web, "main;serve 5\n");
        poll_at(rig, second + 1);
    }
    assert_folded_equal(rig->tapped, "main;serve 15\n");
}

/* Each source brings some of the window's first seconds, in batches of any size. */
static void test_sources_in_any_order_add_up_to_the_longest(void **state)
{
    enum {
        SECONDS = 10,
        SOURCES = 3
    };
    Rig *rig = *state;
    g_autoptr(GRand) random = g_rand_new_with_seed(10);
    for (int round = 0; round < 20; round++) {
        g_autoptr(GPtrArray) seconds = profile_array_new();
        for (int i = 0; i < SECONDS; i++)
            g_ptr_array_add(seconds, profile_random(random));
        g_autoptr(Profile) tapped = profile_new(PROFILE_TYPE_CPU, NULL);
        g_autoptr(Overlap) overlap = overlap_new(add_to_profile, tapped);
        g_autoptr(Profile) expected = profile_new(PROFILE_TYPE_CPU, NULL);
        int sent[SOURCES] = {0}, most = 0;
        while (most < SECONDS) {
            int source = g_rand_int_range(random, 0, SOURCES);
            g_autoptr(Profile) batch = profile_new(PROFILE_TYPE_CPU, NULL);
            for (int n = g_rand_int_range(random, 1, 4); n-- && sent[source] < SECONDS;)
                profile_merge(batch, seconds->pdata[sent[source]++]);
            IngestSecond second = second_of(rig, sent[source] - 1, rig->web, batch);
            assert_true(overlap_add(overlap, source, &second, AT(10)));
            ingest_second_clear(&second);

            while (most < sent[source])
                profile_merge(expected, seconds->pdata[most++]);
            g_autofree char *text = profile_to_folded(expected);
            assert_folded_equal(tapped, text);
        }
    }
}

static void test_what_a_view_may_have_read_is_left_to_the_store(void **state)
{
    Rig *rig = *state;
    assert_true(arrive_here(rig, 8, "a 1\n", 9));
    overlap_cut(rig->overlap, AT(10));
    assert_true(arrive_here(rig, 9, "a 2\n", 10));

    overlap_cut(rig->overlap, AT(21));
    assert_false(arrive_here(rig, 19, "resent 4\n", 22));
    assert_true(arrive_here(rig, 21, "a 8\n", 22));
    assert_false(arrive_here(rig, 29, "late 16\n", 35));
    assert_folded_equal(rig->tapped, "a 11\n");
}

static void test_a_reply_with_ids_that_were_never_sent_is_refused(void **state)
{
    Rig *rig = *state;
    want(rig, "{}");
    arrive_there(rig, 0, rig->web, "a 1\n");
    g_autoptr(GBytes) bytes =
        relay_pack(rig->relay, (Kiln__PeerReply)KILN__PEER_REPLY__INIT, AT(1));
    proto_auto Kiln__PeerReply *reply =
        kiln__peer_reply__unpack(NULL, g_bytes_get_size(bytes), g_bytes_get_data(bytes, NULL));
    reply->seconds[0]->samples[0]->stacks[0] = 99;
    g_autoptr(GError) error = NULL;
    assert_false(mirror_take(rig->mirror, reply, 0, &(int64_t){0}, AT(1), &error));
    assert_error_contains(error, "cannot be read");
}

static void test_agents_even_out_and_then_stay(void **state)
{
    enum {
        COLLECTORS = 3,
        AGENTS = 900
    };
    Balance collectors[COLLECTORS] = {{.agents = AGENTS}};
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (int64_t time = 0; time < 6 * NS_PER_MINUTE; time += BALANCE_INTERVAL) {
        for (Balance *each = collectors; each < collectors + COLLECTORS; each++) {
            balance_review(each, COLLECTORS - 1, AGENTS - each->agents);
            for (; balance_sheds(each); each->agents--) {
                assert_true(time < 5 * NS_PER_MINUTE);
                collectors[g_rand_int_range(random, 0, COLLECTORS)].agents++;
            }
        }
    }
    for (int i = 0; i < COLLECTORS; i++)
        assert_in_range(collectors[i].agents, 240, 362);
}

#define RIGGED(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(test_only_what_a_topic_matches_is_sent_and_only_once),
        RIGGED(test_a_window_that_was_begun_is_finished),
        RIGGED(test_a_new_connection_sends_the_window_again_and_it_counts_once),
        RIGGED(test_sources_in_any_order_add_up_to_the_longest),
        RIGGED(test_what_a_view_may_have_read_is_left_to_the_store),
        RIGGED(test_a_reply_with_ids_that_were_never_sent_is_refused),
        cmocka_unit_test(test_agents_even_out_and_then_stay),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
