#include "collector/store/clickhouse/label_sets.h"

#include "collector/store/label_limit.h"

struct LabelSets {
    Reading *reading;
    StackTable *table;      /* NULL until loaded */
    GHashTable *by_hash;    /* to LabelSetId */
    GHashTable *by_service; /* to an array of LabelSetId, as numbers */
    GHashTable *verdicts;   /* see any_set */
};

/* Asks something of one label's value. */
typedef bool (*ValueTest)(const void *subject, const char *value);

LabelSets *label_sets_new(Reading *reading)
{
    LabelSets *sets = g_new(LabelSets, 1);
    *sets = (LabelSets){reading, .by_hash = g_hash_table_new(NULL, NULL),
                        .by_service =
                            g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
                        .verdicts = g_hash_table_new(NULL, NULL)};
    return sets;
}

void label_sets_free(LabelSets *sets)
{
    g_clear_pointer(&sets->table, stack_table_unref);
    g_hash_table_unref(sets->by_hash);
    g_hash_table_unref(sets->by_service);
    g_hash_table_unref(sets->verdicts);
    g_free(sets);
}

static const char *service_name(const Reading *reading, uint64_t service)
{
    for (unsigned i = 0; i < reading->series->len; i++)
        if (numbers_at(reading->service_hashes, i) == service)
            return labels_get(((const Series *)reading->series->pdata[i])->labels, "service");
    return "";
}

/* Where all labels went, and not one. */
static void warn_of_limit(Reading *reading, const char *names)
{
    g_autoptr(Rows) rows = reading_select(
        reading, "n",
        "SELECT DISTINCT service FROM names WHERE %s GROUP BY service, hour HAVING uniqExact(hash)"
        " >= if(countIf(position(data, '" DROPPED_VALUE "') > 0) > 0, %d, %d)",
        names, MOST_LABEL_SETS, MAX_LABEL_SETS);
    while (rows_remain(rows))
        store_warn_of_label_sets(reading->query, service_name(reading, rows_unsigned(rows)));
}

/* `warned` is the set of services and labels that have been warned of. */
static void warn_of_drops(LabelSets *sets, uint64_t service, LabelSetId set, GHashTable *warned)
{
    const StackTable *table = sets->table;
    for (const LabelNode *nodes = stack_table_label_sets(table); set; set = nodes[set].rest)
        if (g_str_equal(stack_table_string(table, nodes[set].value), DROPPED_VALUE) &&
            g_hash_table_add(warned, GSIZE_TO_POINTER(service ^ nodes[set].name)))
            label_limit_warn(sets->reading->query, service_name(sets->reading, service),
                             stack_table_string(table, nodes[set].name));
}

static void load(LabelSets *sets)
{
    if (sets->table)
        return;
    sets->table = stack_table_new();
    Reading *reading = sets->reading;
    const char *names = reading_names(reading, NAME_LABEL_SET, reading->services);
    g_autoptr(Rows) rows = reading_select(
        reading, "nns", "SELECT DISTINCT service, hash, data FROM names WHERE %s", names);
    g_autoptr(GHashTable) warned = g_hash_table_new(NULL, NULL);
    while (reading_next(reading, rows)) {
        void *service = GSIZE_TO_POINTER(rows_unsigned(rows));
        void *hash = GSIZE_TO_POINTER(rows_unsigned(rows));
        LabelSetId set = label_set_read(sets->table, rows_bytes(rows));
        warn_of_drops(sets, GPOINTER_TO_SIZE(service), set, warned);
        g_hash_table_insert(sets->by_hash, hash, GUINT_TO_POINTER(set));
        if (!g_hash_table_contains(sets->by_service, service))
            g_hash_table_insert(sets->by_service, service, numbers_new());
        numbers_add(g_hash_table_lookup(sets->by_service, service), set);
    }
    if (rows && rows->count >= MAX_LABEL_SETS)
        warn_of_limit(reading, names);
}

/* Whether the test passes for any set of the series' service. Each subject is tried once for it. */
static bool any_set(LabelSets *sets, uint32_t place, const char *name, ValueTest test,
                    const void *subject)
{
    load(sets);
    uint64_t service = numbers_at(sets->reading->service_hashes, place);
    void *key = GSIZE_TO_POINTER(service ^ GPOINTER_TO_SIZE(subject));
    unsigned verdict = GPOINTER_TO_UINT(g_hash_table_lookup(sets->verdicts, key));
    if (verdict)
        return verdict - 1;

    const GArray *own = g_hash_table_lookup(sets->by_service, GSIZE_TO_POINTER(service));
    bool passes = false;
    for (unsigned i = 0; own && i < own->len && !passes; i++)
        passes = test(subject, stack_table_label(sets->table, numbers_at(own, i), name));
    g_hash_table_insert(sets->verdicts, key, GUINT_TO_POINTER(passes + 1));
    return passes;
}

static bool matches(const void *matcher, const char *value)
{
    return matcher_matches(matcher, value);
}

static bool is_set(const void *name, const char *value)
{
    return *value;
}

bool label_sets_may_pass(LabelSets *sets, uint32_t place)
{
    const Selector *selector = sets->reading->query->selector;
    for (unsigned i = 0; selector && i < selector->matchers->len; i++) {
        const Matcher *matcher = selector->matchers->pdata[i];
        if (series_leaves_to_samples(sets->reading->series->pdata[place], matcher) &&
            !matcher_matches(matcher, "") && !any_set(sets, place, matcher->name, matches, matcher))
            return false;
    }
    return true;
}

bool label_sets_have(LabelSets *sets, uint32_t place, const char *name)
{
    return any_set(sets, place, name, is_set, name);
}

const char *label_sets_value(LabelSets *sets, uint64_t hash, const char *name)
{
    load(sets);
    LabelSetId set = GPOINTER_TO_UINT(g_hash_table_lookup(sets->by_hash, GSIZE_TO_POINTER(hash)));
    return stack_table_label(sets->table, set, name);
}

void label_sets_list(LabelSets *sets, const char *name, GHashTable *found)
{
    load(sets);
    const LabelNode *nodes = stack_table_label_sets(sets->table);
    for (LabelSetId set = 1; set < stack_table_size(sets->table).label_sets; set++) {
        const char *own_name = stack_table_string(sets->table, nodes[set].name);
        const char *text = name ? stack_table_string(sets->table, nodes[set].value) : own_name;
        if (*text && (!name || g_str_equal(name, own_name)) &&
            g_hash_table_size(found) < STORE_MAX_SERIES)
            g_hash_table_add(found, g_strdup(text));
    }
}

/* Appends what one matcher asks of samples, unless all of them pass it. */
static void append_matcher(LabelSets *sets, const Matcher *matcher, GString *filter)
{
    Reading *reading = sets->reading;
    g_autoptr(GArray) lacking = numbers_new();
    for (unsigned i = 0; i < reading->series->len; i++)
        if (series_leaves_to_samples(reading->series->pdata[i], matcher))
            numbers_add(lacking, numbers_at(reading->cohort_hashes, i));
    if (!lacking->len)
        return;

    load(sets);
    bool usual = matcher_matches(matcher, "");
    g_autoptr(GArray) exceptions = numbers_new();
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, sets->by_hash);
    for (void *hash, *set; g_hash_table_iter_next(&iterator, &hash, &set);)
        if (usual != matcher_matches(matcher, stack_table_label(sets->table, GPOINTER_TO_UINT(set),
                                                                matcher->name)))
            numbers_add(exceptions, GPOINTER_TO_SIZE(hash));
    if (usual && !exceptions->len)
        return;

    g_string_append_printf(filter, "%s(%s(%s)", filter->len ? " AND " : "", usual ? "NOT " : "",
                           reading_hold(reading, sql_in("label_set", exceptions)));
    if (lacking->len < reading->series->len) {
        numbers_distinct(lacking);
        g_string_append_printf(filter, " OR NOT (%s)",
                               reading_hold(reading, sql_in("cohort", lacking)));
    }
    g_string_append_c(filter, ')');
}

const char *label_sets_filter(LabelSets *sets)
{
    const Selector *selector = sets->reading->query->selector;
    g_autoptr(GString) filter = g_string_new(NULL);
    for (unsigned i = 0; selector && i < selector->matchers->len; i++)
        append_matcher(sets, selector->matchers->pdata[i], filter);
    return filter->len ? reading_format(sets->reading, "(%s)", filter->str) : NULL;
}
