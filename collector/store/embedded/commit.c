/* Writes windows. The rows of an agent's window are committed together with its run's mark, and
 * those that a push or a scrape has in one hour together with each other. */
#include "collector/memory/work.h"
#include "collector/store/embedded/transaction.h"
#include "collector/store/hasher.h"
#include "collector/store/loss_report.h"

/* Windows of one hour: either agents', or one push's or scrape's. */
typedef struct {
    StoreWindow **windows;
    unsigned count;
    GArray *fingerprints; /* of int64_t, by entry; 0 for one that is never a repeat */
    uint64_t profiles;    /* how many were added */
} Group;

static int64_t hour_of(const StoreWindow *window)
{
    return window->start - window->start % NS_PER_HOUR;
}

static const StoreEntry *entry_at(const StoreWindow *window, unsigned i)
{
    return &g_array_index(window->entries, StoreEntry, i);
}

static const char *namespace_of(const StoreEntry *entry)
{
    return labels_get(entry->series->labels, "namespace");
}

/* Done before the commit, so that no reader finds rows that the facts deny. */
static void note_rows(Transaction *transaction, bool has_losses)
{
    Catalog *catalog = transaction->store->catalog;
    PartitionFacts *facts = catalog_lock_facts(catalog, writer_partition(transaction->writer));
    facts->has_losses |= has_losses;
    facts->has_stale = true;
    catalog_unlock(catalog);
}

static void add_loss(Transaction *transaction, StoredLoss loss)
{
    note_rows(transaction, true);
    database_run(transaction->db, "INSERT INTO losses VALUES (?, ?, ?, ?, ?)",
                 VALUES(TEXT(loss.node), NUMBER(loss.from), NUMBER(loss.to), NUMBER(loss.windows),
                        NUMBER(loss.samples)));
}

static void add_losses(Transaction *transaction, const StoreWindow *window)
{
    StoredLoss losses[LOSSES_PER_WINDOW];
    for (unsigned i = 0, count = window_losses(window, losses); i < count; i++)
        add_loss(transaction, losses[i]);
    g_autoptr(GArray) refusals = window_refusals(window);
    for (unsigned i = 0; i < refusals->len; i++)
        add_loss(transaction, g_array_index(refusals, StoredLoss, i));
}

static bool has_room(Transaction *transaction, const StoreEntry *entry, GError **error)
{
    return open_services_has_room(writer_services(transaction->writer), entry->series,
                                  transaction->store->base.limits.service_bytes, error);
}

static bool translate(Transaction *transaction, const StoreWindow *window, unsigned i,
                      Translated *row)
{
    const StoreEntry *entry = entry_at(window, i);
    return transaction_translate(transaction, entry->series, window->table, window->table_lock,
                                 entry->samples, row);
}

static void add_row(Transaction *transaction, const StoreWindow *window, unsigned i,
                    const Translated *row)
{
    const StoreEntry *entry = entry_at(window, i);
    writer_add_translated(transaction->writer, row,
                          (RowHead){LEVEL_WINDOW, window->start, 1,
                                    CLAMP(entry->active, 0, NS_PER_DAY) / NS_PER_MS, entry->end});
}

/* Whether there is room for an agent's entry. One whose service has none joins `refused`. */
static bool admit_agents(Transaction *transaction, Admission *admission, StoreWindow *window,
                         GArray *refused, const StoreEntry *entry)
{
    GError **omission = window->omission ? NULL : &window->omission;
    if (!admission_check(admission, namespace_of(entry), 0, omission)) {
        g_autofree char *whose = g_strconcat(LOSS_OF_NAMESPACE, namespace_of(entry), NULL);
        if (!database_number(transaction->db,
                             "SELECT node = ? AND start = ? FROM losses ORDER BY rowid DESC",
                             VALUES(TEXT(whose), NUMBER(window->start))))
            add_loss(transaction, (StoredLoss){whose, window->start, window->start + WINDOW_NS});
        return false;
    }
    if (has_room(transaction, entry, omission))
        return true;
    g_array_append_val(refused, *entry);
    return false;
}

/* A service that has no room costs a node's window only its own part. */
static bool add_agents_window(Transaction *transaction, Admission *admission, Group *group,
                              StoreWindow *window)
{
    const Value mark[] = {TEXT(window->run_id), NUMBER(window->start)};
    window->duplicate =
        database_number(transaction->db, "SELECT time >= ?2 FROM runs WHERE id = ?1", mark);
    if (window->duplicate)
        return true;

    g_autoptr(GArray) refused = window->refused ? g_array_copy(window->refused)
                                                : g_array_new(FALSE, FALSE, sizeof(StoreEntry));
    g_autoptr(GArray) array = translated_array_new(window->entries->len);
    Translated *rows = (Translated *)array->data;
    for (unsigned i = 0; i < array->len; i++)
        if (admit_agents(transaction, admission, window, refused, entry_at(window, i)) &&
            !translate(transaction, window, i, &rows[i]))
            return false;

    note_rows(transaction, false);
    for (unsigned i = 0; i < array->len; i++) {
        if (rows[i].samples)
            add_row(transaction, window, i, &rows[i]);
        group->profiles += rows[i].samples != NULL;
    }
    StoreWindow losses = *window;
    losses.refused = refused;
    add_losses(transaction, &losses);
    database_run(transaction->db, "INSERT OR REPLACE INTO runs VALUES (?, ?)", mark);
    return true;
}

static void write_agents(Transaction *transaction, void *data)
{
    Group *group = data;
    g_auto(Admission) admission = admission_begin(transaction->store);
    group->profiles = 0;
    for (unsigned w = 0; w < group->count; w++)
        if (!add_agents_window(transaction, &admission, group, group->windows[w]))
            return;
}

/* A service or a namespace that has no room refuses a push or a scrape whole. */
static void admit_pushed(Transaction *transaction, void *data)
{
    const Group *group = data;
    g_auto(Admission) admission = admission_begin(transaction->store);
    GError **refusal = &transaction->refusal;
    const StackTable *counted = NULL;
    for (unsigned w = 0; w < group->count; w++) {
        const StoreWindow *window = group->windows[w];
        for (unsigned i = 0; i < window->entries->len; i++, counted = window->table) {
            const StoreEntry *entry = entry_at(window, i);
            const char *namespace = namespace_of(entry);
            bool is_new = window->table != counted && !window->table_lock;
            uint64_t bytes = admission_estimate(is_new ? window->table : NULL, entry->samples);
            if (!transaction_pause(transaction) ||
                (entry->end &&
                 !admission_check_late(&admission, namespace, window->start, refusal)) ||
                !admission_check(&admission, namespace, bytes, refusal) ||
                !has_room(transaction, entry, refusal))
                return;
        }
    }
}

static bool is_stored(Transaction *transaction, int64_t fingerprint)
{
    return fingerprint && database_number(transaction->db, "SELECT 1 FROM runs WHERE id = ?",
                                          VALUES(NUMBER(fingerprint)));
}

/* The same push may have been stored since its stacks were, so it is looked for again. */
static void add_pushed_rows(Transaction *transaction, Group *group, const Translated *row)
{
    note_rows(transaction, false);
    const int64_t *fingerprint = (const int64_t *)group->fingerprints->data;
    for (unsigned w = 0; w < group->count; w++) {
        const StoreWindow *window = group->windows[w];
        for (unsigned i = 0; i < window->entries->len; i++, row++, fingerprint++) {
            if (!row->samples || is_stored(transaction, *fingerprint))
                continue;
            if (*fingerprint)
                database_run(transaction->db, "INSERT INTO runs VALUES (?, ?)",
                             VALUES(NUMBER(*fingerprint), NUMBER(-row->service)));
            add_row(transaction, window, i, row);
            group->profiles++;
        }
        add_losses(transaction, window);
    }
}

static void write_pushed(Transaction *transaction, void *data)
{
    Group *group = data;
    group->profiles = 0;
    if (transaction->can_be_refused)
        admit_pushed(transaction, group);
    if (!transaction_pause(transaction))
        return;

    g_autoptr(GArray) rows = translated_array_new(group->fingerprints->len);
    for (unsigned w = 0, at = 0; w < group->count; w++)
        for (unsigned i = 0; i < group->windows[w]->entries->len; i++, at++)
            if (!is_stored(transaction, g_array_index(group->fingerprints, int64_t, at)) &&
                !translate(transaction, group->windows[w], i, &g_array_index(rows, Translated, at)))
                return;
    add_pushed_rows(transaction, group, (const Translated *)rows->data);
}

static bool reserve_for(const Group *group, GError **error)
{
    for (unsigned w = 0; w < group->count; w++)
        for (unsigned i = 0; i < group->windows[w]->entries->len; i++)
            if (!writer_reserve(group->windows[w]->table, entry_at(group->windows[w], i)->samples,
                                error))
                return false;
    return true;
}

static GArray *fingerprints_of(const Group *group)
{
    GArray *fingerprints = g_array_new(FALSE, FALSE, sizeof(int64_t));
    for (unsigned w = 0; w < group->count; w++) {
        const StoreWindow *window = group->windows[w];
        g_autoptr(Hasher) hasher = hasher_new(window->table);
        for (unsigned i = 0; i < window->entries->len; i++) {
            const StoreEntry *entry = entry_at(window, i);
            Span time = {entry->end - entry->active, entry->end};
            uint64_t fingerprint = entry->end && !entry->is_new
                                       ? hasher_profile(hasher, entry->series, time, entry->samples)
                                       : 0;
            g_array_append_val(fingerprints, fingerprint);
        }
    }
    return fingerprints;
}

static Transaction transaction_for(Embedded *store, const Group *group)
{
    const StoreWindow *first = group->windows[0];
    bool is_pushed = !first->run_id;
    return (Transaction){store, first->start, is_pushed, is_pushed && !work_is_pledged()};
}

static bool commit_group(Embedded *store, Group *group, GError **error)
{
    bool is_pushed = !group->windows[0]->run_id;
    if (is_pushed && !reserve_for(group, error))
        return false;
    g_autoptr(GArray) fingerprints = group->fingerprints =
        is_pushed ? fingerprints_of(group) : NULL;
    Transaction transaction = transaction_for(store, group);
    if (!transaction_run(&transaction, is_pushed ? write_pushed : write_agents, group, error))
        return false;
    embedded_count(store, &store->counters.profiles_written, group->profiles);
    work_pledge();
    return true;
}

/* Agents' windows come first, and then by hour. */
static int compare_windows(const void *a, const void *b)
{
    const StoreWindow *left = *(StoreWindow *const *)a, *right = *(StoreWindow *const *)b;
    return (!left->run_id - !right->run_id)
               ?: (hour_of(left) > hour_of(right)) - (hour_of(left) < hour_of(right));
}

static GArray *groups_of(GPtrArray *windows)
{
    g_ptr_array_sort(windows, compare_windows); /* stable, so each run stays in order */
    GArray *groups = g_array_new(FALSE, FALSE, sizeof(Group));
    for (unsigned i = 0; i < windows->len; i++) {
        if (!i || compare_windows(&windows->pdata[i - 1], &windows->pdata[i]))
            g_array_append_vals(groups, &(Group){(StoreWindow **)&windows->pdata[i]}, 1);
        g_array_index(groups, Group, groups->len - 1).count++;
    }
    return groups;
}

/* A push that spans hours learns before its first part whether each later one would be refused. */
static void admit_later_parts(Embedded *store, Group *first, const Group *end, GError **error)
{
    for (Group *group = first + 1; group < end && !*error; group++) {
        Transaction transaction = transaction_for(store, group);
        transaction_run(&transaction, admit_pushed, group, error);
    }
}

void embedded_commit(Store *base, GPtrArray *windows)
{
    Embedded *store = (Embedded *)base;
    g_autoptr(GPtrArray) wanted = store_admit(windows, embedded_now(store), store->retention);
    g_autoptr(GArray) groups = groups_of(wanted);
    g_autoptr(GError) error = NULL;
    bool push_has_begun = false;
    for (Group *group = (Group *)groups->data, *end = group + groups->len; group < end; group++) {
        if (!push_has_begun)
            g_clear_error(&error);
        if (!push_has_begun && !group->windows[0]->run_id) {
            push_has_begun = true;
            admit_later_parts(store, group, end, &error);
        }
        if (!error)
            commit_group(store, group, &error);
        for (unsigned w = 0; w < group->count; w++) {
            g_clear_error(&group->windows[w]->error);
            group->windows[w]->error = error ? g_error_copy(error) : NULL;
        }
    }
}
