/* Ingest on a store rig, and agents that send it hand-made messages, with no socket. */
#pragma once

#include "collector/ingest/ingest.h"
#include "proto/agent.pb-c.h"
#include "tests/unit/support/store_rig.h"

#define S0 (T0 / NS_PER_SECOND)
#define PATIENCE_US (120 * G_TIME_SPAN_SECOND)

typedef struct {
    Rig *rig;
    Ingest *ingest;
    GString *tapped; /* "second: samples | " for each call */
    GMutex tap_lock; /* a test holds it to stall the decoder */
} Fixture;

int ingest_setup(void **state);
int ingest_teardown(void **state);
#define ingest_test(test) cmocka_unit_test_setup_teardown(test, ingest_setup, ingest_teardown)

/* The merge of what agents sent for the first hour. */
const char *stored_by_agents(Fixture *fixture);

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

/* Has sent nothing. */
Agent *open_agent(Fixture *fixture);

/* Has been welcomed as the run "run". */
Agent *connect_agent(Fixture *fixture);

void close_agent(Agent *agent);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Agent, close_agent)

#define expect_event(agent, part)                                                                  \
    do {                                                                                           \
        g_autofree char *event = g_async_queue_timeout_pop((agent)->events, PATIENCE_US);          \
        assert_contains(event ? event : "(nothing)", part);                                        \
    } while (0)

/* From the node "n1". */
Kiln__Hello hello_from(const char *run_id);

void send_message(Agent *agent, Kiln__AgentMessage__MessageCase kind, void *body);
void start_epoch(Agent *agent);

/* Seconds count from T0. Second 9 of a window seals it. */
void send_second(Agent *agent, int second, const char *samples);

/* The same, with a change to the batch before it is sent. */
typedef void Spoil(Kiln__Batch *batch);
void send_spoiled(Agent *agent, int second, const char *text, Spoil *spoil);
