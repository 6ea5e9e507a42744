#include "collector/store/series.h"

#include <xxhash.h>

Series *series_new(const Labels *labels, ProfileType type)
{
    GString *key = g_string_new(NULL);
    g_string_printf(key, "%s" SERIES_SEPARATOR "%s" SERIES_SEPARATOR "%d", type.name, type.unit,
                    type.kind);
    for (unsigned i = 0; i < labels->count; i++) {
        g_string_append(g_string_append(key, SERIES_SEPARATOR), labels->items[i].name);
        g_string_append(g_string_append(key, SERIES_SEPARATOR), labels->items[i].value);
    }

    Series *series = g_atomic_rc_box_new(Series);
    *series = (Series){
        .labels = labels_copy(labels),
        .type = {g_strdup(type.name), g_strdup(type.unit), type.kind},
        .key = g_strdup(key->str),
    };
    g_string_free(key, TRUE);
    for (unsigned i = 0; i < labels->count; i++)
        series->is_pooled |= g_str_equal(labels->items[i].value, DROPPED_VALUE);
    return series;
}

Series *series_new_pooled(const Labels *labels, const Series *sent)
{
    Series *series = series_new(labels, sent->type);
    series->sent_as = g_strdup(sent->key);
    return series;
}

Series *series_from_key(const char *key)
{
    g_auto(GStrv) fields = g_strsplit(key, SERIES_SEPARATOR, -1);
    unsigned count = g_strv_length(fields);
    if (count < 3 || count % 2 == 0)
        return NULL;

    g_autoptr(Labels) labels = labels_new();
    for (unsigned i = 3; i < count; i += 2)
        labels_set(labels, fields[i], fields[i + 1]);
    TypeKind kind = fields[2][0] == '0' + TYPE_SNAPSHOT ? TYPE_SNAPSHOT : TYPE_SUM;
    return series_new(labels, (ProfileType){fields[0], fields[1], kind});
}

Series *series_ref(Series *series)
{
    return g_atomic_rc_box_acquire(series);
}

static void clear_series(void *data)
{
    Series *series = data;
    labels_free(series->labels);
    g_free((char *)series->type.name);
    g_free((char *)series->type.unit);
    g_free(series->key);
    g_free(series->sent_as);
}

void series_unref(Series *series)
{
    g_atomic_rc_box_release_full(series, clear_series);
}

GPtrArray *series_array_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)series_unref);
}

guint series_key_hash(const void *key)
{
    return (guint)series_key_digest(key);
}

uint64_t series_key_digest(const char *key)
{
    return XXH3_64bits(key, strlen(key));
}

int series_compare(const void *a, const void *b)
{
    return strcmp((*(Series *const *)a)->key, (*(Series *const *)b)->key);
}

char *series_service_key(const Series *series)
{
    return g_strconcat(labels_get(series->labels, "namespace"), SERIES_SEPARATOR,
                       labels_get(series->labels, "service"), NULL);
}

bool series_is_agents(const Series *series)
{
    const char *source = labels_get(series->labels, "source");
    return !*source || g_str_equal(source, "ebpf");
}

const char *series_agent_node(const Series *series)
{
    return series_is_agents(series) ? labels_get(series->labels, "node") : "";
}

bool series_is_windowed(const Series *series)
{
    return series_is_agents(series) && series->type.kind == TYPE_SUM;
}

char *series_pod_key(const Series *series)
{
    const Labels *labels = series->labels;
    const char *pod = labels_get(labels, "pod");
    const char *service = g_str_equal(pod, DROPPED_VALUE) ? labels_get(labels, "service") : NULL;
    return *pod ? g_strjoin(SERIES_SEPARATOR, labels_get(labels, "cluster"),
                            labels_get(labels, "namespace"), pod, service, NULL)
                : NULL;
}

bool series_leaves_to_samples(const Series *series, const Matcher *matcher)
{
    return !*labels_get(series->labels, matcher->name) && !g_str_equal(matcher->name, "id") &&
           label_may_be_samples(matcher->name);
}

bool series_is_filtered(const Series *series, const Selector *selector)
{
    for (unsigned i = 0; selector && i < selector->matchers->len; i++)
        if (series_leaves_to_samples(series, selector->matchers->pdata[i]))
            return true;
    return false;
}

bool series_own_labels_match(const Series *series, const Selector *selector)
{
    for (unsigned i = 0; selector && i < selector->matchers->len; i++) {
        const Matcher *matcher = selector->matchers->pdata[i];
        if (!series_leaves_to_samples(series, matcher) && !g_str_equal(matcher->name, "id") &&
            !matcher_matches(matcher, labels_get(series->labels, matcher->name)))
            return false;
    }
    return true;
}

bool service_may_match(const Selector *selector, const char *namespace, const char *name)
{
    for (unsigned i = 0; selector && i < selector->matchers->len; i++) {
        const Matcher *matcher = selector->matchers->pdata[i];
        if (g_str_equal(matcher->name, "namespace") && !matcher_matches(matcher, namespace))
            return false;
        if (g_str_equal(matcher->name, "service") && *name && !matcher_matches(matcher, name))
            return false;
    }
    return true;
}

static bool valid_type_text(const char *text)
{
    return strlen(text) <= MAX_TYPE_NAME_BYTES && g_utf8_validate(text, -1, NULL);
}

bool series_validate(const Labels *labels, ProfileType type, GError **error)
{
    if (!*type.name)
        return fail_with(error, KILN_ERROR_INVALID, "a profile type has no name");
    if (!valid_type_text(type.name) || !valid_type_text(type.unit))
        return fail_with(error, KILN_ERROR_LIMIT,
                         "a profile type's name and unit must be UTF-8, of at most %d bytes",
                         MAX_TYPE_NAME_BYTES);
    return labels_validate(labels, error);
}

int64_t add_saturating(int64_t a, int64_t b)
{
    return a > INT64_MAX - b ? INT64_MAX : a + b;
}

/* The number that `table` holds for `key`, which it takes. */
static int64_t *number_for(GHashTable *table, char *key)
{
    int64_t *number = g_hash_table_lookup(table, key);
    if (number)
        g_free(key);
    else
        g_hash_table_insert(table, key, number = g_new0(int64_t, 1));
    return number;
}

int64_t series_pod_time(const GPtrArray *series, const int64_t *active)
{
    g_autoptr(GHashTable) pods = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GHashTable) containers =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    int64_t total = 0;
    for (unsigned i = 0; i < series->len; i++) {
        if (active[i] <= 0)
            continue;
        const Labels *labels = ((const Series *)series->pdata[i])->labels;
        char *pod = series_pod_key(series->pdata[i]);
        if (!pod) {
            total = add_saturating(total, active[i]);
            continue;
        }
        int64_t *container = number_for(
            containers, g_strjoin(SERIES_SEPARATOR, pod, labels_get(labels, "container"), NULL));
        int64_t *longest = number_for(pods, pod);
        *container = add_saturating(*container, active[i]);
        if (*container > *longest) {
            total = add_saturating(total, *container - *longest);
            *longest = *container;
        }
    }
    return total;
}

GPtrArray *series_narrow(const GPtrArray *all, GHashTable *chosen, GHashTable *rivals)
{
    g_autoptr(GHashTable) pods = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, chosen);
    for (Series *own; rivals && g_hash_table_iter_next(&iterator, (void **)&own, NULL);) {
        char *pod = series_pod_key(own);
        if (pod && g_hash_table_add(pods, pod))
            g_hash_table_add(names, (char *)labels_get(own->labels, "pod"));
    }

    GPtrArray *narrower = g_ptr_array_new();
    for (unsigned i = 0; i < all->len; i++) {
        Series *series = all->pdata[i];
        if (g_hash_table_contains(chosen, series)) {
            g_ptr_array_add(narrower, series);
        } else if (g_hash_table_contains(names, labels_get(series->labels, "pod"))) {
            g_autofree char *pod = series_pod_key(series);
            if (pod && g_hash_table_contains(pods, pod)) {
                g_hash_table_add(rivals, series->key);
                g_ptr_array_add(narrower, series);
            }
        }
    }
    return narrower;
}
