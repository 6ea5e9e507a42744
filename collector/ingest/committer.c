#include "collector/ingest/committer.h"

#include "collector/ingest/agents_work.h"
#include "collector/memory/budget.h"
#include "lib/base/reserve.h"
#include "lib/base/text.h"

#define MAX_GROUP_WINDOWS 512
#define AGENTS_WITHOUT_LINGER 8
#define LINGER_PER_AGENT_US 1000
#define MAX_LINGER_US 400000
#define SLIGHT_WORK_BYTES ((size_t)4 << 20)

/* A window, or else the reason to end its session. */
typedef struct {
    AgentSession *session;
    StoreWindow *window;
    char *reason;
    int64_t arrived_at;
    size_t bytes;
    size_t work_bytes; /* to store it, where that is enough to reserve; else 0 */
} Job;

struct Committer {
    Store *store;
    Registry *registry;
    IngestStored *stored;
    void *stored_data;
    GThread *thread;

    GMutex lock;
    GCond arrived, drained;
    GQueue jobs;
    size_t bytes; /* waiting or being committed */
    unsigned agents;
    bool stopping;
};

static void free_job(void *data)
{
    Job *job = data;
    session_unref(job->session);
    g_clear_pointer(&job->window, window_free);
    g_free(job->reason);
    g_free(job);
}

static bool group_is_full(const Committer *committer)
{
    return committer->jobs.length >= MAX_GROUP_WINDOWS ||
           committer->bytes > memory_share(SHARE_UNCOMMITTED) / 2;
}

/* NULL once there is nothing more to do. A window that must reserve is a group by itself. */
static GPtrArray *take_group(Committer *committer)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&committer->lock);
    while (!committer->jobs.length && !committer->stopping)
        g_cond_wait(&committer->arrived, &committer->lock);
    if (!committer->jobs.length)
        return NULL;

    const Job *first = g_queue_peek_head(&committer->jobs), *next;
    int64_t deadline =
        first->arrived_at + MIN(committer->agents * LINGER_PER_AGENT_US, MAX_LINGER_US);
    while (committer->agents > AGENTS_WITHOUT_LINGER && !committer->stopping &&
           !group_is_full(committer) &&
           g_cond_wait_until(&committer->arrived, &committer->lock, deadline))
        continue;

    GPtrArray *group = g_ptr_array_new_with_free_func(free_job);
    do
        g_ptr_array_add(group, g_queue_pop_head(&committer->jobs));
    while (!first->work_bytes && (next = g_queue_peek_head(&committer->jobs)) &&
           !next->work_bytes && group->len < MAX_GROUP_WINDOWS);
    return group;
}

static void log_refusal(const char *what, const AgentSession *session, const GError *cause)
{
    g_autofree char *line = g_strdup_printf("node %s: %s", session->node, cause->message);
    g_autofree char *printable = text_printable(line);
    g_warning("refused %s from %s", what, printable);
}

static void answer(Committer *committer, const Job *job)
{
    AgentSession *session = job->session;
    const StoreWindow *window = job->window;
    if (!window) {
        session_end(session, 0, job->reason);
        return;
    }

    registry_count(committer->registry, window);
    if (window->omission && !session->omitting)
        log_refusal("some samples", session, window->omission);
    session->omitting = window->omission != NULL;
    if (!window->error) {
        session_acknowledge(session, window->start);
        if (committer->stored)
            committer->stored(window->start, committer->stored_data);
    } else if (window->error->code == KILN_ERROR_UNAVAILABLE) {
        session_end(session, window->start, window->error->message);
    } else {
        log_refusal("a window", session, window->error);
        session_refuse(session, window->start, window->error->message);
    }
}

typedef struct {
    Store *store;
    GPtrArray *windows;
    size_t bytes;
} LargeCommit;

static bool try_to_commit(void *data, GError **error)
{
    LargeCommit *commit = data;
    if (!memory_reserve(commit->bytes, error))
        return false;
    MemoryGate gate = memory_swap_gate((MemoryGate){0});
    store_commit(commit->store, commit->windows);
    memory_swap_gate(gate);
    return true;
}

static void commit_group(Committer *committer, GPtrArray *group)
{
    g_autoptr(GPtrArray) live = g_ptr_array_new();
    g_autoptr(GPtrArray) windows = g_ptr_array_new();
    for (unsigned i = 0; i < group->len; i++) {
        Job *job = group->pdata[i];
        if (session_has_ended(job->session))
            continue;
        g_ptr_array_add(live, job);
        if (job->window && !job->window->error)
            g_ptr_array_add(windows, job->window);
    }
    LargeCommit large = {committer->store, windows, ((const Job *)group->pdata[0])->work_bytes};
    g_autoptr(GError) refusal = NULL;
    if (!large.bytes || !windows->len)
        store_commit(committer->store, windows);
    else if (!agents_work_run("storing", ((StoreWindow *)windows->pdata[0])->run_id, try_to_commit,
                              &large, &large.bytes, &refusal))
        ((StoreWindow *)windows->pdata[0])->error = g_steal_pointer(&refusal);
    for (unsigned i = 0; i < live->len; i++)
        answer(committer, live->pdata[i]);
}

static void *commit_until_stopped(void *data)
{
    Committer *committer = data;
    for (GPtrArray *group; (group = take_group(committer));) {
        commit_group(committer, group);
        size_t bytes = 0;
        for (unsigned i = 0; i < group->len; i++)
            bytes += ((const Job *)group->pdata[i])->bytes;
        g_ptr_array_unref(group);

        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&committer->lock);
        committer->bytes -= bytes;
        g_cond_broadcast(&committer->drained);
    }
    return NULL;
}

Committer *committer_new(Store *store, Registry *registry)
{
    Committer *committer = g_new0(Committer, 1);
    committer->store = store;
    committer->registry = registry;
    committer->thread = g_thread_new("commit", commit_until_stopped, committer);
    return committer;
}

void committer_on_stored(Committer *committer, IngestStored *stored, void *data)
{
    committer->stored = stored;
    committer->stored_data = data;
}

void committer_free(Committer *committer)
{
    g_mutex_lock(&committer->lock);
    committer->stopping = true;
    g_cond_signal(&committer->arrived);
    g_mutex_unlock(&committer->lock);
    g_thread_join(committer->thread);
    g_free(committer);
}

static void add_job(Committer *committer, Job job)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&committer->lock);
    while (committer->bytes > memory_share(SHARE_UNCOMMITTED))
        g_cond_wait(&committer->drained, &committer->lock);
    committer->bytes += job.bytes;
    job.arrived_at = g_get_monotonic_time();
    g_queue_push_tail(&committer->jobs, g_memdup2(&job, sizeof job));
    if (committer->jobs.length == 1 || group_is_full(committer))
        g_cond_signal(&committer->arrived);
}

void committer_add(Committer *committer, AgentSession *session, StoreWindow *window)
{
    window->run_id = session->run_id;
    window->node = session->node;
    size_t work_bytes = agents_work_to_store(window);
    add_job(committer, (Job){session_ref(session), window, .bytes = window_bytes(window),
                             .work_bytes = work_bytes > SLIGHT_WORK_BYTES ? work_bytes : 0});
}

void committer_end_session(Committer *committer, AgentSession *session, const char *reason)
{
    add_job(committer, (Job){session_ref(session), .reason = g_strdup(reason)});
}

void committer_set_agents(Committer *committer, unsigned agents)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&committer->lock);
    committer->agents = agents;
}

size_t committer_waiting_bytes(Committer *committer)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&committer->lock);
    return committer->bytes;
}
