/* The file has a line for each: a time, a space, and "*" for all, "?" for a record that was lost,
 * or "=" and a namespace, escaped as in a URL. */
#include "collector/store/embedded/horizons.h"

#include <glib/gstdio.h>
#include <inttypes.h>

#include "collector/store/embedded/sealed_file.h"

#define VERSION_2_FILE "deleted-before"

struct Horizons {
    char *path, *old_path;
    GMutex saving; /* taken before `lock` */
    GMutex lock;
    GHashTable *times; /* by namespace */
    int64_t all, lost_before;
    bool changed;
};

static int64_t time_at(const void *value)
{
    return (int64_t)GPOINTER_TO_SIZE(value);
}

static void read_line(Horizons *horizons, const char *line)
{
    char *rest;
    int64_t time = g_ascii_strtoll(line, &rest, 10);
    char *namespace = g_str_has_prefix(rest, " =") ? g_uri_unescape_string(rest + 2, NULL) : NULL;
    if (namespace)
        g_hash_table_insert(horizons->times, namespace, GSIZE_TO_POINTER(time));
    else if (g_str_equal(rest, " *"))
        horizons->all = time;
    else
        horizons->lost_before = time;
}

Horizons *horizons_load(const char *folder, int64_t now)
{
    Horizons *horizons = g_new0(Horizons, 1);
    horizons->path = g_build_filename(folder, HORIZONS_FILE, NULL);
    horizons->old_path = g_build_filename(folder, VERSION_2_FILE, NULL);
    horizons->times = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_auto(GStrv) lines = sealed_file_load(horizons->path);
    for (char **line = lines; line && *line; line++)
        read_line(horizons, *line);
    if (!lines) {
        g_warning("%s is damaged, so queries of the past warn that data may be missing",
                  horizons->path);
        horizons->lost_before = now;
    }

    g_autofree char *old = NULL;
    if (g_file_get_contents(horizons->old_path, &old, NULL, NULL)) {
        int64_t time = g_ascii_strtoll(old, NULL, 10);
        horizons->all = MAX(horizons->all, time);
    }
    horizons->changed = !lines || old;
    return horizons;
}

void horizons_free(Horizons *horizons)
{
    g_hash_table_unref(horizons->times);
    g_free(horizons->path);
    g_free(horizons->old_path);
    g_free(horizons);
}

static gboolean is_before(void *namespace, void *time, void *limit)
{
    return time_at(time) < *(const int64_t *)limit;
}

void horizons_raise(Horizons *horizons, const char *namespace, int64_t time, int64_t forget_before)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&horizons->lock);
    g_hash_table_foreach_remove(horizons->times, is_before, &forget_before);
    if (!namespace)
        horizons->all = MAX(horizons->all, time);
    else if (time > time_at(g_hash_table_lookup(horizons->times, namespace)))
        g_hash_table_insert(horizons->times, g_strdup(namespace), GSIZE_TO_POINTER(time));
    horizons->changed = true;
}

static GString *write_lines(Horizons *horizons)
{
    GString *text = g_string_new(NULL);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&horizons->lock);
    g_string_printf(text, "%" PRId64 " *\n%" PRId64 " ?\n", horizons->all, horizons->lost_before);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, horizons->times);
    for (void *namespace, *time; g_hash_table_iter_next(&iterator, &namespace, &time);) {
        g_autofree char *escaped = g_uri_escape_string(namespace, NULL, false);
        g_string_append_printf(text, "%" PRId64 " =%s\n", time_at(time), escaped);
    }
    return text;
}

GString *horizons_text(Horizons *horizons)
{
    GString *text = write_lines(horizons);
    text_seal(text);
    return text;
}

static bool swap_changed(Horizons *horizons, bool changed)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&horizons->lock);
    bool before = horizons->changed;
    horizons->changed = changed;
    return before;
}

void horizons_save(Horizons *horizons)
{
    g_autoptr(GMutexLocker) saving = g_mutex_locker_new(&horizons->saving);
    if (!swap_changed(horizons, false))
        return;
    g_autoptr(GString) text = write_lines(horizons);
    if (sealed_file_save(horizons->path, text, NULL))
        g_unlink(horizons->old_path);
    else
        swap_changed(horizons, true);
}

int64_t horizons_of_all(Horizons *horizons)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&horizons->lock);
    return horizons->all;
}

/* From each namespace whose horizon is after `since`, to that. */
static GHashTable *copy_after(Horizons *horizons, int64_t since, int64_t *lost_before)
{
    GHashTable *copy = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&horizons->lock);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, horizons->times);
    for (void *namespace, *time; g_hash_table_iter_next(&iterator, &namespace, &time);)
        if (time_at(time) > since)
            g_hash_table_insert(copy, g_strdup(namespace), time);
    *lost_before = horizons->lost_before;
    return copy;
}

void horizons_warn(Horizons *horizons, const StoreQuery *query, int64_t since, const char *limit)
{
    int64_t lost_before, latest = 0;
    since = MAX(since, query->from);
    g_autoptr(GHashTable) passed = copy_after(horizons, since, &lost_before);
    if (lost_before > since) {
        g_autofree char *time = time_format(lost_before);
        store_warn(query,
                   "data from before %s may be missing: the record of what the size limit has "
                   "deleted was damaged",
                   time);
    }

    const char *named = NULL;
    unsigned count = 0;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, passed);
    for (void *namespace, *time; g_hash_table_iter_next(&iterator, &namespace, &time);) {
        if (!service_may_match(query->selector, namespace, ""))
            continue;
        if (!count++ || time_at(time) > latest ||
            (time_at(time) == latest && strcmp(namespace, named) < 0)) {
            named = namespace;
            latest = time_at(time);
        }
    }
    if (!count)
        return;
    g_autofree char *time = time_format(latest);
    store_warn(query,
               "data from before %s is past the retention of %s in namespace \"%s\", which was "
               "over its share%s",
               time, limit, named, count > 1 ? "; others lost data too" : "");
}
