#include "collector/store/quota.h"

#include <stdatomic.h>

#include "collector/store/line.h"
#include "collector/store/series_ledger.h"
#include "lib/base/metrics.h"

#define RETRY_AFTER (10 * NS_PER_SECOND)
#define ENTRIES_IN_A_TURN 256

struct Quota {
    Store *store;
    uint32_t limit;
    atomic_uint_fast64_t pooled, refused;

    Line line; /* for the rest */
    SeriesLedger *ledger;
    int64_t learnt_day, tried_at;
};

Quota *quota_new(Store *store, uint32_t series)
{
    Quota *quota = g_new(Quota, 1);
    *quota = (Quota){store, series, .ledger = series_ledger_new(series, time_now() / NS_PER_DAY)};
    return quota;
}

void quota_free(Quota *quota)
{
    series_ledger_free(quota->ledger);
    g_free(quota);
}

static void learn(void *ledger, const char *key, int64_t day)
{
    series_ledger_learn(ledger, key, day);
}

/* Should the store not answer, the write will fail too, or go by what is known. */
static void learn_the_day(Quota *quota)
{
    int64_t now = time_now(), today = now / NS_PER_DAY;
    if (quota->learnt_day == today || ABS(now - quota->tried_at) < RETRY_AFTER)
        return;
    SeriesLedger *ledger = series_ledger_new(quota->limit, today);
    if (quota->store->engine->each_series(quota->store, (SeriesWalk){NULL, today, learn, ledger})) {
        series_ledger_free(quota->ledger);
        quota->ledger = ledger;
        quota->learnt_day = today;
    } else {
        series_ledger_free(ledger);
        quota->tried_at = time_now();
    }
}

static void learn_from_others(Quota *quota, const Series *series)
{
    const StoreEngine *engine = quota->store->engine;
    int64_t now = time_now();
    if (!engine->is_shared || !quota->learnt_day || ABS(now - quota->tried_at) < RETRY_AFTER ||
        series_ledger_knows(quota->ledger, series))
        return;
    const char *namespace = labels_get(series->labels, "namespace");
    if (series_ledger_is_stale(quota->ledger, namespace, now) &&
        !engine->each_series(quota->store,
                             (SeriesWalk){namespace, quota->learnt_day, learn, quota->ledger}))
        quota->tried_at = time_now();
}

static Series *admit(Quota *quota, Series *series, int64_t time, bool can_pool, GError **error)
{
    learn_from_others(quota, series);
    Series *admitted = series_ledger_admit(quota->ledger, series, time, can_pool, error);
    quota->refused += !admitted;
    quota->pooled += admitted && admitted != series;
    return admitted;
}

static char *describe_drop(const char *namespace, const char *label)
{
    return g_strdup_printf("namespace \"%s\" went past its limit of series, so some values of the "
                           "label \"%s\" are " DROPPED_VALUE "; totals are whole",
                           namespace, label);
}

static char *describe_pooled(const Series *series)
{
    const Label *label = series->labels->items;
    while (!g_str_equal(label->value, DROPPED_VALUE))
        label++;
    return describe_drop(labels_get(series->labels, "namespace"), label->name);
}

/* What is to be stored of the window's entries. `held` gets the references to their series. */
static GArray *admit_entries(Quota *quota, StoreWindow *window, GPtrArray *held, GError **refusal)
{
    GArray *entries = g_array_sized_new(FALSE, FALSE, sizeof(StoreEntry), window->entries->len);
    g_autoptr(Line) turn = line_enter(&quota->line);
    learn_the_day(quota);
    for (unsigned i = 0; i < window->entries->len && (window->run_id || !*refusal); i++) {
        if ((i + 1) % ENTRIES_IN_A_TURN == 0) {
            line_leave(turn);
            line_enter(turn);
        }
        StoreEntry entry = g_array_index(window->entries, StoreEntry, i);
        bool can_pool = entry.series->type.kind == TYPE_SUM || entry.active || !entry.end;
        GError **error = !window->run_id ? refusal : window->omission ? NULL : &window->omission;
        entry.series = admit(quota, entry.series, window->start, can_pool, error);
        if (!entry.series) {
            window->refused = window->refused ?: g_array_new(FALSE, FALSE, sizeof(StoreEntry));
            g_array_append_val(window->refused, g_array_index(window->entries, StoreEntry, i));
            continue;
        }
        g_ptr_array_add(held, entry.series);
        g_array_append_val(entries, entry);
        if (entry.series->sent_as && !window->run_id && !window->omission) {
            g_autofree char *text = describe_pooled(entry.series);
            fail_with(&window->omission, KILN_ERROR_LIMIT, "%s", text);
        }
    }
    return entries;
}

void quota_commit(Quota *quota, GPtrArray *all)
{
    StoreWindow **windows = (StoreWindow **)all->pdata;
    g_autoptr(GPtrArray) held = series_array_new();
    g_autoptr(GPtrArray) sent = g_ptr_array_new();
    g_autoptr(GError) refusal = NULL;
    for (unsigned i = 0; i < all->len; i++) {
        g_ptr_array_add(sent, windows[i]->entries);
        windows[i]->entries = admit_entries(quota, windows[i], held, &refusal);
    }

    g_autoptr(GPtrArray) admitted = g_ptr_array_new();
    for (unsigned i = 0; i < all->len; i++) {
        if (refusal && !windows[i]->run_id)
            windows[i]->error = g_error_copy(refusal);
        else
            g_ptr_array_add(admitted, windows[i]);
    }
    quota->store->engine->commit(quota->store, admitted);
    for (unsigned i = 0; i < all->len; i++) {
        g_array_unref(windows[i]->entries);
        windows[i]->entries = sent->pdata[i];
        g_clear_pointer(&windows[i]->refused, g_array_unref);
    }
}

bool quota_admit_file(Quota *quota, const GPtrArray *profiles, GError **error)
{
    g_autoptr(Line) turn = line_enter(&quota->line);
    learn_the_day(quota);
    for (unsigned i = 0; i < profiles->len; i++) {
        Profile *profile = profiles->pdata[i];
        g_autoptr(Series) series = series_new(profile->labels, profile->type);
        g_autoptr(Series) admitted = admit(quota, series, time_now(), true, error);
        if (!admitted)
            return false;
        if (admitted == series)
            continue;
        labels_free(profile->labels);
        profile->labels = labels_copy(admitted->labels);
        g_autofree char *text = describe_pooled(admitted);
        profile_warn(profile, "%s", text);
    }
    return true;
}

bool quota_try_file(Quota *quota, const GPtrArray *profiles, GError **error)
{
    g_autoptr(Line) turn = line_enter(&quota->line);
    learn_the_day(quota);
    for (unsigned i = 0; i < profiles->len; i++) {
        const Profile *profile = profiles->pdata[i];
        g_autoptr(Series) series = series_new(profile->labels, profile->type);
        learn_from_others(quota, series);
        g_autoptr(Series) admitted =
            series_ledger_admit(quota->ledger, series, time_now(), true, error);
        quota->refused += !admitted;
        if (!admitted)
            return false;
    }
    return true;
}

static void warn_of_drop(const StoreQuery *query, const char *namespace, const char *label)
{
    g_autofree char *text = describe_drop(namespace, label);
    store_warn(query, "%s", text);
}

static void warn_if_asked(void *data, const char *namespace, const char *label)
{
    const StoreQuery *query = data;
    if (selector_find(query->selector, label) && service_may_match(query->selector, namespace, ""))
        warn_of_drop(query, namespace, label);
}

void quota_warn(Quota *quota, const StoreQuery *query, const GPtrArray *all)
{
    for (unsigned i = 0; i < all->len; i++) {
        const Series *series = all->pdata[i];
        for (unsigned j = 0; series->is_pooled && j < series->labels->count; j++)
            if (g_str_equal(series->labels->items[j].value, DROPPED_VALUE))
                warn_of_drop(query, labels_get(series->labels, "namespace"),
                             series->labels->items[j].name);
    }
    if (!quota)
        return;
    g_autoptr(Line) turn = line_enter(&quota->line);
    learn_the_day(quota);
    series_ledger_each_fault(quota->ledger, warn_if_asked, (StoreQuery *)query);
}

void quota_write_metrics(Quota *quota, GString *out)
{
    static const char name[] = "kiln_store_past_series_limit_total";
    metrics_family(out, name, "counter",
                   "Profiles of namespaces that have too many series: label_dropped or refused.");
    metrics_labelled(out, name, "outcome", "label_dropped", (double)quota->pooled);
    metrics_labelled(out, name, "outcome", "refused", (double)quota->refused);
}
