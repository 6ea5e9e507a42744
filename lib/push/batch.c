#include "lib/push/batch.h"

#include "lib/base/gzip.h"
#include "lib/formats/pprof.h"
#include "lib/formats/proto_fields.h"
#include "lib/profile/units.h"
#include "lib/push/push.h"

/* Fields of pprof's Profile, and of its ValueType. */
enum {
    STRING_TABLE = 6,
    PERIOD_TYPE = 11,
    PERIOD = 12,
    VALUE_UNIT = 2
};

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

/* The field with this number that follows `skip` others; all zeros if there is none. */
static ProtoFields find_field(GBytes *message, uint32_t number, uint64_t skip)
{
    for (ProtoFields field = proto_fields_start(message); proto_fields_next(&field);)
        if (field.number == number && skip-- == 0)
            return field;
    return (ProtoFields){0};
}

int64_t push_pprof_period(GBytes *bytes, const char *unit)
{
    ProtoFields period = find_field(bytes, PERIOD, 0), type = find_field(bytes, PERIOD_TYPE, 0);
    g_autoptr(GBytes) value_type = g_bytes_new_static(type.data, type.data ? type.value : 0);
    ProtoFields text = find_field(bytes, STRING_TABLE, find_field(value_type, VALUE_UNIT, 0).value);
    g_autofree char *stated = text.data ? g_strndup((const char *)text.data, text.value) : NULL;
    double factor;
    const char *base = unit_base(stated && *stated ? stated : unit, &factor);
    if (period.data || !g_str_equal(base, "nanoseconds"))
        return 0;
    return (int64_t)MIN((double)period.value * factor, 0x1p62);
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
    labels_set(labels, "service", *service ? service : UNKNOWN_SERVICE);
    labels_set(labels, "source", "push");
    labels_disown_node_unit(labels);
    /* It tells the processes of a pod, and a restarted one, apart. */
    const char *session = labels_get(tags, "__session_id__");
    if (*session)
        labels_set(labels, *labels_get(labels, "session") ? "session_id" : "session", session);
    return labels;
}

/* An SDK takes notice only of a refusal, and one that stores nothing lets its sender try again. */
static bool check_whole(const ProfileFile *file, GError **error)
{
    if (file->first_skipped_line)
        return fail_with(error, KILN_ERROR_INVALID,
                         "line %zu cannot be read (%zu in all), so nothing is stored; write each "
                         "like \"main;parse 12\"",
                         file->first_skipped_line, file->skipped);
    return !file->skipped ||
           fail_with(error, KILN_ERROR_INVALID,
                     "the profile has samples that cannot be read (%zu), so nothing is stored",
                     file->skipped);
}

bool push_batch_add(PushBatch *batch, ProfileFile *file, const Labels *tags, StatedTimes times,
                    GError **error)
{
    g_autoptr(Labels) labels = labels_for_tags(tags);
    if (!check_whole(file, error) || !labels_validate(labels, error))
        return false;
    if (batch->profiles->len + file->profiles->len > MAX_PUSH_PROFILES)
        return fail_with(error, KILN_ERROR_LIMIT, "the push is past the limit of %d profiles",
                         MAX_PUSH_PROFILES);
    while (file->profiles->len) {
        Profile *profile = g_ptr_array_steal_index(file->profiles, 0);
        g_ptr_array_add(batch->profiles, profile);
        labels_merge(profile->labels, labels);
        if (!coverage_set(profile, times, batch->now, error))
            return false;
    }
    return true;
}
