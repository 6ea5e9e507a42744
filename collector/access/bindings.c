#include "collector/access/bindings.h"

#include "collector/access/background_watch.h"

#define FIRST_LIST_WAIT_US (3 * G_TIME_SPAN_SECOND)

typedef struct {
    char *namespace;
    char **subjects; /* "User NAME" or "Group NAME" */
} Binding;

struct Bindings {
    BackgroundWatch *watch;
    gint64 wait_until;

    GMutex lock; /* guards the rest */
    GCond listed;
    bool synced;
    GHashTable *by_subject; /* to a table of namespace to how many bindings it has */
};

static char *subject_key(const json_t *subject, const char *binding_namespace)
{
    const char *kind = json_string_at(subject, "kind") ?: "";
    const char *name = json_string_at(subject, "name") ?: "";
    if (g_str_equal(kind, "ServiceAccount"))
        return g_strconcat("User " SERVICE_ACCOUNT_PREFIX,
                           json_string_at(subject, "namespace") ?: binding_namespace, ":", name,
                           NULL);
    return g_strconcat(kind, " ", name, NULL);
}

static void *binding_from_json(json_t *object)
{
    const json_t *subjects = json_at(object, "subjects");
    Binding *binding = g_new(Binding, 1);
    binding->namespace = g_strdup(json_string_at(object, "metadata.namespace") ?: "");
    binding->subjects = g_new0(char *, json_array_size(subjects) + 1);
    for (size_t i = 0; i < json_array_size(subjects); i++)
        binding->subjects[i] = subject_key(json_array_get(subjects, i), binding->namespace);
    return binding;
}

static void binding_free(void *data)
{
    Binding *binding = data;
    g_free(binding->namespace);
    g_strfreev(binding->subjects);
    g_free(binding);
}

static void count(Bindings *bindings, const Binding *binding, int change)
{
    for (char **subject = binding->subjects; *subject; subject++) {
        GHashTable *counts = g_hash_table_lookup(bindings->by_subject, *subject);
        if (!counts) {
            counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
            g_hash_table_insert(bindings->by_subject, g_strdup(*subject), counts);
        }
        int *number = g_hash_table_lookup(counts, binding->namespace);
        if (!number) {
            number = g_new0(int, 1);
            g_hash_table_insert(counts, g_strdup(binding->namespace), number);
        }
        *number += change;
        if (!*number)
            g_hash_table_remove(counts, binding->namespace);
        if (!g_hash_table_size(counts))
            g_hash_table_remove(bindings->by_subject, *subject);
    }
}

static void on_change(const char *key, const void *before, const void *after, void *data)
{
    Bindings *bindings = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&bindings->lock);
    if (after)
        count(bindings, after, 1);
    if (before)
        count(bindings, before, -1);
}

static void on_synced(void *data)
{
    Bindings *bindings = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&bindings->lock);
    bindings->synced = true;
    g_cond_broadcast(&bindings->listed);
}

Bindings *bindings_new(KubeClient *kube)
{
    Bindings *bindings = g_new0(Bindings, 1);
    bindings->wait_until = g_get_monotonic_time() + FIRST_LIST_WAIT_US;
    bindings->by_subject =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_hash_table_unref);
    KubeWatcherOptions options = {.query = {"/apis/rbac.authorization.k8s.io/v1/rolebindings"},
                                  .trim = binding_from_json,
                                  .free_item = binding_free,
                                  .on_change = on_change,
                                  .on_synced = on_synced,
                                  .data = bindings};
    bindings->watch = background_watch_new(kube, options);
    return bindings;
}

void bindings_free(Bindings *bindings)
{
    background_watch_free(bindings->watch);
    g_hash_table_unref(bindings->by_subject);
    g_free(bindings);
}

static GList *add_namespaces(GList *found, const Bindings *bindings, const char *kind,
                             const char *name)
{
    g_autofree char *key = g_strconcat(kind, " ", name, NULL);
    GHashTable *counts = g_hash_table_lookup(bindings->by_subject, key);
    return counts ? g_list_concat(g_hash_table_get_keys(counts), found) : found;
}

char **bindings_namespaces(Bindings *bindings, const json_t *user, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&bindings->lock);
    while (!bindings->synced &&
           g_cond_wait_until(&bindings->listed, &bindings->lock, bindings->wait_until))
        ;
    if (!bindings->synced) {
        fail_with(error, KILN_ERROR_UNAVAILABLE,
                  "the collector has not listed the RoleBindings yet; try again, or see its log");
        return NULL;
    }

    g_autoptr(GList) found = add_namespaces(NULL, bindings, "User", json_string_at(user, "user"));
    const json_t *groups = json_at(user, "groups");
    for (size_t i = 0; i < json_array_size(groups); i++)
        found =
            add_namespaces(found, bindings, "Group", json_string_value(json_array_get(groups, i)));
    found = g_list_sort(found, (GCompareFunc)strcmp);

    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (const GList *item = found; item; item = item->next)
        if (!item->prev || !g_str_equal(item->data, item->prev->data))
            g_strv_builder_add(names, item->data);
    return g_strv_builder_end(names);
}
