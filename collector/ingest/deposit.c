#include "collector/ingest/deposit.h"

#include "collector/memory/work.h"

static void entry_clear(void *data)
{
    series_unref(((StoreEntry *)data)->series);
}

static void window_free(void *data)
{
    StoreWindow *window = data;
    g_array_unref(window->entries);
    g_clear_error(&window->error);
    g_clear_error(&window->omission);
    g_free(window);
}

/* The types of one file follow each other, and share a window. */
static StoreWindow *window_for(GPtrArray *windows, StackTable *table, int64_t time)
{
    int64_t start = time - time % WINDOW_NS;
    StoreWindow *window = windows->len ? windows->pdata[windows->len - 1] : NULL;
    if (window && window->start == start && window->table == table)
        return window;
    window = g_new(StoreWindow, 1);
    *window = (StoreWindow){
        .start = start, .table = table, .entries = g_array_new(FALSE, FALSE, sizeof(StoreEntry))};
    g_array_set_clear_func(window->entries, entry_clear);
    g_ptr_array_add(windows, window);
    return window;
}

static void add_entry(GPtrArray *windows, const Profile *profile)
{
    int64_t from = profile->from - profile->from % NS_PER_MS;
    int64_t to = MAX(profile->to - profile->to % NS_PER_MS, from);
    StoreEntry entry = {series_new(profile->labels, profile->type), to - from, profile->samples, to,
                        profile->undated};
    g_array_append_val(window_for(windows, profile->table, from)->entries, entry);
}

static bool is_long(const Profile *profile)
{
    return profile->to - profile->from > STORE_MAX_COVER;
}

static bool import_one(Store *store, const GPtrArray *one, GError **error)
{
    g_autofree char *id = store_import(store, one, error);
    if (id)
        work_pledge();
    return id;
}

static bool each_long(Store *store, const GPtrArray *profiles,
                      bool (*take)(Store *, const GPtrArray *one, GError **), GError **error)
{
    g_autoptr(GPtrArray) one = g_ptr_array_new();
    for (unsigned i = 0; i < profiles->len; i++) {
        g_ptr_array_set_size(one, 0);
        g_ptr_array_add(one, profiles->pdata[i]);
        if (is_long(profiles->pdata[i]) && !take(store, one, error))
            return false;
    }
    return true;
}

bool deposit_profiles(Store *store, const GPtrArray *profiles, GError **error)
{
    g_autoptr(GPtrArray) windows = g_ptr_array_new_with_free_func(window_free);
    for (unsigned i = 0; i < profiles->len; i++) {
        const Profile *profile = profiles->pdata[i];
        if (!series_validate(profile->labels, profile->type, error))
            return false;
        if (!store_holds_time(profile->from))
            return fail_with(error, KILN_ERROR_INVALID,
                             "a profile's time must be from 1970 to 2255");
        if (!store_reserve(store, profile, error))
            return false;
        if (!is_long(profile))
            add_entry(windows, profile);
    }
    if (profiles->len > 1 && !each_long(store, profiles, store_try_import, error))
        return false;

    store_commit(store, windows);
    for (unsigned i = 0; i < windows->len; i++) {
        StoreWindow *window = windows->pdata[i];
        if (window->error) {
            g_propagate_error(error, g_steal_pointer(&window->error));
            return false;
        }
        if (window->omission)
            profile_warn(profiles->pdata[0], "%s", window->omission->message);
    }
    if (windows->len)
        work_pledge();
    return each_long(store, profiles, import_one, error);
}
