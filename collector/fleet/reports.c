#include "collector/fleet/reports.h"

#include "collector/store/series.h"
#include "lib/base/time.h"

static const char *text_at(const json_t *object, const char *path)
{
    return json_string_at(object, path) ?: "";
}

static int64_t time_at(const json_t *object, const char *path)
{
    int64_t time = 0;
    return time_parse(text_at(object, path), 0, &time, NULL) ? time : 0;
}

static int compare_by(const void *a, const void *b, void *paths)
{
    int order = 0;
    for (const char *const *path = paths; *path && !order; path++)
        order = strcmp(text_at(*(json_t *const *)a, *path), text_at(*(json_t *const *)b, *path));
    return order;
}

/* A new array, in the order of the members that `paths` names. Ties keep their order. */
static json_t *sorted(const json_t *array, const char *const *paths)
{
    g_autoptr(GPtrArray) items = g_ptr_array_new();
    for (size_t i = 0; i < json_array_size(array); i++)
        g_ptr_array_add(items, json_array_get(array, i));
    g_ptr_array_sort_with_data(items, compare_by, (void *)paths);
    json_t *result = json_array();
    for (unsigned i = 0; i < items->len; i++)
        json_array_append(result, items->pdata[i]);
    return result;
}

static void copy_member(json_t *to, const json_t *from, const char *name)
{
    json_object_set(to, name, json_object_get(from, name) ?: json_null());
}

static int64_t count_at(const json_t *object, const char *name)
{
    return MAX(json_integer_value(json_object_get(object, name)), 0);
}

static void add_member(json_t *to, const json_t *from, const char *name)
{
    int64_t sum = add_saturating(count_at(to, name), count_at(from, name));
    json_object_set_new(to, name, json_integer(sum));
}

static bool is_true(const json_t *object, const char *name)
{
    return json_is_true(json_object_get(object, name));
}

/* Each collector knows of the time that the run spent with it. */
static void merge_run(json_t *run, const json_t *other)
{
    if (time_at(other, "last_seen") > time_at(run, "last_seen")) {
        copy_member(run, other, "last_seen");
        copy_member(run, other, "silent");
    }
    if (time_at(other, "reported") > time_at(run, "reported")) {
        copy_member(run, other, "reported");
        copy_member(run, other, "status");
    }
    if (is_true(other, "connected"))
        copy_member(run, other, "connected");
    if (is_true(other, "finished"))
        copy_member(run, other, "finished");
    if (is_true(run, "finished"))
        json_object_set_new(run, "silent", json_false());
    if (json_string_at(other, "last_refusal"))
        copy_member(run, other, "last_refusal");
    add_member(run, other, "windows_stored");
    add_member(run, other, "windows_refused");
    add_member(run, other, "windows_dropped");
}

/* The runs that are connected, and each node's latest. */
static json_t *merge_agents(const json_t *reports)
{
    g_autoptr(json_t) runs = json_object();
    g_autoptr(json_t) latest = json_object();
    size_t i, j;
    json_t *report, *agent;
    json_array_foreach (reports, i, report) {
        json_array_foreach (json_at(report, "agents"), j, agent) {
            json_t *run = json_object_get(runs, text_at(agent, "run_id"));
            if (run)
                merge_run(run, agent);
            else
                json_object_set_new(runs, text_at(agent, "run_id"), run = json_copy(agent));
            const char *node = text_at(run, "node");
            if (time_at(run, "last_seen") > time_at(json_object_get(latest, node), "last_seen"))
                json_object_set(latest, node, run);
        }
    }

    g_autoptr(json_t) shown = json_array();
    const char *id;
    json_object_foreach (runs, id, agent)
        if (is_true(agent, "connected") || json_object_get(latest, text_at(agent, "node")) == agent)
            json_array_append(shown, agent);
    return sorted(shown, (const char *[]){"node", "run_id", NULL});
}

/* Every collector that scrapes lists every endpoint, and the one that scrapes it knows best. */
static void merge_scrapes(json_t *merged, const json_t *reports)
{
    g_autoptr(json_t) endpoints = json_object();
    g_autofree char *problem = NULL;
    bool scraping = false;
    size_t i, j;
    json_t *report, *endpoint;
    json_array_foreach (reports, i, report) {
        scraping |= json_is_object(json_at(report, "scrapes"));
        if (!problem && json_string_at(report, "scrapes.problem"))
            problem = g_strdup_printf("on the collector %s: %s", text_at(report, "address"),
                                      text_at(report, "scrapes.problem"));
        json_array_foreach (json_at(report, "scrapes.endpoints"), j, endpoint) {
            const char *first = json_string_value(json_array_get(json_at(endpoint, "profiles"), 0));
            g_autofree char *key =
                g_strjoin(" ", text_at(endpoint, "uid"), text_at(endpoint, "url"), first, NULL);
            const json_t *known = json_object_get(endpoints, key);
            if (!known || time_at(endpoint, "last_scrape") > time_at(known, "last_scrape"))
                json_object_set(endpoints, key, endpoint);
        }
    }
    if (!scraping)
        return;

    g_autoptr(json_t) all = json_array();
    const char *key;
    json_object_foreach (endpoints, key, endpoint)
        json_array_append(all, endpoint);
    json_object_set_new(merged, "scrapes",
                        json_pack("{s:s?, s:o}", "problem", problem, "endpoints",
                                  sorted(all, (const char *[]){"uid", "url", NULL})));
}

static json_t *collector_entry(const json_t *report)
{
    json_t *entry = json_object();
    copy_member(entry, report, "address");
    copy_member(entry, report, "version");
    copy_member(entry, report, "started");
    copy_member(entry, report, "error");
    json_int_t connected = 0;
    size_t i;
    json_t *agent;
    json_array_foreach (json_at(report, "agents"), i, agent)
        connected += is_true(agent, "connected");
    json_object_set_new(entry, "agents", json_integer(connected));
    return entry;
}

json_t *reports_merge(const json_t *unsorted)
{
    g_autoptr(json_t) reports = sorted(unsorted, (const char *[]){"address", NULL});
    json_t *merged = json_pack("{s:o, s:{}}", "agents", merge_agents(reports), "live");
    json_t *collectors = json_add_array(merged, "collectors");
    size_t i;
    json_t *report, *value;
    json_array_foreach (reports, i, report) {
        json_array_append_new(collectors, collector_entry(report));
        const char *name;
        json_object_foreach (json_at(report, "live"), name, value)
            add_member(json_at(merged, "live"), json_at(report, "live"), name);
        int64_t started = time_at(report, "started"), earliest = time_at(merged, "started");
        if (started && (!earliest || started < earliest)) {
            copy_member(merged, report, "started");
            copy_member(merged, report, "version");
        }
    }
    merge_scrapes(merged, reports);
    return merged;
}
