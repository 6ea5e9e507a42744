/* A run's windows come in order, so only its latest can have been tapped in part. That one may come
 * again in other batches than before, so what was tapped of it is subtracted, sample by sample. */
#include "collector/ingest/tap_ledger.h"

#include "collector/ingest/batch_reader.h"
#include "lib/profile/stack_map.h"

/* What was tapped of one sample and has not come again yet. */
typedef struct {
    const Series *series;
    Sample sample;
} Debt;

typedef struct {
    int64_t window;
    bool sealed;
    uint64_t connection;
    GArray *tapped;    /* of IngestSecond: the window's seconds so far */
    GHashTable *debts; /* of this connection, which borrow from `tapped` */
} Account;

struct TapLedger {
    GHashTable *accounts; /* by run */
};

static guint hash_debt(const void *data)
{
    const Debt *debt = data;
    return series_key_hash(debt->series->key) + debt->sample.stack * 31 +
           debt->sample.labels * 8191;
}

static gboolean debts_equal(const void *a, const void *b)
{
    const Debt *left = a, *right = b;
    return left->sample.stack == right->sample.stack &&
           left->sample.labels == right->sample.labels &&
           g_str_equal(left->series->key, right->series->key);
}

static void free_account(void *data)
{
    Account *account = data;
    g_hash_table_unref(account->debts);
    g_array_unref(account->tapped);
    g_free(account);
}

TapLedger *tap_ledger_new(void)
{
    TapLedger *ledger = g_new(TapLedger, 1);
    ledger->accounts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_account);
    return ledger;
}

void tap_ledger_free(TapLedger *ledger)
{
    g_hash_table_unref(ledger->accounts);
    g_free(ledger);
}

void tap_ledger_forget(TapLedger *ledger, const char *run_id)
{
    g_hash_table_remove(ledger->accounts, run_id);
}

static void move_second(IngestSecond *second, StackTable *table)
{
    g_autoptr(StackMap) map = stack_map_new_sparse(second->table, table);
    GArray *entries = entry_array_new();
    for (unsigned i = 0; i < second->entries->len; i++) {
        const StoreEntry *old = &g_array_index(second->entries, StoreEntry, i);
        StoreEntry entry = {series_ref(old->series), .samples = g_array_copy(old->samples)};
        for (unsigned j = 0; j < entry.samples->len; j++) {
            Sample *sample = &g_array_index(entry.samples, Sample, j);
            sample->stack = stack_map_stack(map, sample->stack);
            sample->labels = stack_map_labels(map, sample->labels);
        }
        g_array_append_val(entries, entry);
    }
    ingest_second_clear(second);
    *second = (IngestSecond){.table = stack_table_ref(table), .entries = entries};
}

void tap_ledger_detach(TapLedger *ledger, const char *run_id, uint64_t connection)
{
    Account *account = g_hash_table_lookup(ledger->accounts, run_id);
    if (!account || account->connection != connection)
        return;
    g_hash_table_remove_all(account->debts);
    g_autoptr(StackTable) table = stack_table_new();
    for (unsigned i = 0; i < account->tapped->len; i++)
        move_second(&g_array_index(account->tapped, IngestSecond, i), table);
}

static Account *account_for(TapLedger *ledger, const char *run_id)
{
    Account *account = g_hash_table_lookup(ledger->accounts, run_id);
    if (!account) {
        account = g_new0(Account, 1);
        account->tapped = g_array_new(FALSE, FALSE, sizeof(IngestSecond));
        g_array_set_clear_func(account->tapped, ingest_second_clear);
        account->debts = g_hash_table_new_full(hash_debt, debts_equal, g_free, NULL);
        g_hash_table_insert(ledger->accounts, g_strdup(run_id), account);
    }
    return account;
}

static void add_debts(Account *account, const StoreEntry *entry, StackMap *map)
{
    for (unsigned i = 0; i < entry->samples->len; i++) {
        Debt more = {entry->series, g_array_index(entry->samples, Sample, i)};
        if (map) {
            more.sample.stack = stack_map_stack(map, more.sample.stack);
            more.sample.labels = stack_map_labels(map, more.sample.labels);
        }
        Debt *debt = g_hash_table_lookup(account->debts, &more);
        if (debt)
            debt->sample.value += MIN(more.sample.value, INT64_MAX - debt->sample.value);
        else
            g_hash_table_add(account->debts, g_memdup2(&more, sizeof more));
    }
}

/* A new connection starts the window again, perhaps on a newer shared table. */
static void owe_everything(Account *account, const IngestSecond *now)
{
    g_hash_table_remove_all(account->debts);
    g_autoptr(GRWLockWriterLocker) locker = g_rw_lock_writer_locker_new(now->table_lock);
    for (unsigned i = 0; i < account->tapped->len; i++) {
        const IngestSecond *old = &g_array_index(account->tapped, IngestSecond, i);
        g_autoptr(StackMap) map =
            old->table == now->table ? NULL : stack_map_new_sparse(old->table, now->table);
        for (unsigned j = 0; j < old->entries->len; j++)
            add_debts(account, &g_array_index(old->entries, StoreEntry, j), map);
    }
}

static void pay_debts(Account *account, const StoreEntry *entry)
{
    Sample *samples = (Sample *)entry->samples->data;
    unsigned kept = 0;
    for (unsigned i = 0; i < entry->samples->len; i++) {
        Debt *debt = g_hash_table_lookup(account->debts, &(Debt){entry->series, samples[i]});
        int64_t paid = debt ? MIN(debt->sample.value, samples[i].value) : 0;
        if (debt)
            debt->sample.value -= paid;
        samples[i].value -= paid;
        if (samples[i].value)
            samples[kept++] = samples[i];
    }
    g_array_set_size(entry->samples, kept);
}

static void start_window(Account *account, int64_t window, bool sealed)
{
    g_hash_table_remove_all(account->debts);
    g_array_set_size(account->tapped, 0);
    account->window = window;
    account->sealed = sealed;
}

bool tap_ledger_admit(TapLedger *ledger, const char *run_id, uint64_t connection,
                      IngestSecond *second, bool seals)
{
    Account *account = account_for(ledger, run_id);
    int64_t window = second->second - second->second % WINDOW_NS;
    if (window < account->window || (window == account->window && account->sealed))
        return false;
    if (window > account->window)
        start_window(account, window, false);
    else if (account->connection != connection)
        owe_everything(account, second);
    account->connection = connection;

    bool is_new = !g_hash_table_size(account->debts);
    for (unsigned i = 0; g_hash_table_size(account->debts) && i < second->entries->len; i++) {
        const StoreEntry *entry = &g_array_index(second->entries, StoreEntry, i);
        pay_debts(account, entry);
        is_new |= entry->samples->len > 0;
    }

    if (seals) {
        start_window(account, window, true);
    } else if (is_new) {
        IngestSecond kept = {.table = stack_table_ref(second->table),
                             .entries = g_array_ref(second->entries)};
        g_array_append_val(account->tapped, kept);
    }
    return is_new;
}
