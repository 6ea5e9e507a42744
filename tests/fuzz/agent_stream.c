/* What agents send, through the ingest into a store and live views. Each field is one AgentMessage,
 * unless its number starts a new connection or a new ingest. */
#include "collector/ingest/registry.h"
#include "collector/live/recent.h"
#include "tests/fuzz/support/fuzz.h"

enum {
    RECONNECT = 2,
    RESTART
};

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

/* Everything is decoded and committed as the ingest is freed. Returns whether more follows. */
static bool run_ingest(Store *store, Recent *recent, ProtoFields *fields)
{
    g_autoptr(Ingest) ingest = ingest_new(store, tap, recent);
    AgentSession *session = agent_session_open(ingest, &TRANSPORT, NULL);
    bool more;
    while ((more = proto_fields_next(fields)) && fields->number != RESTART) {
        if (fields->number == RECONNECT) {
            agent_session_close(session);
            session = agent_session_open(ingest, &TRANSPORT, NULL);
        } else if (fields->data) {
            agent_session_receive(session, fields->data, fields->value);
        }
    }
    agent_session_close(session);
    return more;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_auto(ScratchStore) scratch;
    scratch_store_open(&scratch);
    Recent *recent = recent_new();
    g_autoptr(GBytes) input = g_bytes_new_static(data, size);
    for (ProtoFields fields = proto_fields_start(input);
         run_ingest(scratch.store, recent, &fields);)
        continue;

    g_autoptr(GPtrArray) seconds = recent_take(recent, NOW);
    check_live_views(seconds);
    recent_free(recent);
    scratch_store_check(&scratch);
    return 0;
}
