/* What agents send, through the ingest's own threads into a store and live views. Each field is one
 * AgentMessage, but field 2 starts a new connection. */
#include "collector/ingest/committer.h"
#include "collector/ingest/registry.h"
#include "collector/live/recent.h"
#include "tests/fuzz/support/fuzz.h"

#define RECONNECT 2

/* The decoder waits for each commit, so that an input always takes the same path. */
typeof(committer_add) __real_committer_add, __wrap_committer_add;

void __wrap_committer_add(Committer *committer, AgentSession *session, StoreWindow *window)
{
    __real_committer_add(committer, session, window);
    while (committer_waiting_bytes(committer))
        g_usleep(100);
}

static void ignore_reply(void *connection, GBytes *message)
{
}
static void ignore_close(void *connection)
{
}
static void ignore_pause(void *connection, bool paused)
{
}

static const AgentTransport TRANSPORT = {ignore_reply, ignore_close, ignore_pause};

static void send_all(Ingest *ingest, GBytes *input)
{
    AgentSession *session = agent_session_open(ingest, &TRANSPORT, NULL);
    for (ProtoFields fields = proto_fields_start(input); proto_fields_next(&fields);) {
        if (fields.number == RECONNECT) {
            agent_session_close(session);
            session = agent_session_open(ingest, &TRANSPORT, NULL);
        } else if (fields.data) {
            agent_session_receive(session, fields.data, fields.value);
        }
    }
    agent_session_close(session);
}

/* The table's lock goes with the ingest, and nobody adds to the table after that. */
static void tap(const IngestSecond *second, void *recent)
{
    static GRWLock unshared;
    IngestSecond copy = *second;
    copy.table_lock = &unshared;
    recent_tap(&copy, recent);
}

/* Called as the ingest is freed, when it has heard everything. */
typeof(registry_free) __real_registry_free, __wrap_registry_free;

void __wrap_registry_free(Registry *registry)
{
    g_autoptr(json_t) agents = registry_to_json(registry, NOW);
    g_autofree char *text = json_to_text(agents);
    g_assert_nonnull(text);
    __real_registry_free(registry);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_auto(ScratchStore) scratch;
    scratch_store_open(&scratch);
    Recent *recent = recent_new();
    Ingest *ingest = ingest_new(scratch.store, tap, recent);
    g_autoptr(GBytes) input = g_bytes_new_static(data, size);
    send_all(ingest, input);
    ingest_free(ingest);

    g_autoptr(GPtrArray) seconds = recent_take(recent, NOW);
    check_live_views(seconds);
    recent_free(recent);
    scratch_store_check(&scratch);
    return 0;
}
