#include "collector/store/lifetimes.h"

#include "lib/profile/intern.h"

#define SEPARATOR "\xff"

typedef struct {
    uint32_t number, step;
} Key;

/* Of a series, a revision or a workload, in one step. */
typedef struct {
    int64_t count;
    double active;
} Life;

typedef struct {
    InternArray keys;
    GArray *lives;
} Lives;

/* The numbers of a series' workload and revision, from 1. */
typedef struct {
    uint32_t workload, revision;
} Owners;

struct Lifetimes {
    const StoreQuery *query;
    int64_t step;
    const char *group_by;
    GHashTable *numbers; /* by the name of a workload or revision */
    GHashTable *owners;  /* by place */
    Lives series, owned;
};

static Lives lives_new(void)
{
    return (Lives){INTERN_ARRAY_OF(Key), g_array_new(FALSE, TRUE, sizeof(Life))};
}

static void lives_clear(Lives *lives)
{
    intern_clear(&lives->keys);
    g_array_unref(lives->lives);
}

/* Valid until the next call. */
static Life *life_of(Lives *lives, uint32_t number, uint32_t step)
{
    uint32_t id = intern_add(&lives->keys, &(Key){number, step});
    return &g_array_index(g_array_set_size(lives->lives, lives->keys.count), Life, id);
}

Lifetimes *lifetimes_new(const StoreQuery *query, int64_t step, const char *group_by)
{
    Lifetimes *lifetimes = g_new(Lifetimes, 1);
    *lifetimes = (Lifetimes){
        .query = query,
        .step = step,
        .group_by = group_by,
        .numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .owners = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .series = lives_new(),
        .owned = lives_new(),
    };
    return lifetimes;
}

void lifetimes_free(Lifetimes *lifetimes)
{
    g_hash_table_unref(lifetimes->numbers);
    g_hash_table_unref(lifetimes->owners);
    lives_clear(&lifetimes->series);
    lives_clear(&lifetimes->owned);
    g_free(lifetimes);
}

static uint32_t number_for(Lifetimes *lifetimes, const char *name)
{
    if (!g_hash_table_contains(lifetimes->numbers, name))
        g_hash_table_insert(lifetimes->numbers, g_strdup(name),
                            GUINT_TO_POINTER(g_hash_table_size(lifetimes->numbers) + 1));
    return GPOINTER_TO_UINT(g_hash_table_lookup(lifetimes->numbers, name));
}

/* None for an uploaded file, which is one moment whatever duration it states. */
static Owners find_owners(Lifetimes *lifetimes, const Labels *labels)
{
    if (g_str_equal(labels_get(labels, "source"), "upload"))
        return (Owners){0};
    g_autofree char *workload =
        g_strjoin(SEPARATOR, labels_get(labels, "cluster"), labels_get(labels, "namespace"),
                  labels_get(labels, "service"), labels_get(labels, "workload"),
                  lifetimes->group_by ? labels_get(labels, lifetimes->group_by) : "", NULL);
    /* Two containers of one revision can differ in version. */
    const char *own = labels_get(labels, "revision");
    g_autofree char *revision =
        g_strjoin(SEPARATOR, workload, *own ? own : labels_get(labels, "version"), NULL);
    uint32_t first = number_for(lifetimes, workload);
    return (Owners){first, number_for(lifetimes, revision)};
}

static Owners owners_of(Lifetimes *lifetimes, uint32_t place)
{
    const Owners *known = g_hash_table_lookup(lifetimes->owners, GUINT_TO_POINTER(place));
    if (known)
        return *known;
    Owners owners =
        find_owners(lifetimes, ((Series *)lifetimes->query->series->pdata[place])->labels);
    g_hash_table_insert(lifetimes->owners, GUINT_TO_POINTER(place),
                        g_memdup2(&owners, sizeof owners));
    return owners;
}

/* A revision ran for as long as its longest series, and a workload's revisions follow each other.
 */
void lifetimes_add(Lifetimes *lifetimes, uint32_t place, uint32_t step, int64_t count,
                   int64_t active)
{
    Life *series = life_of(&lifetimes->series, place, step);
    series->count += count;
    series->active += (double)active;

    Owners owners = owners_of(lifetimes, place);
    if (!owners.workload)
        return;
    Life *revision = life_of(&lifetimes->owned, owners.revision, step);
    double more = MAX(series->active - revision->active, 0);
    revision->active += more;
    life_of(&lifetimes->owned, owners.workload, step)->active += more;
}

double lifetimes_share(Lifetimes *lifetimes, uint32_t place, uint32_t step)
{
    Life life = *life_of(&lifetimes->series, place, step);
    if (life.count <= 0 || life.active <= 0)
        return 1;
    int64_t rest = lifetimes->query->to - lifetimes->query->from - step * lifetimes->step;
    double length = (double)(lifetimes->step ? MIN(lifetimes->step, rest) : rest);
    double workload =
        life_of(&lifetimes->owned, owners_of(lifetimes, place).workload, step)->active;
    double span = MIN(workload, length);
    /* Pods are sampled at different moments, so one that ran throughout may be a snapshot short. */
    return life.active + life.active / (double)life.count < span ? life.active / span : 1;
}
