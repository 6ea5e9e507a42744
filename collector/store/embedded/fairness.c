#include "collector/store/embedded/fairness.h"

static uint64_t bytes_of(const Fairness *fairness, const char *namespace)
{
    return GPOINTER_TO_SIZE(g_hash_table_lookup(fairness->by_namespace, namespace));
}

static void add(Fairness *fairness, const char *namespace, uint64_t bytes)
{
    g_hash_table_insert(fairness->by_namespace, g_strdup(namespace),
                        GSIZE_TO_POINTER(bytes_of(fairness, namespace) + bytes));
}

static void divide_file(Fairness *fairness, const Listed *listed)
{
    g_autoptr(GHashTable) holdings = holdings_list(listed->partition->holdings);
    int64_t total = holdings_total(listed->partition->holdings).bytes;
    if (total <= 0) {
        fairness->unowned += listed->facts.bytes;
        return;
    }
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, holdings);
    for (void *namespace, *holding; g_hash_table_iter_next(&iterator, &namespace, &holding);) {
        double part = (double)CLAMP(((Holding *)holding)->bytes, 0, total) / (double)total;
        add(fairness, namespace, (uint64_t)(part * (double)listed->facts.bytes) + 1);
    }
}

static int compare_shares(const void *a, const void *b)
{
    const Tenant *left = a, *right = b;
    if (left->bytes != right->bytes)
        return left->bytes > right->bytes ? -1 : 1;
    return strcmp(left->namespace, right->namespace);
}

Fairness *fairness_new(const GArray *listed)
{
    Fairness *fairness = g_new(Fairness, 1);
    *fairness =
        (Fairness){g_array_new(FALSE, FALSE, sizeof(Tenant)),
                   .by_namespace = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    for (unsigned i = 0; i < listed->len; i++) {
        const Listed *file = &g_array_index(listed, Listed, i);
        if (file->facts.state == PARTITION_READY)
            divide_file(fairness, file);
        else
            add(fairness, OWNER_OF_DAMAGE, file->facts.bytes);
    }
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, fairness->by_namespace);
    for (void *namespace, *bytes; g_hash_table_iter_next(&iterator, &namespace, &bytes);) {
        Tenant share = {namespace, GPOINTER_TO_SIZE(bytes)};
        g_array_append_val(fairness->all, share);
    }
    g_array_sort(fairness->all, compare_shares);
    return fairness;
}

void fairness_free(Fairness *fairness)
{
    g_array_unref(fairness->all);
    g_hash_table_unref(fairness->by_namespace);
    g_free(fairness);
}

/* It is, if there would be no room even were nobody to have more than it has. */
bool fairness_is_over(const Fairness *fairness, const char *namespace, uint64_t more, uint64_t room)
{
    uint64_t own = bytes_of(fairness, namespace) + more, total = fairness->unowned + own;
    for (unsigned i = 0; i < fairness->all->len; i++) {
        const Tenant *share = &g_array_index(fairness->all, Tenant, i);
        total += g_str_equal(share->namespace, namespace) ? 0 : MIN(share->bytes, own);
    }
    return total > room;
}
