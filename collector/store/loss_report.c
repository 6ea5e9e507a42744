#include "collector/store/loss_report.h"

#include <inttypes.h>

#define MAX_NAMED_NODES 3

typedef struct {
    int64_t amount;
    GHashTable *nodes;
} Loss;

struct LossReport {
    const StoreQuery *query;
    GHashTable *nodes;      /* whose agents sample the query's series */
    GHashTable *namespaces; /* of those series */
    Loss windows, samples;
};

unsigned window_losses(const StoreWindow *window, StoredLoss losses[LOSSES_PER_WINDOW])
{
    const char *node = window->node ? window->node : "";
    int64_t start = window->start, lost = MIN(window->windows_dropped_before, start / WINDOW_NS);
    unsigned count = 0;
    if (lost)
        losses[count++] = (StoredLoss){node, start - lost * WINDOW_NS, start, .windows = lost};
    if (window->samples_dropped)
        losses[count++] = (StoredLoss){node, start, start + WINDOW_NS,
                                       .samples = MIN(window->samples_dropped, UINT32_MAX)};
    return count;
}

static void clear_refusal(void *loss)
{
    g_free((char *)((StoredLoss *)loss)->node);
}

static void add_refusal(GArray *losses, int64_t start, const char *namespace, int64_t samples)
{
    if (!samples)
        return;
    unsigned at = 0;
    while (at < losses->len &&
           !g_str_equal(g_array_index(losses, StoredLoss, at).node + 1, namespace))
        at++;
    if (at == losses->len) {
        StoredLoss loss = {g_strconcat(LOSS_OF_NAMESPACE, namespace, NULL), start,
                           start + WINDOW_NS};
        g_array_append_val(losses, loss);
    }
    g_array_index(losses, StoredLoss, at).samples += samples;
}

GArray *window_refusals(const StoreWindow *window)
{
    GArray *losses = g_array_new(FALSE, FALSE, sizeof(StoredLoss));
    g_array_set_clear_func(losses, clear_refusal);
    for (unsigned i = 0; window->refused && i < window->refused->len; i++) {
        const StoreEntry *entry = &g_array_index(window->refused, StoreEntry, i);
        add_refusal(losses, window->start, labels_get(entry->series->labels, "namespace"),
                    entry->samples->len);
    }
    if (!window->rejected)
        return losses;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, window->rejected);
    for (void *namespace, *samples; g_hash_table_iter_next(&iterator, &namespace, &samples);)
        add_refusal(losses, window->start, namespace, GPOINTER_TO_UINT(samples));
    return losses;
}

LossReport *loss_report_new(const StoreQuery *query)
{
    LossReport *report = g_new(LossReport, 1);
    *report = (LossReport){query, g_hash_table_new(g_str_hash, g_str_equal)};
    report->windows.nodes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    report->samples.nodes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    report->namespaces = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; i < query->series->len; i++) {
        const Series *series = query->series->pdata[i];
        g_hash_table_add(report->nodes, (char *)series_agent_node(series));
        g_hash_table_add(report->namespaces, (char *)labels_get(series->labels, "namespace"));
    }
    return report;
}

void loss_report_free(LossReport *report)
{
    g_hash_table_unref(report->nodes);
    g_hash_table_unref(report->namespaces);
    g_hash_table_unref(report->windows.nodes);
    g_hash_table_unref(report->samples.nodes);
    g_free(report);
}

static void add_loss(Loss *loss, const char *node, int64_t amount)
{
    if (amount <= 0)
        return;
    loss->amount += MIN(amount, UINT32_MAX);
    g_hash_table_add(loss->nodes, g_strdup(node));
}

static void warn_of_refusal(const LossReport *report, StoredLoss loss)
{
    const char *namespace = loss.node + 1;
    if (g_hash_table_contains(report->namespaces, namespace))
        store_warn(report->query,
                   "namespace \"%s\" was %s of the store, which refused some of its samples in "
                   "this range, so totals are too low",
                   namespace, loss.samples ? "past a limit" : "over its share");
}

void loss_report_add(LossReport *report, StoredLoss loss)
{
    if (loss.node[0] == LOSS_OF_NAMESPACE[0]) {
        warn_of_refusal(report, loss);
        return;
    }
    if (!g_hash_table_contains(report->nodes, loss.node))
        return;
    int64_t overlap = MIN(loss.to, report->query->to) - MAX(loss.from, report->query->from);
    add_loss(&report->windows, loss.node, MIN(loss.windows, overlap / WINDOW_NS));
    add_loss(&report->samples, loss.node, loss.samples);
}

static void warn(const StoreQuery *query, const Loss *loss, const char *thing)
{
    if (!loss->amount)
        return;
    g_autoptr(GList) nodes = g_list_sort(g_hash_table_get_keys(loss->nodes), (GCompareFunc)strcmp);
    g_autoptr(GString) names = g_string_new(NULL);
    unsigned named = 0, count = g_hash_table_size(loss->nodes);
    for (GList *node = nodes; node && named < MAX_NAMED_NODES; node = node->next)
        g_string_append_printf(names, "%s%s", named++ ? ", " : "", (const char *)node->data);
    if (count > named)
        g_string_append_printf(names, " and %u more", count - named);
    store_warn(query, "the %s on %s dropped %" PRId64 " %s%s in this range, so totals are too low",
               count == 1 ? "agent" : "agents", names->str, loss->amount, thing,
               loss->amount == 1 ? "" : "s");
}

void loss_report_warn(const LossReport *report)
{
    warn(report->query, &report->windows, "window");
    warn(report->query, &report->samples, "sample");
}
