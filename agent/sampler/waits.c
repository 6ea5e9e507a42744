#include "agent/sampler/waits.h"

#include <bpf/bpf.h>
#include <unistd.h>

#include "lib/base/time.h"

#define STUCK_AFTER (10 * NS_PER_SECOND)

struct Waits {
    Programs *switches, *scanner;
    struct bpf_link *iterator; /* the scanner's */

    /* A scan copies other processes' pages, which can block, so it has a thread of its own. */
    GThread *thread;
    GMutex mutex;
    GCond changed;
    uint64_t requested, finished;
    int64_t scanning_since; /* or 0 */
    bool last, stopping, abandoned;
};

/* The programs print nothing: reading is what runs them. */
static void visit_threads(const struct bpf_link *iterator)
{
    int fd = bpf_iter_create(bpf_link__fd(iterator));
    if (fd < 0)
        return;
    for (char byte; read(fd, &byte, 1) < 0 && (errno == EAGAIN || errno == EINTR);)
        continue;
    close(fd);
}

static void scan(Waits *waits, bool last)
{
    if (waits->switches->bss->target_counts[TARGET_PROCESS_TREE])
        visit_threads(waits->switches->links.mark_threads);
    struct wait_scan *settings = &waits->scanner->bss->scan;
    *settings = (struct wait_scan){settings->time, time_monotonic(), .last = last};
    visit_threads(waits->iterator);
}

static void destroy(Waits *waits)
{
    g_cond_clear(&waits->changed);
    g_mutex_clear(&waits->mutex);
    sampler_bpf__destroy(waits->scanner);
    sampler_bpf__destroy(waits->switches);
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
        scan(waits, last);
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

static Programs *load_scanner(const Programs *switches, KernelVersion kernel, GError **error)
{
    g_autoptr(GError) cause = NULL;
    Programs *scanner = switches->rodata->waits_use_tables
                            ? programs_load_part(switches, PART_SCANNER, kernel, &cause)
                            : NULL;
    if (cause)
        g_warning("threads that are already blocked get no user stacks: %s", cause->message);
    return scanner ? scanner : programs_load_part(switches, PART_KERNEL_SCANNER, kernel, error);
}

Waits *waits_new(const Programs *programs, KernelVersion kernel, GError **error)
{
    Programs *switches = programs_load_part(programs, PART_SWITCHES, kernel, error);
    Programs *scanner = switches ? load_scanner(switches, kernel, error) : NULL;
    if (!scanner) {
        sampler_bpf__destroy(switches);
        return NULL;
    }
    Waits *waits = g_new0(Waits, 1);
    waits->switches = switches;
    waits->scanner = scanner;
    waits->iterator =
        scanner->links.scan_waits ? scanner->links.scan_waits : scanner->links.scan_kernel_waits;
    g_mutex_init(&waits->mutex);
    g_cond_init(&waits->changed);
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
}
