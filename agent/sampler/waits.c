#include "agent/sampler/waits.h"

#include "agent/sampler/scanner.h"
#include "lib/base/time.h"

#define STUCK_AFTER (10 * NS_PER_SECOND)

BPF_IMAGE_BYTES(WAITS_BYTES) =
#include "bpf/waits.inc"
    ;

struct Waits {
    Programs *programs; /* not for the scanning thread, which may outlast them */
    Stage *switches;
    Scanner *scanner;
    bool has_walker[RUNTIME_KIND_COUNT]; /* or has tried to load it */

    /* A scan can block, so it has a thread of its own. */
    GThread *thread;
    GMutex mutex;
    GCond changed;
    uint64_t requested, finished;
    int64_t scanning_since; /* or 0 */
    bool last, stopping, abandoned;
};

static void destroy(Waits *waits)
{
    g_cond_clear(&waits->changed);
    g_mutex_clear(&waits->mutex);
    g_clear_pointer(&waits->scanner, scanner_free);
    stage_free(waits->switches);
    g_free(waits);
}

static void *serve(void *data)
{
    Waits *waits = data;
    g_mutex_lock(&waits->mutex);
    while (!waits->stopping) {
        uint64_t request = waits->requested;
        bool last = waits->last;
        if (request == waits->finished) {
            g_cond_wait(&waits->changed, &waits->mutex);
            continue;
        }
        waits->scanning_since = time_monotonic();
        g_mutex_unlock(&waits->mutex);
        scanner_scan(waits->scanner, last);
        g_mutex_lock(&waits->mutex);
        waits->scanning_since = 0;
        waits->finished = request;
        g_cond_broadcast(&waits->changed);
    }
    bool abandoned = waits->abandoned;
    g_mutex_unlock(&waits->mutex);
    if (abandoned)
        destroy(waits);
    return NULL;
}

/* Takes the error. */
static void lose(Waits *waits, const char *which, const Walker *walker, GError **cause)
{
    programs_lose(waits->programs, FEATURE_WALL_STACKS, "%s have no %s, since %s", which,
                  walker->frames, (*cause)->message);
    g_clear_error(cause);
}

/* Where the walker is refused, processes get that of RUNTIME_NONE, and that one frame pointers. */
static bool add_walker(Waits *waits, const Walker *walker, GError **error)
{
    const Walker *spare = walker->kind == RUNTIME_NONE ? &FRAME_POINTER_WALKER : NULL;
    GError *cause = NULL;
    waits->has_walker[walker->kind] = true;
    if (!stage_add_walker(waits->switches, walker->kind, &walker->image, &cause)) {
        lose(waits, "waits", walker, &cause);
        if (spare && !stage_add_walker(waits->switches, spare->kind, &spare->image, error))
            return false;
    }
    if (scanner_add_walker(waits->scanner, walker, &cause))
        return true;
    lose(waits, "threads that were already waiting", walker, &cause);
    return !spare || scanner_add_walker(waits->scanner, spare, error);
}

void waits_follow_walkers(Waits *waits)
{
    for (enum runtime_kind kind = RUNTIME_NONE + 1; kind < RUNTIME_KIND_COUNT; kind++) {
        const Walker *walker = programs_walker(waits->programs, kind);
        if (walker && !waits->has_walker[kind])
            add_walker(waits, walker, NULL);
    }
}

static bool load(Waits *waits, GError **error)
{
    const char *names[] = {
        "follow_switch",
        "track_fork",
        "track_exec",
        "scan_waits",
        stage_traits(waits->switches)->has_task_helpers ? NULL : "track_free",
        NULL,
    };
    struct bpf_object *object =
        stage_load(waits->switches, &(BpfImage)BPF_IMAGE(WAITS_BYTES), names, error);
    if (!object)
        return false;
    const struct bpf_link *counter = stage_attach(
        waits->switches, bpf_object__find_program_by_name(object, "scan_waits"), error);
    if (!counter)
        return false;
    waits->scanner = scanner_new(waits->switches, counter);
    if (!add_walker(waits, programs_walker(waits->programs, RUNTIME_NONE), error))
        return false;
    waits_follow_walkers(waits);
    return stage_attach_tracepoints(waits->switches, object, error);
}

Waits *waits_new(Programs *programs, GError **error)
{
    Waits *waits = g_new0(Waits, 1);
    waits->programs = programs;
    waits->switches = stage_new_within(programs_stage(programs));
    g_mutex_init(&waits->mutex);
    g_cond_init(&waits->changed);
    if (!load(waits, error)) {
        destroy(waits);
        return NULL;
    }
    waits->thread = g_thread_new("kiln-waits", serve, waits);
    return waits;
}

void waits_free(Waits *waits)
{
    GThread *thread = waits->thread;
    g_mutex_lock(&waits->mutex);
    bool scanning = waits->finished != waits->requested;
    waits->stopping = true;
    waits->abandoned = scanning;
    g_cond_broadcast(&waits->changed);
    g_mutex_unlock(&waits->mutex);
    if (scanning) {
        g_thread_unref(thread);
    } else {
        g_thread_join(thread);
        destroy(waits);
    }
}

bool waits_are_scanning(Waits *waits)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&waits->mutex);
    return waits->finished != waits->requested;
}

const char *waits_problem(Waits *waits)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&waits->mutex);
    if (!waits->scanning_since || time_monotonic() - waits->scanning_since < STUCK_AFTER)
        return NULL;
    return "the scan for waiting threads is stuck, so time off the CPU is late, and missing for "
           "new targets: look for a hung FUSE or network mount in a profiled container";
}

void waits_scan(Waits *waits, bool last, int64_t patience)
{
    int64_t deadline = g_get_monotonic_time() + patience / 1000;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&waits->mutex);
    waits->requested++;
    waits->last = last;
    g_cond_broadcast(&waits->changed);
    while (waits->finished != waits->requested &&
           g_cond_wait_until(&waits->changed, &waits->mutex, deadline))
        continue;
    if (scanner_was_denied(waits->scanner))
        programs_lose(waits->programs, FEATURE_WALL_STACKS,
                      "threads that were already waiting may have no user stacks, since the agent "
                      "was denied their memory: allow process_vm_readv in the seccomp, AppArmor or "
                      "SELinux profile, or use Linux 5.18 or later");
}
