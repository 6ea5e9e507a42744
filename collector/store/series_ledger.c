#include "collector/store/series_ledger.h"

#include <xxhash.h>

#include "lib/base/text.h"
#include "lib/profile/intern.h"

/* Further namespaces share one account, and further names of labels count as values of NAMES. */
#define MAX_ACCOUNTS 10000
#define MAX_NAMES 256
#define NAMES "label_names"
#define TYPES "profile type" /* counted as a label, and the name of none */

#define FEW_VALUES 3 /* a label that has gained no more is never at fault */
#define STALE_AFTER NS_PER_MINUTE

/* What a hash in `seen` says. */
typedef enum {
    STORED_EARLIER, /* the series, on any day before today */
    STORED_YESTERDAY,
    STORED_TODAY,
    COUNTED, /* all earlier series that differ from this one only in pod and node */
    HAS_VALUE,
    HAS_POD, /* today or yesterday */
} Fact;

typedef struct {
    char *namespace;
    uint32_t count;
    uint32_t fresh;       /* today's series that no earlier day had */
    GHashTable *gained;   /* by label, its number of new values since the last judgement */
    GHashTable *at_fault; /* a set of labels */
    uint32_t judge_at, refuse_at;

    int64_t learnt_at;
    uint32_t learnt_count;
} Account;

struct SeriesLedger {
    uint32_t limit;
    int64_t today;
    InternArray seen;
    GHashTable *accounts;
};

static void free_account(void *data)
{
    Account *account = data;
    g_hash_table_unref(account->gained);
    g_hash_table_unref(account->at_fault);
    g_free(account->namespace);
    g_free(account);
}

SeriesLedger *series_ledger_new(uint32_t limit, int64_t today)
{
    SeriesLedger *ledger = g_new(SeriesLedger, 1);
    *ledger = (SeriesLedger){limit, today, INTERN_ARRAY_OF(uint64_t),
                             g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_account)};
    return ledger;
}

void series_ledger_free(SeriesLedger *ledger)
{
    intern_clear(&ledger->seen);
    g_hash_table_unref(ledger->accounts);
    g_free(ledger);
}

static Account *account_of(SeriesLedger *ledger, const char *name)
{
    Account *account = g_hash_table_lookup(ledger->accounts, name);
    if (!account && g_hash_table_size(ledger->accounts) >= MAX_ACCOUNTS)
        account = g_hash_table_lookup(ledger->accounts, name = "");
    if (!account) {
        account = g_new(Account, 1);
        *account = (Account){
            g_strdup(name), .gained = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
            .at_fault = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
            .judge_at = ledger->limit};
        g_hash_table_insert(ledger->accounts, account->namespace, account);
    }
    return account;
}

static uint64_t hash_on(uint64_t hash, const char *text)
{
    return XXH3_64bits_withSeed(text, strlen(text), hash);
}

static uint64_t value_hash(const Account *account, const char *name, const char *value)
{
    return hash_on(hash_on(hash_on(0, account->namespace), name), value);
}

static bool holds(SeriesLedger *ledger, Fact fact, uint64_t hash)
{
    return intern_find(&ledger->seen, &(uint64_t){hash + fact}) != INTERN_MISSING;
}

/* Returns whether it is new. */
static bool record(SeriesLedger *ledger, Fact fact, uint64_t hash)
{
    uint32_t count = ledger->seen.count;
    return intern_add(&ledger->seen, &(uint64_t){hash + fact}) == count;
}

static void count_value(SeriesLedger *ledger, Account *account, const char *name, const char *value)
{
    if (g_hash_table_size(account->gained) >= MAX_NAMES &&
        !g_hash_table_contains(account->gained, name)) {
        value = name;
        name = NAMES;
    }
    if (record(ledger, HAS_VALUE, value_hash(account, name, value)))
        g_hash_table_insert(
            account->gained, g_strdup(name),
            GUINT_TO_POINTER(GPOINTER_TO_UINT(g_hash_table_lookup(account->gained, name)) + 1));
}

static char *type_of(const Series *series)
{
    return g_strdup_printf("%s %s %d", series->type.name, series->type.unit, series->type.kind);
}

static void count_series(SeriesLedger *ledger, Account *account, const Series *series)
{
    account->count++;
    g_autofree char *type = type_of(series);
    count_value(ledger, account, TYPES, type);
    for (unsigned i = 0; i < series->labels->count; i++) {
        Label label = series->labels->items[i];
        if (!g_str_equal(label.name, "namespace") && !g_str_equal(label.name, "source"))
            count_value(ledger, account, label.name, label.value);
    }
}

/* Pods come and go, so those of earlier days are no longer held against their namespace. */
static void count_earlier(SeriesLedger *ledger, Account *account, const Series *series)
{
    g_autoptr(Labels) labels = labels_copy(series->labels);
    labels_set(labels, "pod", NULL);
    labels_set(labels, "node", NULL);
    g_autoptr(Series) kind = series_new(labels, series->type);
    if (record(ledger, COUNTED, hash_on(0, kind->key)))
        count_series(ledger, account, kind);
}

static void note_recent(SeriesLedger *ledger, Account *account, const Series *series)
{
    record(ledger, HAS_POD, value_hash(account, "pod", labels_get(series->labels, "pod")));
    for (unsigned i = 0; i < series->labels->count; i++)
        if (g_str_equal(series->labels->items[i].value, DROPPED_VALUE))
            g_hash_table_add(account->at_fault, g_strdup(series->labels->items[i].name));
}

static void note_today(SeriesLedger *ledger, Account *account, const Series *series)
{
    uint64_t hash = hash_on(0, series->key);
    if (!record(ledger, STORED_TODAY, hash))
        return;
    account->fresh += !holds(ledger, STORED_EARLIER, hash);
    if (!holds(ledger, COUNTED, hash))
        count_series(ledger, account, series);
    note_recent(ledger, account, series);
}

void series_ledger_learn(SeriesLedger *ledger, const char *key, int64_t day)
{
    bool is_today = day >= ledger->today, is_yesterday = day == ledger->today - 1;
    bool is_sent = strstr(key, KEY_OF_PUSH) || strstr(key, KEY_OF_UPLOAD);
    if (!is_today && !is_yesterday && !is_sent)
        return;
    uint64_t hash = hash_on(0, key);
    /* One that was admitted today may be stored under an earlier day, if its data was late. */
    bool is_new =
        !holds(ledger, STORED_TODAY, hash) &&
        (is_today || record(ledger, is_yesterday ? STORED_YESTERDAY : STORED_EARLIER, hash));
    g_autoptr(Series) series = is_new ? series_from_key(key) : NULL;
    if (!series)
        return;

    Account *account = account_of(ledger, labels_get(series->labels, "namespace"));
    if (is_today) {
        note_today(ledger, account, series);
        return;
    }
    record(ledger, STORED_EARLIER, hash);
    if (is_yesterday)
        note_recent(ledger, account, series);
    if (is_sent)
        count_earlier(ledger, account, series);
}

bool series_ledger_knows(SeriesLedger *ledger, const Series *series)
{
    uint64_t hash = hash_on(0, series->key);
    return holds(ledger, STORED_TODAY, hash) || holds(ledger, STORED_EARLIER, hash);
}

bool series_ledger_is_stale(SeriesLedger *ledger, const char *namespace, int64_t now)
{
    Account *account = account_of(ledger, namespace);
    if (ABS(now - account->learnt_at) < STALE_AFTER &&
        account->count - account->learnt_count <= ledger->limit / 10)
        return false;
    account->learnt_at = now;
    account->learnt_count = account->count;
    return true;
}

/* Labels often run away together, as a Job's name does with its pod's. The next judgement comes
 * half-way to the refusal. */
static void judge(const SeriesLedger *ledger, Account *account)
{
    g_autofree char *namespace = text_printable(account->namespace);
    unsigned most = 0;
    GHashTableIter each;
    g_hash_table_iter_init(&each, account->gained);
    for (void *count; g_hash_table_iter_next(&each, NULL, &count);)
        most = MAX(most, GPOINTER_TO_UINT(count));
    g_hash_table_iter_init(&each, account->gained);
    for (void *name, *count; g_hash_table_iter_next(&each, &name, &count);) {
        if (GPOINTER_TO_UINT(count) > MAX(most / 2, FEW_VALUES) &&
            g_hash_table_add(account->at_fault, g_strdup(name)))
            g_warning(
                "namespace \"%s\" is past the limit of %u series, with %u new values of \"%s\"",
                namespace, ledger->limit, GPOINTER_TO_UINT(count), (char *)name);
        g_hash_table_iter_replace(&each, NULL);
    }
    account->refuse_at = account->refuse_at ?: account->count + ledger->limit;
    uint32_t room = account->refuse_at - MIN(account->count, account->refuse_at);
    account->judge_at = room > ledger->limit / 4 + 1 ? account->count + room / 2 : UINT32_MAX;
}

/* `dropped` gets the name of a label whose value it took, if any. A pod that has a series keeps its
 * name in all, or its sources could not be told from another pod's. */
static Labels *drop_values(SeriesLedger *ledger, const Account *account, const Labels *labels,
                           const char **dropped)
{
    Labels *kept = labels_copy(labels);
    bool drops_names = g_hash_table_contains(account->at_fault, NAMES);
    for (const Label *label = labels->items; label < labels->items + labels->count; label++) {
        bool is_pod = g_str_equal(label->name, "pod");
        if (g_str_equal(label->name, "namespace") || g_str_equal(label->name, "source") ||
            (is_pod && holds(ledger, HAS_POD, value_hash(account, "pod", label->value)))) {
            continue;
        }
        if (g_hash_table_contains(account->at_fault, label->name)) {
            labels_set(kept, *dropped = label->name, DROPPED_VALUE);
        } else if (drops_names && !is_pod && !g_hash_table_contains(account->gained, label->name)) {
            labels_set(kept, label->name, NULL);
            labels_set(kept, *dropped = NAMES, DROPPED_VALUE);
        }
    }
    return kept;
}

static Series *refuse(const SeriesLedger *ledger, const Series *series, const char *cause,
                      GError **error)
{
    fail_with(error, KILN_ERROR_LIMIT, "namespace \"%s\" is past the limit of %u series, %s",
              labels_get(series->labels, "namespace"), ledger->limit, cause);
    return NULL;
}

static Series *pool(SeriesLedger *ledger, const Account *account, Series *series, bool can_pool,
                    GError **error)
{
    g_autofree char *type = type_of(series);
    if (g_hash_table_contains(account->at_fault, TYPES) &&
        !holds(ledger, HAS_VALUE, value_hash(account, TYPES, type)))
        return refuse(ledger, series, "as it has ever more profile types: use the same ones again",
                      error);

    const char *dropped = NULL;
    g_autoptr(Labels) labels = drop_values(ledger, account, series->labels, &dropped);
    if (!dropped)
        return series_ref(series);
    if (can_pool)
        return series_new_pooled(labels, series);
    g_autofree char *cause = g_strdup_printf(
        "and a snapshot that states no duration cannot be counted without its label \"%s\": give "
        "that label fewer values, or send from and until",
        dropped);
    return refuse(ledger, series, cause, error);
}

Series *series_ledger_admit(SeriesLedger *ledger, Series *series, int64_t time, bool can_pool,
                            GError **error)
{
    if (holds(ledger, STORED_TODAY, hash_on(0, series->key)))
        return series_ref(series);
    Account *account = account_of(ledger, labels_get(series->labels, "namespace"));
    bool is_known = series_ledger_knows(ledger, series);
    if (!is_known && account->count >= account->judge_at)
        judge(ledger, account);

    /* What is sent again after midnight must become what it became before. */
    bool is_over = account->count >= ledger->limit || account->fresh >= ledger->limit / 10 ||
                   time / NS_PER_DAY < ledger->today;
    g_autoptr(Series) stored = !is_known && is_over && g_hash_table_size(account->at_fault)
                                   ? pool(ledger, account, series, can_pool, error)
                                   : series_ref(series);
    if (!stored)
        return NULL;
    if (account->refuse_at && account->count >= account->refuse_at &&
        !series_ledger_knows(ledger, stored))
        return refuse(ledger, series, "and has made as many again with the labels at fault dropped",
                      error);
    note_today(ledger, account, stored);
    return g_steal_pointer(&stored);
}

void series_ledger_each_fault(const SeriesLedger *ledger,
                              void (*visit)(void *data, const char *namespace, const char *label),
                              void *data)
{
    GHashTableIter accounts, labels;
    g_hash_table_iter_init(&accounts, ledger->accounts);
    for (void *namespace, *account; g_hash_table_iter_next(&accounts, &namespace, &account);) {
        g_hash_table_iter_init(&labels, ((Account *)account)->at_fault);
        for (void *label; g_hash_table_iter_next(&labels, &label, NULL);)
            visit(data, namespace, label);
    }
}
