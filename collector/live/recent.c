#include "collector/live/recent.h"

#include "collector/memory/budget.h"
#include "collector/query/context.h"

#define ENTRY_OVERHEAD_BYTES 96

typedef struct {
    int64_t start;
    int64_t last_arrival;
    size_t bytes;
    GPtrArray *seconds;
} HeldWindow;

struct Recent {
    GMutex lock;
    GPtrArray *arrived; /* under the lock */
    int64_t last_tap;   /* under the lock */
    GArray *windows;    /* of HeldWindow, oldest first */
    size_t bytes;
};

static void second_unref(void *second)
{
    g_atomic_rc_box_release_full(second, ingest_second_clear);
}

GPtrArray *seconds_new(void)
{
    return g_ptr_array_new_with_free_func(second_unref);
}

void seconds_extend(GPtrArray *seconds, const GPtrArray *more)
{
    for (unsigned i = 0; i < more->len; i++)
        g_ptr_array_add(seconds, g_atomic_rc_box_acquire(more->pdata[i]));
}

static void window_clear(void *window)
{
    g_ptr_array_unref(((HeldWindow *)window)->seconds);
}

Recent *recent_new(void)
{
    Recent *recent = g_new0(Recent, 1);
    recent->arrived = seconds_new();
    recent->windows = g_array_new(FALSE, FALSE, sizeof(HeldWindow));
    g_array_set_clear_func(recent->windows, window_clear);
    return recent;
}

void recent_free(Recent *recent)
{
    g_ptr_array_unref(recent->arrived);
    g_array_unref(recent->windows);
    g_free(recent);
}

void recent_tap(const IngestSecond *second, void *data)
{
    Recent *recent = data;
    if (!second->entries->len || second->second < time_now() - MAX_LIVE_WINDOW - WINDOW_NS)
        return;
    stack_table_ref(second->table);
    g_array_ref(second->entries);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&recent->lock);
    g_ptr_array_add(recent->arrived, g_atomic_rc_box_dup(sizeof *second, (void *)second));
    recent->last_tap = time_now();
}

int64_t recent_last_tap(Recent *recent)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&recent->lock);
    return recent->last_tap;
}

static size_t second_bytes(const IngestSecond *second)
{
    size_t bytes = 0;
    for (unsigned i = 0; i < second->entries->len; i++)
        bytes += ENTRY_OVERHEAD_BYTES +
                 g_array_index(second->entries, StoreEntry, i).samples->len * sizeof(Sample);
    return bytes;
}

static void hold(Recent *recent, IngestSecond *second, int64_t now)
{
    int64_t start = window_floor(second->second);
    unsigned place = recent->windows->len;
    while (place && g_array_index(recent->windows, HeldWindow, place - 1).start >= start)
        place--;
    if (place == recent->windows->len ||
        g_array_index(recent->windows, HeldWindow, place).start != start)
        g_array_insert_vals(recent->windows, place, &(HeldWindow){start, .seconds = seconds_new()},
                            1);

    HeldWindow *window = &g_array_index(recent->windows, HeldWindow, place);
    size_t bytes = second_bytes(second);
    g_ptr_array_add(window->seconds, g_atomic_rc_box_acquire(second));
    window->last_arrival = now;
    window->bytes += bytes;
    recent->bytes += bytes;
}

static void let_go(Recent *recent, int64_t now)
{
    for (unsigned i = 0; i < recent->windows->len;) {
        const HeldWindow *window = &g_array_index(recent->windows, HeldWindow, i);
        bool open = window->start == window_floor(now);
        int64_t end = window->start > now ? 0 : window->start + WINDOW_NS;
        if (now >= MAX(end, window->last_arrival) + COMMIT_ALLOWANCE ||
            (recent->bytes > memory_share(SHARE_RECENT) && !open)) {
            recent->bytes -= window->bytes;
            g_array_remove_index(recent->windows, i);
        } else {
            i++;
        }
    }
}

GPtrArray *recent_take(Recent *recent, int64_t now)
{
    g_mutex_lock(&recent->lock);
    GPtrArray *arrived = recent->arrived;
    recent->arrived = seconds_new();
    g_mutex_unlock(&recent->lock);

    for (unsigned i = 0; i < arrived->len; i++)
        hold(recent, arrived->pdata[i], now);
    let_go(recent, now);
    return arrived;
}

GPtrArray *recent_held(const Recent *recent)
{
    GPtrArray *held = seconds_new();
    for (unsigned i = 0; i < recent->windows->len; i++)
        seconds_extend(held, g_array_index(recent->windows, HeldWindow, i).seconds);
    return held;
}
