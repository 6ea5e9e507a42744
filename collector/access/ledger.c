#include "collector/access/ledger.h"

#include "collector/access/background_watch.h"
#include "lib/base/secret.h"
#include "lib/base/time.h"

#define KEY "key"
#define ENDED "ended."
#define EVERY_ID "all"
#define MARK "MQ=="       /* an entry's value, "1" */
#define MIN_KEY_LENGTH 40 /* in base64 */
#define FIRST_LIST_WAIT_US (3 * G_TIME_SPAN_SECOND)
#define TIMEOUT_MS 10000

/* A collector whose clock is behind may still take a session for alive. */
#define CLOCK_SKEW_SECONDS 600

struct Ledger {
    KubeClient *kube;
    char *name, *path;
    BackgroundWatch *watch;
    gint64 wait_until;

    GMutex lock; /* guards the rest */
    GCond changed;
    bool synced;
    json_t *secret; /* NULL while there is none */
    int64_t all_ended_by;
};

static char *entry_name(int64_t ends, const char *id)
{
    return g_strdup_printf(ENDED "%" G_GINT64_FORMAT ".%s", ends, id);
}

/* 0 for a name of another kind. */
static int64_t entry_time(const char *name)
{
    return g_str_has_prefix(name, ENDED) ? g_ascii_strtoll(name + strlen(ENDED), NULL, 10) : 0;
}

static void on_change(const char *key, const void *before, const void *after, void *data)
{
    Ledger *ledger = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ledger->lock);
    json_decref(ledger->secret);
    ledger->secret = json_deep_copy(after);
    ledger->all_ended_by = 0;
    const char *name;
    json_t *value;
    json_object_foreach (json_at(ledger->secret, "data"), name, value)
        if (g_str_has_suffix(name, "." EVERY_ID))
            ledger->all_ended_by = MAX(ledger->all_ended_by, entry_time(name));
    g_cond_broadcast(&ledger->changed);
}

static void on_synced(void *data)
{
    Ledger *ledger = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ledger->lock);
    ledger->synced = true;
    g_cond_broadcast(&ledger->changed);
}

Ledger *ledger_new(KubeClient *kube, const char *secret)
{
    g_auto(GStrv) parts = g_strsplit(secret, "/", 2);
    g_autofree char *secrets = kube_path("v1", parts[0], "secrets", NULL);
    g_autofree char *by_name = g_strconcat("metadata.name=", parts[1], NULL);
    Ledger *ledger = g_new0(Ledger, 1);
    ledger->kube = kube;
    ledger->name = g_strdup(secret);
    ledger->path = kube_path("v1", parts[0], "secrets", parts[1]);
    ledger->wait_until = g_get_monotonic_time() + FIRST_LIST_WAIT_US;
    ledger->watch = background_watch_new(
        kube, (KubeWatcherOptions){.query = {secrets, .field_selector = by_name},
                                   .on_change = on_change,
                                   .on_synced = on_synced,
                                   .data = ledger});
    return ledger;
}

void ledger_free(Ledger *ledger)
{
    background_watch_free(ledger->watch);
    json_decref(ledger->secret);
    g_free(ledger->name);
    g_free(ledger->path);
    g_free(ledger);
}

/* The functions down to ledger_key are called with the lock. */

static const char *entry(const Ledger *ledger, const char *name)
{
    return json_string_value(json_object_get(json_at(ledger->secret, "data"), name));
}

static bool has_key(const Ledger *ledger, const char *name)
{
    return strlen(entry(ledger, name) ?: "") >= MIN_KEY_LENGTH;
}

static bool has_entry(const Ledger *ledger, const char *name)
{
    return entry(ledger, name);
}

/* Takes `patch`. It is done when the watch shows it, so that the watch is the one source. A
 * conflict means that another collector came first. */
static bool change(Ledger *ledger, json_t *patch, bool (*shows)(const Ledger *, const char *),
                   const char *name, GError **error)
{
    g_autoptr(json_t) body = patch;
    g_autoptr(GError) cause = NULL;
    KubeRequest request = {"PATCH", ledger->path, body, KUBE_MERGE_PATCH, .timeout_ms = TIMEOUT_MS};
    g_mutex_unlock(&ledger->lock);
    g_autoptr(json_t) answer = kube_request(ledger->kube, &request, &cause);
    g_mutex_lock(&ledger->lock);

    gint64 deadline = g_get_monotonic_time() + TIMEOUT_MS * G_TIME_SPAN_MILLISECOND;
    while ((answer || cause->code == KILN_ERROR_CONFLICT) && !shows(ledger, name) &&
           g_cond_wait_until(&ledger->changed, &ledger->lock, deadline))
        ;
    if (shows(ledger, name))
        return true;
    g_warning("cannot write the Secret %s: %s", ledger->name,
              cause ? cause->message : "its watch does not show the change");
    return fail_with(error, KILN_ERROR_UNAVAILABLE,
                     "the collector cannot write the Secret %s; try again, or see its log",
                     ledger->name);
}

static bool make_key(Ledger *ledger, GError **error)
{
    g_autofree char *key = secret_new();
    g_autofree char *encoded = g_base64_encode((const guchar *)key, strlen(key));
    json_t *patch =
        json_pack("{s:{s:s}, s:{s:s}}", "metadata", "resourceVersion",
                  json_string_at(ledger->secret, "metadata.resourceVersion"), "data", KEY, encoded);
    return change(ledger, patch, has_key, KEY, error);
}

char *ledger_key(Ledger *ledger, bool make, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ledger->lock);
    while (!ledger->synced &&
           g_cond_wait_until(&ledger->changed, &ledger->lock, ledger->wait_until))
        ;
    if (!ledger->synced)
        fail_with(error, KILN_ERROR_UNAVAILABLE,
                  "the collector has not read the Secret %s yet; try again, or see its log",
                  ledger->name);
    else if (make && !ledger->secret)
        fail_with(error, KILN_ERROR_UNAVAILABLE,
                  "sign-in needs the Secret %s, which is missing; make it, empty", ledger->name);
    else if (has_key(ledger, KEY) || (make && make_key(ledger, error)))
        return g_strdup(entry(ledger, KEY));
    else if (!make)
        return g_strdup("");
    return NULL;
}

bool ledger_has_ended(Ledger *ledger, const char *id, int64_t ends)
{
    g_autofree char *name = entry_name(ends, id);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ledger->lock);
    return ends <= ledger->all_ended_by || has_entry(ledger, name);
}

static int compare_entries(const void *a, const void *b)
{
    int64_t first = entry_time(*(char *const *)a), second = entry_time(*(char *const *)b);
    return (first > second) - (first < second);
}

json_t *ledger_changes(json_t *data, const char *id, int64_t ends, int64_t now)
{
    g_autoptr(GPtrArray) kept = g_ptr_array_new();
    json_t *changes = json_object(), *value;
    const char *name;
    json_object_foreach (data, name, value) {
        if (entry_time(name) >= now - CLOCK_SKEW_SECONDS)
            g_ptr_array_add(kept, (char *)name);
        else if (entry_time(name))
            json_object_set_new(changes, name, json_null());
    }
    if (kept->len >= LEDGER_MAX_ENDED) {
        g_ptr_array_sort(kept, compare_entries);
        unsigned dropped = kept->len / 10;
        for (unsigned i = 0; i < dropped; i++)
            json_object_set_new(changes, kept->pdata[i], json_null());
        g_autofree char *all = entry_name(entry_time(kept->pdata[dropped - 1]), EVERY_ID);
        json_object_set_new(changes, all, json_string(MARK));
    }
    g_autofree char *added = entry_name(ends, id);
    json_object_set_new(changes, added, json_string(MARK));
    return changes;
}

bool ledger_end(Ledger *ledger, const char *id, int64_t ends, GError **error)
{
    g_autofree char *name = entry_name(ends, id);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ledger->lock);
    json_t *changes =
        ledger_changes(json_at(ledger->secret, "data"), id, ends, time_now() / NS_PER_SECOND);
    return change(ledger, json_pack("{s:o}", "data", changes), has_entry, name, error);
}
