#include "collector/store/embedded/fairness.h"

/* A file as it was last counted. */
typedef struct {
    PartitionState state;
    uint64_t bytes;
    int64_t held;  /* the bytes of its holdings */
    GArray *parts; /* of Tenant */
} Counted;

struct Fairness {
    GMutex lock;
    GHashTable *files;   /* a Partition's address, to its Counted */
    GHashTable *tenants; /* by namespace */
    uint64_t bytes;
    uint64_t unowned; /* the bytes of hours that hold only marks and losses */
};

static void clear_tenant(void *tenant)
{
    g_free(((Tenant *)tenant)->namespace);
}

static GArray *tenants_new(void)
{
    GArray *tenants = g_array_new(FALSE, FALSE, sizeof(Tenant));
    g_array_set_clear_func(tenants, clear_tenant);
    return tenants;
}

static void append_tenant(GArray *tenants, const char *namespace, uint64_t bytes)
{
    g_array_append_vals(tenants, &(Tenant){g_strdup(namespace), bytes}, 1);
}

static void free_counted(void *counted)
{
    g_array_unref(((Counted *)counted)->parts);
    g_free(counted);
}

Fairness *fairness_new(void)
{
    Fairness *fairness = g_new0(Fairness, 1);
    fairness->files = g_hash_table_new_full(NULL, NULL, NULL, free_counted);
    fairness->tenants = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return fairness;
}

void fairness_free(Fairness *fairness)
{
    g_hash_table_unref(fairness->files);
    g_hash_table_unref(fairness->tenants);
    g_free(fairness);
}

/* No part is 0, so a namespace is a tenant for as long as any file has it. */
static GArray *divide(const Partition *file, Counted counted)
{
    GArray *parts = tenants_new();
    if (counted.state != PARTITION_READY)
        append_tenant(parts, OWNER_OF_DAMAGE, counted.bytes + 1);
    if (counted.state != PARTITION_READY || counted.held <= 0)
        return parts;
    g_autoptr(GHashTable) holdings = holdings_list(file->holdings);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, holdings);
    for (void *namespace, *holding; g_hash_table_iter_next(&iterator, &namespace, &holding);) {
        double part =
            (double)CLAMP(((Holding *)holding)->bytes, 0, counted.held) / (double)counted.held;
        append_tenant(parts, namespace, (uint64_t)(part * (double)counted.bytes) + 1);
    }
    return parts;
}

/* `sign` is 1 or -1. */
static void add(Fairness *fairness, const Counted *file, int64_t sign)
{
    fairness->bytes += sign * file->bytes;
    fairness->unowned += file->parts->len ? 0 : sign * file->bytes;
    for (unsigned i = 0; i < file->parts->len; i++) {
        const Tenant *part = &g_array_index(file->parts, Tenant, i);
        Tenant *tenant = g_hash_table_lookup(fairness->tenants, part->namespace);
        if (!tenant) {
            tenant = g_memdup2(&(Tenant){g_strdup(part->namespace)}, sizeof *tenant);
            g_hash_table_insert(fairness->tenants, tenant->namespace, tenant);
        }
        tenant->bytes += sign * part->bytes;
        if (!tenant->bytes)
            g_hash_table_remove(fairness->tenants, part->namespace);
    }
}

void fairness_count(Fairness *fairness, const Partition *file, PartitionState state, uint64_t bytes)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&fairness->lock);
    Counted now = {state, bytes, holdings_total(file->holdings).bytes};
    const Counted *before = g_hash_table_lookup(fairness->files, file);
    if (before && before->state == state && before->bytes == bytes && before->held == now.held)
        return;
    if (before)
        add(fairness, before, -1);
    g_hash_table_remove(fairness->files, file);
    if (state == PARTITION_DELETED)
        return;
    now.parts = divide(file, now);
    add(fairness, &now, 1);
    g_hash_table_insert(fairness->files, (void *)file, g_memdup2(&now, sizeof now));
}

uint64_t fairness_bytes(Fairness *fairness)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&fairness->lock);
    return fairness->bytes;
}

/* It is, if there would be no room even were nobody to have more than it has. */
bool fairness_is_over(Fairness *fairness, const char *namespace, uint64_t more, uint64_t room)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&fairness->lock);
    const Tenant *self = g_hash_table_lookup(fairness->tenants, namespace);
    uint64_t own = (self ? self->bytes : 0) + more, total = fairness->unowned + own;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, fairness->tenants);
    for (void *other; g_hash_table_iter_next(&iterator, NULL, &other);)
        total += other == self ? 0 : MIN(((Tenant *)other)->bytes, own);
    return total > room;
}

static int largest_first(const void *a, const void *b)
{
    const Tenant *left = a, *right = b;
    if (left->bytes != right->bytes)
        return left->bytes > right->bytes ? -1 : 1;
    return strcmp(left->namespace, right->namespace);
}

GArray *fairness_tenants(Fairness *fairness)
{
    GArray *all = tenants_new();
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&fairness->lock);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, fairness->tenants);
    for (void *namespace, *tenant; g_hash_table_iter_next(&iterator, &namespace, &tenant);)
        append_tenant(all, namespace, ((Tenant *)tenant)->bytes);
    g_array_sort(all, largest_first);
    return all;
}
