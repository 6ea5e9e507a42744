#include "collector/query/series_types.h"

#include "lib/profile/units.h"

static int compare_types(const void *a, const void *b)
{
    const ProfileType *x = &(*(Series *const *)a)->type, *y = &(*(Series *const *)b)->type;
    int order = strcmp(x->name, y->name);
    return order ? order : strcmp(x->unit, y->unit);
}

bool type_converts_to(ProfileType type, ProfileType other)
{
    double factor;
    return g_str_equal(type.name, other.name) && type.kind == other.kind &&
           g_str_equal(unit_base(type.unit, &factor), unit_base(other.unit, &factor));
}

double unit_worth(const char *unit)
{
    double factor;
    unit_base(unit, &factor);
    return factor;
}

static guint hash_type(const void *series)
{
    return g_str_hash(((const Series *)series)->type.name);
}

static gboolean equal_types(const void *a, const void *b)
{
    return type_converts_to(((const Series *)a)->type, ((const Series *)b)->type);
}

GPtrArray *series_types(const GPtrArray *series)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(hash_type, equal_types);
    for (unsigned i = 0; i < series->len; i++) {
        const Series *each = series->pdata[i], *finest = g_hash_table_lookup(seen, each);
        if (!finest || unit_worth(each->type.unit) < unit_worth(finest->type.unit))
            g_hash_table_add(seen, series->pdata[i]);
    }
    GPtrArray *types = series_array_new();
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, seen);
    for (void *each; g_hash_table_iter_next(&iterator, &each, NULL);)
        g_ptr_array_add(types, series_ref(each));
    g_ptr_array_sort(types, compare_types);
    return types;
}
