#include "tests/unit/support/store_rig.h"

#include <glib/gstdio.h>
#include <inttypes.h>

#include "lib/base/text.h"
#include "lib/net/http_client.h"

static const char *hold(Rig *rig, char *text)
{
    g_ptr_array_add(rig->held, text);
    return text;
}

static void clear_query(Rig *rig)
{
    if (rig->query.selector) {
        selector_free((Selector *)rig->query.selector);
        g_ptr_array_unref((GPtrArray *)rig->query.series);
        g_ptr_array_unref(rig->query.warnings);
    }
    rig->query = (StoreQuery){0};
}

int rig_setup(void **state)
{
    Rig *rig = *state = g_new0(Rig, 1);
    rig->folder = g_dir_make_tmp("kiln-store-XXXXXX", NULL);
    rig->now = T0 + NS_PER_HOUR;
    rig->options = (EmbeddedOptions){.folder = rig->folder, .clock = &rig->now};
    rig->type = PROFILE_TYPE_CPU;
    rig->held = g_ptr_array_new_with_free_func(g_free);
    rig_reopen(rig);
    return 0;
}

static char *run_sql(HttpClient *client, const char *url, const char *sql)
{
    HttpClientRequest request = {.url = url, .body = sql, .body_size = strlen(sql)};
    g_autoptr(GError) error = NULL;
    g_autoptr(HttpResponse) response = http_client_send(client, &request, &error);
    assert_no_error(error);
    if (response->status != 200)
        fail_msg("%s: %s", sql, response->body);
    return g_strdup(response->body);
}

/* Reuses the tables, which are slow to make. Not by TRUNCATE: on an old server's replicated table
 * it holds a lock while it waits for a merge that needs the lock. */
static void empty_clickhouse(Rig *rig)
{
    g_auto(GStrv) urls = g_strsplit(getenv("KILN_TEST_CLICKHOUSE"), " ", -1);
    g_autoptr(HttpClient) client = http_client_new();
    g_autofree char *listing = g_strdup_printf(
        "SELECT DISTINCT concat('ALTER TABLE ', database, '.', table, ' DROP PARTITION ID \\'',"
        " partition_id, '\\'') FROM system.parts WHERE active AND database = '%s'"
        " AND match(table, '^(profiles|names|slots|losses)(_local)?$') FORMAT TSVRaw",
        rig->clickhouse.database);
    for (char **url = urls; *url; url++) {
        g_autofree char *text = run_sql(client, *url, listing);
        g_auto(GStrv) statements = g_strsplit(g_strchomp(text), "\n", -1);
        for (char **statement = statements; *statement; statement++)
            g_free(run_sql(client, *url, *statement));
    }
}

int rig_setup_any(void **state)
{
    rig_setup(state);
    Rig *rig = *state;
    const char *urls = getenv("KILN_TEST_CLICKHOUSE");
    if (!urls)
        return 0;
    rig->clickhouse = (ClickHouseOptions){
        .url = (char *)hold(rig, g_strndup(urls, strcspn(urls, " "))),
        .database = getenv("KILN_TEST_DATABASE"),
        .cluster = getenv("KILN_TEST_CLUSTER"),
        .clock = &rig->now,
    };
    rig_reopen(rig);
    empty_clickhouse(rig);
    return 0;
}

int rig_teardown(void **state)
{
    Rig *rig = *state;
    rig_close(rig);
    clear_query(rig);
    g_autoptr(GPtrArray) files = rig_files(rig, "*");
    for (unsigned i = 0; i < files->len; i++)
        g_unlink(files->pdata[i]);
    g_rmdir(rig->folder);
    g_free(rig->folder);
    g_ptr_array_unref(rig->held);
    g_free(rig);
    return 0;
}

void rig_close(Rig *rig)
{
    g_clear_pointer(&rig->store, store_free);
}

void rig_reopen(Rig *rig)
{
    rig_close(rig);
    g_autoptr(GError) error = NULL;
    rig->store = rig->clickhouse.url ? clickhouse_store_open(&rig->clickhouse, &error)
                                     : embedded_store_open(&rig->options, &error);
    assert_no_error(error);
}

void rig_advance(Rig *rig, int64_t time)
{
    rig->now += time;
    g_autoptr(GError) error = NULL;
    if (rig->clickhouse.url)
        clickhouse_store_maintain(rig->store, &error);
    else
        embedded_store_maintain(rig->store);
    assert_no_error(error);
}

static void add_sample(Profile *profile, char *text)
{
    StackTable *table = profile->table;
    char *value = strrchr(text, ' '), *label = strchr(text, '{');
    *value++ = '\0';
    LabelSetId set = NO_LABELS;
    if (label) {
        g_auto(GStrv) parts = g_strsplit_set(label + 1, "=}", -1);
        set = stack_table_add_label(table, NO_LABELS, stack_table_add_string(table, parts[0]),
                                    stack_table_add_string(table, parts[1]));
        *label = '\0';
    }
    g_auto(GStrv) names = g_strsplit(text, ";", -1);
    StackId stack = STACK_ROOT;
    for (char **name = names; *name; name++)
        stack =
            stack_table_push(table, stack, stack_table_add_named_frame(table, *name, FRAME_NATIVE));
    profile_add(profile, stack, set, g_ascii_strtoll(value, NULL, 10));
}

Profile *rig_profile(ProfileType type, const char *labels, const char *samples)
{
    Profile *profile = profile_new(type, NULL);
    g_auto(GStrv) pairs = g_strsplit(labels, ",", -1);
    for (char **pair = pairs; *pair; pair++)
        assert_true(labels_set_pair(profile->labels, *pair, NULL));
    g_auto(GStrv) lines = g_strsplit(samples, ", ", -1);
    for (char **line = lines; *line; line++)
        add_sample(profile, *line);
    return profile;
}

static bool commit(Rig *rig, StoreWindow window, StoreEntry entry, const char *labels,
                   const char *samples, GError **error)
{
    g_autoptr(Profile) profile = rig_profile(rig->type, labels, samples);
    g_autoptr(Series) series = series_new(profile->labels, profile->type);
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(StoreEntry));
    entry.series = series;
    entry.samples = profile->samples;
    window.entries = g_array_append_val(entries, entry);
    window.table = profile->table;

    g_autoptr(GPtrArray) windows = g_ptr_array_new();
    g_ptr_array_add(windows, &window);
    store_commit(rig->store, windows);
    if (window.error)
        g_propagate_error(error, window.error);
    return !window.error && !window.duplicate;
}

bool rig_commit(Rig *rig, StoreWindow window, const char *labels, const char *samples,
                GError **error)
{
    return commit(rig, window, (StoreEntry){.active = WINDOW_NS}, labels, samples, error);
}

void rig_push(Rig *rig, int64_t from, int64_t to, const char *labels, const char *samples)
{
    g_autoptr(GError) error = NULL;
    commit(rig, (StoreWindow){.start = from - from % WINDOW_NS},
           (StoreEntry){.active = to - from, .end = rig->keeps_no_ends ? 0 : to}, labels, samples,
           &error);
    assert_no_error(error);
}

void rig_put(Rig *rig, int64_t start, const char *labels, const char *samples)
{
    g_autoptr(GError) error = NULL;
    rig_commit(rig, (StoreWindow){.start = start}, labels, samples, &error);
    assert_no_error(error);
}

const char *rig_import(Rig *rig, int64_t from, const char *labels, const char *samples)
{
    g_autoptr(GPtrArray) profiles = profile_array_new();
    Profile *profile = rig_profile(rig->type, labels, samples);
    profile->from = from;
    profile->to = from + 30 * NS_PER_SECOND;
    g_ptr_array_add(profiles, profile);
    g_autoptr(GError) error = NULL;
    char *id = store_import(rig->store, profiles, &error);
    assert_no_error(error);
    return hold(rig, id);
}

StoreQuery *rig_select(Rig *rig, const char *selector, int64_t from, int64_t to)
{
    clear_query(rig);
    g_autoptr(GError) error = NULL;
    rig->query = (StoreQuery){selector_parse(selector, rig->now, &error), from, to,
                              .warnings = g_ptr_array_new_with_free_func(g_free)};
    assert_no_error(error);
    rig->query.series = store_series(rig->store, &rig->query, &error);
    assert_no_error(error);
    return &rig->query;
}

static void append_stack(GString *out, const StackTable *table, StackId stack)
{
    StackNode node = stack_table_stacks(table)[stack];
    if (node.caller != STACK_ROOT) {
        append_stack(out, table, node.caller);
        g_string_append_c(out, ';');
    }
    FunctionId function = stack_table_frames(table)[node.frame].function;
    g_string_append(out, stack_table_string(table, stack_table_functions(table)[function].name));
}

static char *join(const GPtrArray *texts)
{
    GString *out = g_string_new(NULL);
    for (unsigned i = 0; i < texts->len; i++)
        g_string_append_printf(out, "%s%s", i ? ", " : "", (const char *)texts->pdata[i]);
    return g_string_free(out, FALSE);
}

char *samples_to_text(const StackTable *table, const GArray *samples)
{
    g_autoptr(Profile) copy = profile_new(PROFILE_TYPE_CPU, (StackTable *)table);
    g_array_append_vals(copy->samples, samples->data, samples->len);
    profile_compact(copy);

    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    for (unsigned i = 0; i < copy->samples->len; i++) {
        Sample sample = profile_samples(copy)[i];
        GString *line = g_string_new(NULL);
        append_stack(line, table, sample.stack);
        LabelNode label = stack_table_label_sets(table)[sample.labels];
        if (sample.labels != NO_LABELS)
            g_string_append_printf(line, "{%s=%s}", stack_table_string(table, label.name),
                                   stack_table_string(table, label.value));
        g_string_append_printf(line, " %" PRId64, sample.value);
        g_ptr_array_add(lines, g_string_free(line, FALSE));
    }
    g_ptr_array_sort(lines, text_compare);
    return join(lines);
}

const char *rig_merged_query(Rig *rig)
{
    if (!rig->query.series->len)
        return "";
    g_autoptr(GError) error = NULL;
    g_autoptr(Profile) profile = store_merge(rig->store, &rig->query, &error);
    assert_no_error(error);
    return hold(rig, samples_to_text(profile->table, profile->samples));
}

const char *rig_merged(Rig *rig, const char *selector, int64_t from, int64_t to)
{
    rig_select(rig, selector, from, to);
    return rig_merged_query(rig);
}

const char *rig_join(Rig *rig, const GPtrArray *texts)
{
    return hold(rig, join(texts));
}

const char *rig_warnings(Rig *rig)
{
    return rig_join(rig, rig->query.warnings);
}

double rig_metric(Rig *rig, const char *name)
{
    g_autoptr(GString) out = g_string_new(NULL);
    store_write_metrics(rig->store, out);
    g_autofree char *start = g_strdup_printf("\n%s ", name);
    assert_contains(out->str, start);
    return g_ascii_strtod(strstr(out->str, start) + strlen(start), NULL);
}

GPtrArray *rig_files(Rig *rig, const char *pattern)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GDir) folder = g_dir_open(rig->folder, 0, NULL);
    for (const char *name; (name = g_dir_read_name(folder));)
        if (g_pattern_match_simple(pattern, name))
            g_ptr_array_add(paths, g_build_filename(rig->folder, name, NULL));
    g_ptr_array_sort(paths, text_compare);
    return paths;
}
