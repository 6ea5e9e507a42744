#include "agent/sampler/ticker.h"

#include <glib-unix.h>
#include <math.h>

#include "lib/base/time.h"

#define MAX_TABLE_BYTES ((size_t)8 << 20)

/* Lets the samples that are being written as a second ends arrive. */
#define TICK_DELAY_MS 3

struct Ticker {
    Sampler *sampler;
    TickerOptions options;
    guint fd_source, timer_source;
    int64_t ticked_at; /* monotonic, in microseconds */
    uint64_t samples_dropped;

    StackTable *table;
    GByteArray *is_named; /* by stack id */
    GArray *samples;
    uint64_t sample_count, named_count;
};

static void start_table(Ticker *ticker)
{
    g_clear_pointer(&ticker->table, stack_table_unref);
    ticker->table = stack_table_new();
    g_byte_array_set_size(ticker->is_named, 1);
    ticker->is_named->data[STACK_ROOT] = true;
}

static void count_named(Ticker *ticker)
{
    const StackNode *stacks = stack_table_stacks(ticker->table);
    const Frame *frames = stack_table_frames(ticker->table);
    StackId known = ticker->is_named->len;
    guint8 *is_named =
        g_byte_array_set_size(ticker->is_named, stack_table_size(ticker->table).stacks)->data;
    for (StackId id = known; id < ticker->is_named->len; id++)
        is_named[id] = is_named[stacks[id].caller] && frames[stacks[id].frame].function != 0;

    for (guint i = 0; i < ticker->samples->len; i++)
        ticker->named_count += is_named[g_array_index(ticker->samples, TargetSample, i).stack];
    ticker->sample_count += ticker->samples->len;
}

static void hand_on(Ticker *ticker, int64_t second, int64_t now_us, bool last)
{
    uint64_t dropped = sampler_stats(ticker->sampler).samples_dropped;
    Tick tick = {
        .second = second,
        .elapsed = (now_us - ticker->ticked_at) * 1000,
        .table = ticker->table,
        .samples = ticker->samples,
        .samples_dropped = dropped - ticker->samples_dropped,
        .last = last,
    };
    ticker->ticked_at = now_us;
    ticker->samples_dropped = dropped;
    count_named(ticker);
    ticker->options.on_tick(&tick, ticker->options.data);
    g_array_set_size(ticker->samples, 0);
}

static gboolean on_timer(void *data);

static void schedule(Ticker *ticker)
{
    int64_t left = NS_PER_SECOND - time_now() % NS_PER_SECOND;
    ticker->timer_source = g_timeout_add(left / NS_PER_MS + TICK_DELAY_MS, on_timer, ticker);
}

static gboolean on_timer(void *data)
{
    Ticker *ticker = data;
    int64_t second = time_now() / NS_PER_SECOND;
    if (!ticker->options.keep_table && stack_table_bytes(ticker->table) > MAX_TABLE_BYTES)
        start_table(ticker);
    sampler_collect(ticker->sampler, second * NS_PER_SECOND, ticker->table, ticker->samples);
    hand_on(ticker, second - 1, g_get_monotonic_time(), false);
    schedule(ticker);
    return G_SOURCE_REMOVE;
}

static gboolean on_readable(int fd, GIOCondition condition, void *sampler)
{
    sampler_dispatch(sampler);
    return G_SOURCE_CONTINUE;
}

Ticker *ticker_new(Sampler *sampler, const TickerOptions *options)
{
    Ticker *ticker = g_new0(Ticker, 1);
    ticker->sampler = sampler;
    ticker->options = *options;
    ticker->ticked_at = g_get_monotonic_time();
    ticker->is_named = g_byte_array_new();
    ticker->samples = g_array_new(false, false, sizeof(TargetSample));
    ticker->fd_source = g_unix_fd_add(sampler_fd(sampler), G_IO_IN, on_readable, sampler);
    /* Or GLib takes the descriptor out for each call, and wakes itself to put it back. */
    g_source_set_can_recurse(g_main_context_find_source_by_id(NULL, ticker->fd_source), true);
    start_table(ticker);
    schedule(ticker);
    return ticker;
}

static void stop_sources(Ticker *ticker)
{
    g_clear_handle_id(&ticker->fd_source, g_source_remove);
    g_clear_handle_id(&ticker->timer_source, g_source_remove);
}

void ticker_free(Ticker *ticker)
{
    if (!ticker)
        return;
    stop_sources(ticker);
    stack_table_unref(ticker->table);
    g_byte_array_unref(ticker->is_named);
    g_array_unref(ticker->samples);
    g_free(ticker);
}

void ticker_finish(Ticker *ticker, int64_t timeout)
{
    int64_t second = time_now() / NS_PER_SECOND;
    int64_t now_us = g_get_monotonic_time();
    stop_sources(ticker);
    sampler_finish(ticker->sampler, timeout, ticker->table, ticker->samples);
    hand_on(ticker, second, now_us, true);
}

double ticker_named_share(const Ticker *ticker)
{
    return ticker->sample_count ? (double)ticker->named_count / ticker->sample_count : NAN;
}
