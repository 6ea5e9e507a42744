#include "tests/unit/support/ingest_rig.h"

#include <inttypes.h>

#include "lib/base/proto.h"
#include "lib/profile/stack_map.h"
#include "lib/profile/table_tail.h"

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

int ingest_setup(void **state)
{
    Fixture *fixture = g_new0(Fixture, 1);
    rig_setup((void **)&fixture->rig);
    fixture->tapped = g_string_new(NULL);
    fixture->ingest = ingest_new(fixture->rig->store, tap, fixture);
    *state = fixture;
    return 0;
}

int ingest_teardown(void **state)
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

void send_message(Agent *agent, Kiln__AgentMessage__MessageCase kind, void *body)
{
    Kiln__AgentMessage message = KILN__AGENT_MESSAGE__INIT;
    message.message_case = kind;
    message.hello = body;
    g_autoptr(GBytes) bytes = proto_pack(&message);
    agent_session_receive(agent->session, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

void start_epoch(Agent *agent)
{
    g_clear_pointer(&agent->table, stack_table_unref);
    agent->table = stack_table_new();
    agent->sent = EMPTY_TABLE_SIZE;
    agent->declared = false;
    agent->epoch++;
}

Agent *open_agent(Fixture *fixture)
{
    Agent *agent = g_new0(Agent, 1);
    agent->events = g_async_queue_new_full(g_free);
    agent->labels = "service=web";
    agent->session = agent_session_open(fixture->ingest, &transport, agent);
    start_epoch(agent);
    return agent;
}

Kiln__Hello hello_from(const char *run_id)
{
    Kiln__Hello hello = KILN__HELLO__INIT;
    hello.protocol_version = 1;
    hello.run_id = (char *)run_id;
    hello.node = "n1";
    return hello;
}

Agent *connect_agent(Fixture *fixture)
{
    Agent *agent = open_agent(fixture);
    Kiln__Hello hello = hello_from("run");
    send_message(agent, KILN__AGENT_MESSAGE__MESSAGE_HELLO, &hello);
    expect_event(agent, "welcome");
    return agent;
}

void close_agent(Agent *agent)
{
    agent_session_close(agent->session);
    g_async_queue_unref(agent->events);
    stack_table_unref(agent->table);
    g_free(agent);
}

void send_spoiled(Agent *agent, int second, const char *text, Spoil *spoil)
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

void send_second(Agent *agent, int second, const char *samples)
{
    send_spoiled(agent, second, samples, NULL);
}

const char *stored_by_agents(Fixture *fixture)
{
    return rig_merged(fixture->rig, "{source='ebpf'}", T0, T0 + NS_PER_HOUR);
}
