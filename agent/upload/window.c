#include "agent/upload/window.h"

#include "agent/upload/packing.h"

typedef struct {
    uint32_t series;
    int64_t time;
} Activity;

static void clear_batch(void *batch)
{
    g_bytes_unref(((WindowBatch *)batch)->samples);
}

Window *window_new(unsigned run, int64_t start, Epoch *epoch)
{
    Window *window = g_new(Window, 1);
    *window = (Window){
        .run = run,
        .start = start,
        .epoch = epoch,
        .batches = g_array_new(false, false, sizeof(WindowBatch)),
        .pending = g_byte_array_new(),
        .active = g_array_new(false, false, sizeof(Activity)),
    };
    g_array_set_clear_func(window->batches, clear_batch);
    return window;
}

void window_free(Window *window)
{
    g_array_unref(window->batches);
    g_byte_array_unref(window->pending);
    g_array_unref(window->active);
    g_free(window);
}

static Activity *activity_of(Window *window, uint32_t series)
{
    GArray *active = window->active;
    guint low = 0;
    for (guint high = active->len; low < high;) {
        guint middle = (low + high) / 2;
        if (g_array_index(active, Activity, middle).series < series)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == active->len || g_array_index(active, Activity, low).series != series) {
        g_array_insert_vals(active, low, &(Activity){series, 0}, 1);
        window->bytes += sizeof(Activity);
    }
    return &g_array_index(active, Activity, low);
}

void window_add(Window *window, uint32_t series, const Profile *profile)
{
    activity_of(window, series)->time += profile->pod_time;
    pack_samples(series, profile, window->pending);
}

void window_end_batch(Window *window, int64_t second)
{
    WindowBatch batch = {
        .second = second,
        .needs = epoch_size(window->epoch),
        .samples = g_bytes_new(window->pending->data, window->pending->len),
    };
    g_array_append_val(window->batches, batch);
    window->bytes += sizeof batch + window->pending->len;
    window->sealed = second == window->start + WINDOW_SECONDS - 1;
    g_free(g_byte_array_steal(window->pending, NULL));
}

static void pack_seal(const Window *window, GByteArray *out)
{
    size_t count = window->active->len;
    g_autofree uint32_t *series = g_new(uint32_t, count);
    g_autofree uint32_t *active_ms = g_new(uint32_t, count);
    for (size_t i = 0; i < count; i++) {
        const Activity *activity = &g_array_index(window->active, Activity, i);
        series[i] = activity->series;
        active_ms[i] = (MIN(activity->time, WINDOW_NS) + NS_PER_MS / 2) / NS_PER_MS;
    }

    Kiln__Seal seal = KILN__SEAL__INIT;
    seal.n_series = seal.n_active_ms = count;
    seal.series = series;
    seal.active_ms = active_ms;
    seal.windows_dropped_before = window->windows_dropped_before;
    seal.samples_dropped = window->samples_dropped;

    Kiln__Batch batch = KILN__BATCH__INIT;
    batch.seal = &seal;
    pack_message(&batch.base, out);
}

GBytes *window_next_message(Window *window, EpochSize *known)
{
    const WindowBatch *next = &g_array_index(window->batches, WindowBatch, window->batches_sent++);
    g_autoptr(GByteArray) out = g_byte_array_new();
    epoch_pack_growth(window->epoch, *known, next->needs, out);
    *known = next->needs;

    Kiln__Batch batch = KILN__BATCH__INIT;
    batch.second = next->second;
    pack_message(&batch.base, out);
    if (g_bytes_get_size(next->samples) > 0)
        g_byte_array_append(out, g_bytes_get_data(next->samples, NULL),
                            g_bytes_get_size(next->samples));
    if (window_is_sent(window))
        pack_seal(window, out);
    return pack_batch_message(out);
}
