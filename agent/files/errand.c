#include "agent/files/errand.h"

#include <stdbool.h>

typedef struct {
    ErrandPlace place;
    void (*run)(void *box);
    void *box;
    GDestroyNotify clear;
    GCond ended;
    bool done, left_behind;
} Errand;

/* Static, since an errand can outlive whatever started it. */
static GMutex lock;
static GThreadPool *threads;
static GSList *overdue;

static void errand_free(Errand *errand)
{
    g_atomic_rc_box_release_full(errand->box, errand->clear);
    g_cond_clear(&errand->ended);
    g_free(errand);
}

static void work(void *data, void *unused)
{
    Errand *errand = data;
    errand->run(errand->box);
    g_mutex_lock(&lock);
    bool left_behind = errand->left_behind;
    errand->done = true;
    overdue = g_slist_remove(overdue, errand);
    g_cond_signal(&errand->ended);
    g_mutex_unlock(&lock);
    if (left_behind)
        errand_free(errand);
}

static bool is_hung(ErrandPlace place)
{
    for (const GSList *link = overdue; link; link = link->next) {
        const Errand *errand = link->data;
        if (errand->place.kind == place.kind && errand->place.id == place.id)
            return true;
    }
    return false;
}

ErrandResult errand_run(ErrandPlace place, unsigned patience_ms, void (*run)(void *box), void *box,
                        GDestroyNotify clear)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    if (place.kind != PLACE_NOWHERE && is_hung(place))
        return ERRAND_REFUSED;
    if (!threads)
        threads = g_thread_pool_new(work, NULL, -1, false, NULL);
    Errand *errand = g_new(Errand, 1);
    *errand = (Errand){place, run, g_atomic_rc_box_acquire(box), clear};
    g_cond_init(&errand->ended);
    g_thread_pool_push(threads, errand, NULL);

    int64_t deadline = g_get_monotonic_time() + patience_ms * G_TIME_SPAN_MILLISECOND;
    while (!errand->done && g_cond_wait_until(&errand->ended, &lock, deadline))
        continue;
    if (errand->done) {
        errand_free(errand);
        return ERRAND_DONE;
    }
    errand->left_behind = true;
    overdue = g_slist_prepend(overdue, errand);
    return ERRAND_OVERDUE;
}
