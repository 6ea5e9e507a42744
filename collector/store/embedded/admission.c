#include "collector/store/embedded/admission.h"

#define BYTES_PER_SAMPLE 8

Admission admission_begin(Embedded *store)
{
    return (Admission){store, catalog_bytes(store->catalog),
                       g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
}

void admission_clear(Admission *admission)
{
    g_hash_table_unref(admission->admitted);
}

/* A store that was too large when it was opened takes writes while it is thinned. */
static uint64_t ceiling_of(Embedded *store)
{
    uint64_t limit = store->retention_size;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&store->counters_lock);
    return MAX(fill_of(limit, FILL_REFUSED),
               store->least_bytes + fill_of(limit, FILL_BRINK - FILL_REFUSED));
}

bool admission_check(Admission *admission, const char *namespace, uint64_t more, GError **error)
{
    Embedded *store = admission->store;
    if (!store->retention_size)
        return true;
    uint64_t own = GPOINTER_TO_SIZE(g_hash_table_lookup(admission->admitted, namespace)) + more;
    if (admission->bytes + more > ceiling_of(store) &&
        fairness_is_over(catalog_fairness(store->catalog), namespace, own,
                         fill_of(store->retention_size, FILL_REFUSED))) {
        embedded_count(store, &store->over_share, 1);
        g_autofree char *size = g_format_size_full(store->retention_size, G_FORMAT_SIZE_IEC_UNITS);
        return fail_with(
            error, KILN_ERROR_LIMIT,
            "namespace \"%s\" is over its share of the store's %s, and fills it faster "
            "than space is taken back: send fewer distinct stacks, or raise "
            "--retention-size",
            namespace, size);
    }
    admission->bytes += more;
    if (more)
        g_hash_table_insert(admission->admitted, g_strdup(namespace), GSIZE_TO_POINTER(own));
    return true;
}

uint64_t admission_estimate(const StackTable *table, const GArray *samples)
{
    return (table ? stack_table_bytes(table) : 0) + (uint64_t)samples->len * BYTES_PER_SAMPLE;
}

bool admission_check_late(Admission *admission, const char *namespace, int64_t time, GError **error)
{
    int64_t span = level_span(LEVEL_SIX_HOURS);
    if (time - time % span + span > embedded_now(admission->store) ||
        !catalog_has_thinned(admission->store->catalog, namespace, time))
        return true;
    g_autofree char *when = time_format(time);
    return fail_with(error, KILN_ERROR_LIMIT,
                     "%s is too late for a push: that time has been thinned to save space; upload "
                     "the file instead",
                     when);
}
