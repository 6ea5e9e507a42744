/* push.v1.PusherService/Push */
#include "lib/formats/runtime_types.h"
#include "lib/net/server/connect.h"
#include "lib/push/batch.h"
#include "lib/push/push.h"
#include "proto/pyroscope.pb-c.h"

/* Whether __name__ is that of a type whose samples stand for time. */
static bool samples_time(const char *family)
{
    g_autofree char *prefix = g_strconcat(family, ":", NULL);
    for (const KnownType *known = KNOWN_TYPES; known->type.name; known++)
        if (g_str_equal(known->type.name, family) ||
            g_str_has_prefix(known->pyroscope_id ?: "", prefix))
            return known->thread_states;
    return false;
}

static bool read_file(PushBatch *batch, const Labels *tags, ProtobufCBinaryData raw, GError **error)
{
    g_autoptr(GBytes) sent = g_bytes_new_static(raw.data, raw.len);
    g_autoptr(GBytes) plain = push_batch_unzip(batch, sent, error);
    g_autoptr(ProfileFile) file = plain ? push_read_pprof(plain, error) : NULL;
    if (!file)
        return false;
    const char *family = labels_get(tags, "__name__");
    runtime_types_apply(file, family,
                        samples_time(family) ? push_pprof_period(plain, "nanoseconds") : 0);
    return push_batch_add(batch, file, tags, (StatedTimes){0}, error);
}

static bool read_series(PushBatch *batch, const Pyro__PushedSeries *series, GError **error)
{
    g_autoptr(Labels) tags = labels_new();
    for (size_t i = 0; i < series->n_labels; i++)
        if (!push_tag(tags, series->labels[i]->name, series->labels[i]->value, error))
            return false;
    for (size_t i = 0; i < series->n_samples; i++)
        if (series->samples[i]->raw_profile.len &&
            !read_file(batch, tags, series->samples[i]->raw_profile, error))
            return false;
    return true;
}

GPtrArray *push_decode_rpc(const Push *push, GError **error)
{
    proto_auto Pyro__PushRequest *request =
        connect_unpack(&pyro__push_request__descriptor, push->content_type, push->content_encoding,
                       push->body, MAX_PUSH_BYTES, error);
    if (!request)
        return NULL;
    g_auto(PushBatch) batch = push_batch_start(push->now);
    for (size_t i = 0; i < request->n_series; i++) {
        if (!read_series(&batch, request->series[i], error)) {
            g_prefix_error(error, "series %zu: ", i + 1);
            return NULL;
        }
    }
    return g_steal_pointer(&batch.profiles);
}
