#include "lib/push/batch.h"

#include "lib/base/gzip.h"
#include "lib/formats/pprof.h"
#include "lib/push/push.h"

/* Some SDKs write a time that counts from the start of the process. */
#define FIRST_REAL_TIME (365 * NS_PER_DAY)

Push push_from_request(const HttpRequest *request)
{
    return (Push){http_request_params(request), http_request_header(request, "Content-Type"),
                  http_request_header(request, "Content-Encoding"), http_request_body(request),
                  time_now()};
}

PushBatch push_batch_start(int64_t now)
{
    return (PushBatch){profile_array_new(), MAX_PUSH_BYTES, now};
}

void push_batch_clear(PushBatch *batch)
{
    g_clear_pointer(&batch->profiles, g_ptr_array_unref);
}

GBytes *push_batch_unzip(PushBatch *batch, GBytes *bytes, GError **error)
{
    g_autoptr(GBytes) plain =
        gzip_recognize(bytes) ? gzip_decompress(bytes, MAX_PUSH_BYTES, error) : g_bytes_ref(bytes);
    if (!plain)
        return NULL;
    if (g_bytes_get_size(plain) > batch->bytes_left) {
        fail_with(error, KILN_ERROR_LIMIT,
                  "the push is past the limit of %zu MiB once decompressed", MAX_PUSH_BYTES >> 20);
        return NULL;
    }
    batch->bytes_left -= g_bytes_get_size(plain);
    return g_steal_pointer(&plain);
}

ProfileFile *push_read_pprof(GBytes *bytes, GError **error)
{
    if (!g_bytes_get_size(bytes))
        return profile_file_new();
    if (pprof_recognize(bytes))
        return pprof_decode(bytes, error);
    fail_with(error, KILN_ERROR_INVALID, "the profile is not pprof");
    return NULL;
}

bool push_tag(Labels *tags, const char *name, const char *value, GError **error)
{
    labels_set(tags, name, value);
    return tags->count <= MAX_LABELS ||
           fail_with(error, KILN_ERROR_LIMIT, "the push is past the limit of %d labels",
                     MAX_LABELS);
}

static Labels *labels_for_tags(const Labels *tags)
{
    const char *service = labels_get(tags, "service_name");
    service = *service ? service : labels_get(tags, "service");
    Labels *labels = labels_new();
    for (const Label *tag = tags->items; tag < tags->items + tags->count; tag++) {
        if (g_str_has_prefix(tag->name, "__") || g_str_equal(tag->name, "service_name"))
            continue;
        bool clashes = g_str_equal(tag->name, "source") ||
                       (g_str_equal(tag->name, "service") && !g_str_equal(tag->value, service));
        g_autofree char *name =
            clashes ? g_strconcat("exported_", tag->name, NULL) : label_name_sanitize(tag->name);
        g_autofree char *value = g_utf8_make_valid(tag->value, -1);
        labels_set(labels, name, value);
    }
    labels_set(labels, "service", *service ? service : "unknown_service");
    labels_set(labels, "source", "push");
    /* The snapshots of one series are averaged, so replicas must differ to be added up. */
    if (!*labels_get(labels, "pod") && !*labels_get(labels, "session"))
        labels_set(labels, "session", labels_get(tags, "__session_id__"));
    return labels;
}

static void set_times(Profile *profile, int64_t from, int64_t until, int64_t now)
{
    if (from > 0)
        profile->pod_time = until > from ? until - from : profile->pod_time;
    else
        from = profile->from >= FIRST_REAL_TIME ? profile->from : now;
    profile->pod_time = CLAMP(profile->pod_time, 0, MIN(NS_PER_DAY, INT64_MAX - from));
    profile->from = from;
    profile->to = from + profile->pod_time;
}

bool push_batch_add(PushBatch *batch, ProfileFile *file, const Labels *tags, int64_t from,
                    int64_t until, GError **error)
{
    g_autoptr(Labels) labels = labels_for_tags(tags);
    if (!labels_validate(labels, error))
        return false;
    if (batch->profiles->len + file->profiles->len > MAX_PUSH_PROFILES)
        return fail_with(error, KILN_ERROR_LIMIT, "the push is past the limit of %d profiles",
                         MAX_PUSH_PROFILES);
    while (file->profiles->len) {
        Profile *profile = g_ptr_array_steal_index(file->profiles, 0);
        labels_merge(profile->labels, labels);
        set_times(profile, from, until, batch->now);
        g_ptr_array_add(batch->profiles, profile);
    }
    return true;
}
