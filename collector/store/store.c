/* Writes, and the calls that go straight to the engine. Each kind of read has its own file. */
#include "collector/store/store.h"

#include "collector/store/engine.h"
#include "collector/store/hasher.h"
#include "collector/store/quota.h"

/* Of a file with no time. Past it, its duration is more likely that of many pods added up. */
#define MAX_UNDATED_TIME (30 * NS_PER_DAY)

bool store_reserve(Store *store, const Profile *profile, GError **error)
{
    return store->engine->reserve(profile->table, profile->samples, error);
}

void store_commit(Store *store, GPtrArray *windows)
{
    if (store->quota)
        quota_commit(store->quota, windows);
    else
        store->engine->commit(store, windows);
}

static uint64_t fingerprint_of(const GPtrArray *profiles)
{
    g_autoptr(Hasher) hasher = hasher_new(((Profile *)profiles->pdata[0])->table);
    uint64_t sum = 0;
    for (unsigned i = 0; i < profiles->len; i++) {
        const Profile *profile = profiles->pdata[i];
        g_autoptr(Series) series = series_new(profile->labels, profile->type);
        sum += hasher_profile(hasher, series, (Span){profile->from, profile->to}, profile->samples);
    }
    return sum;
}

static void date_profile(Profile *profile, int64_t now)
{
    if (!profile->from) {
        profile->from = now - CLAMP(profile->pod_time, 0, MAX_UNDATED_TIME);
        profile->to = now;
    }
    profile->to = CLAMP(profile->to, profile->from, STORE_LATEST);
    profile->pod_time = MAX(profile->pod_time, 0);
    /* A snapshot is stored as held throughout, by as many pods as held it on average. */
    if (profile->type.kind == TYPE_SNAPSHOT && profile->covered) {
        double time = profile_average_pods(profile) * (double)(profile->to - profile->from);
        profile->pod_time = time < 0x1p63 ? (int64_t)time : INT64_MAX;
        profile->covered = 0;
    }
}

char *store_import(Store *store, const GPtrArray *profiles, GError **error)
{
    for (unsigned i = 0; i < profiles->len; i++) {
        Profile *profile = profiles->pdata[i];
        if (!*labels_get(profile->labels, "source"))
            labels_set(profile->labels, "source", "upload");
        if (!series_validate(profile->labels, profile->type, error))
            return NULL;
        if (profile->from && !store_holds_time(profile->from)) {
            fail_with(error, KILN_ERROR_INVALID, "a profile's time must be from 1970 to 2255");
            return NULL;
        }
    }

    if (!hasher_reserve(((Profile *)profiles->pdata[0])->table, error))
        return NULL;
    Import import = {profiles, fingerprint_of(profiles)};
    int64_t now = time_now(), from = STORE_LATEST;
    for (unsigned i = 0; i < profiles->len; i++) {
        date_profile(profiles->pdata[i], now);
        from = MIN(from, ((Profile *)profiles->pdata[i])->from);
    }
    if ((store->quota && !quota_admit_file(store->quota, profiles, error)) ||
        !store->engine->import(store, &import, error))
        return NULL;
    for (unsigned i = 0; import.earlier_from && i < profiles->len; i++) {
        ((Profile *)profiles->pdata[i])->from += import.earlier_from - from;
        ((Profile *)profiles->pdata[i])->to += import.earlier_from - from;
    }
    return g_strdup(import.id);
}

bool store_try_import(Store *store, const GPtrArray *profiles, GError **error)
{
    if (!hasher_reserve(((Profile *)profiles->pdata[0])->table, error))
        return false;
    Import import = {profiles, fingerprint_of(profiles), .is_trial = true};
    return (!store->quota || quota_try_file(store->quota, profiles, error)) &&
           store->engine->import(store, &import, error);
}

bool store_holds_time(int64_t time)
{
    return time > STORE_EARLIEST && time < STORE_LATEST;
}

json_t *store_status(Store *store)
{
    return store->engine->status(store);
}

void store_write_metrics(Store *store, GString *out)
{
    store->engine->write_metrics(store, out);
    if (store->quota)
        quota_write_metrics(store->quota, out);
}

StoreLimits *store_limits(Store *store)
{
    return &store->limits;
}

void store_limit_series(Store *store, uint32_t series)
{
    store->quota = quota_new(store, series);
}

void store_free(Store *store)
{
    Quota *quota = store->quota;
    store->engine->free(store);
    g_clear_pointer(&quota, quota_free);
}
