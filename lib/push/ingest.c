/* POST /ingest */
#include <math.h>

#include "lib/formats/format.h"
#include "lib/formats/jfr.h"
#include "lib/formats/pprof.h"
#include "lib/formats/runtime_types.h"
#include "lib/net/server/connect.h"
#include "lib/profile/baseline.h"
#include "lib/profile/units.h"
#include "lib/push/batch.h"
#include "lib/push/ingest_params.h"
#include "lib/push/labelled_jfr.h"
#include "lib/push/multipart.h"
#include "lib/push/push.h"

#define MAX_CONFIG_BYTES 65536

/* The parts of a form, uncompressed; NULL where absent. A bare body is `profile`. */
typedef struct {
    GBytes *profile, *previous, *config, *labels;
} Parts;

static void parts_clear(Parts *parts)
{
    g_bytes_unref(parts->profile);
    g_bytes_unref(parts->previous);
    g_bytes_unref(parts->config);
    g_bytes_unref(parts->labels);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Parts, parts_clear)

static bool take_part(PushBatch *batch, GBytes *sent, GBytes **part, GError **error)
{
    *part = sent ? push_batch_unzip(batch, sent, error) : NULL;
    return *part || !sent;
}

static bool read_parts(PushBatch *batch, const Push *push, Parts *parts, GError **error)
{
    g_autoptr(GBytes) body =
        content_decode(push->body, push->content_encoding, MAX_PUSH_BYTES, error);
    if (!body)
        return false;
    if (!multipart_recognize(push->content_type))
        return take_part(batch, body, &parts->profile, error);

    g_autoptr(GHashTable) form = multipart_split(push->content_type, body, error);
    if (!form)
        return false;
    GBytes *profile = g_hash_table_lookup(form, "profile") ?: g_hash_table_lookup(form, "jfr");
    if (!profile)
        return fail_with(error, KILN_ERROR_USAGE, "the form needs a part named profile or jfr");
    return take_part(batch, profile, &parts->profile, error) &&
           take_part(batch, g_hash_table_lookup(form, "prev_profile"), &parts->previous, error) &&
           take_part(batch, g_hash_table_lookup(form, "sample_type_config"), &parts->config,
                     error) &&
           take_part(batch, g_hash_table_lookup(form, "labels"), &parts->labels, error);
}

static bool check_config(json_t *config, GError **error)
{
    const char *type;
    json_t *entry;
    json_object_foreach (config, type, entry) {
        const json_t *cumulative = json_at(entry, "cumulative");
        bool averaged;
        if (!json_is_object(entry) ||
            (cumulative && !json_is_boolean(cumulative) && !json_is_null(cumulative)))
            return fail_with(error, KILN_ERROR_INVALID,
                             "sample_type_config: %s must be an object, whose \"cumulative\" is "
                             "true or false",
                             type);
        if (!ingest_read_aggregation("sample_type_config: aggregation",
                                     json_string_at(entry, "aggregation") ?: "", &averaged, error))
            return false;
    }
    return true;
}

static json_t *read_config(GBytes *bytes, GError **error)
{
    size_t size = bytes ? g_bytes_get_size(bytes) : 0;
    if (!size)
        return json_object();
    g_autoptr(json_t) config =
        size <= MAX_CONFIG_BYTES ? json_loadb(g_bytes_get_data(bytes, NULL), size, 0, NULL) : NULL;
    if (json_is_object(config))
        return check_config(config, error) ? g_steal_pointer(&config) : NULL;
    fail_with(error, KILN_ERROR_INVALID,
              "sample_type_config must be a JSON object of at most %d bytes", MAX_CONFIG_BYTES);
    return NULL;
}

/* False if there is nothing to subtract, as in the first push of a process. */
static bool subtract_previous(Profile *profile, const ProfileFile *previous)
{
    Profile *before = previous ? profile_file_pick(previous, profile->type.name, NULL) : NULL;
    if (!before)
        return false;
    profile_drop_sample_labels(before);
    profile_drop_sample_labels(profile);
    g_autoptr(Baseline) baseline = baseline_new(before);
    baseline_subtract(baseline, profile);
    return true;
}

static void apply_config(ProfileFile *file, const json_t *config, const ProfileFile *previous,
                         bool averaged)
{
    for (unsigned i = file->profiles->len; i-- > 0;) {
        Profile *profile = file->profiles->pdata[i];
        const json_t *entry = json_object_get(config, profile->type.name);
        if (json_is_true(json_at(entry, "cumulative")) && !subtract_previous(profile, previous)) {
            g_ptr_array_remove_index(file->profiles, i);
            continue;
        }
        ProfileType type = profile->type;
        const char *shown = json_string_at(entry, "display-name");
        if (shown && *shown)
            type.name = shown;
        const char *aggregation = json_string_at(entry, "aggregation");
        if (aggregation ? g_str_equal(aggregation, "average") : averaged)
            type.kind = TYPE_SNAPSHOT;
        /* Go's CPU profile shows its count as "cpu", beside the time of that name. */
        if (!g_str_equal(profile->type.name, "samples") || !g_str_equal(type.name, "cpu"))
            profile_set_type(profile, type);
    }
}

static ProfileFile *read_pprof(const Parts *parts, const IngestParams *params, GError **error)
{
    g_autoptr(json_t) config = read_config(parts->config, error);
    g_autoptr(ProfileFile) file = config ? push_read_pprof(parts->profile, error) : NULL;
    g_autoptr(ProfileFile) previous =
        file && parts->previous ? push_read_pprof(parts->previous, error) : NULL;
    if (!file || (parts->previous && !previous))
        return NULL;
    file->skipped += previous ? previous->skipped : 0;
    apply_config(file, config, previous, params->averaged);
    int64_t period = llround(params->period) ?: push_pprof_period(parts->profile, "");
    if (!period && !params->zero_rate)
        period = NS_PER_SECOND / DEFAULT_SAMPLE_RATE;
    runtime_types_apply(file, params->type ? params->type->name : NULL, period);
    return g_steal_pointer(&file);
}

static ProfileFile *read_jfr(const Parts *parts, GError **error)
{
    ProfileFile *file = parts->labels ? labelled_jfr_decode(parts->profile, parts->labels, error)
                                      : jfr_decode(parts->profile, error);
    if (file)
        runtime_types_apply(file, NULL, 0);
    return file;
}

/* How much of the type's unit a count of 1 in text stands for. */
static bool worth_of_count(const IngestParams *params, ProfileType type, double *worth,
                           GError **error)
{
    *worth = 1;
    if (params->unit && !g_str_equal(unit_base(params->unit, worth), type.unit) &&
        !(type_is_sampled(type.name) && g_str_equal(params->units, "count")))
        return fail_with(
            error, KILN_ERROR_USAGE,
            "name: with units=%s it must end with a type%s, such as .alloc_space or .lock_count",
            params->units, params->type ? " that has those" : "");
    if (params->averaged && type.kind != TYPE_SNAPSHOT)
        return fail_with(error, KILN_ERROR_USAGE,
                         "aggregationType: %s adds up over time; for an average, end the name "
                         "with a type such as .inuse_space",
                         type.name);
    if (!type_is_sampled(type.name) || (params->unit && !g_str_equal(params->unit, "count")))
        return true;
    *worth = params->period ?: (double)NS_PER_SECOND / DEFAULT_SAMPLE_RATE;
    return !params->zero_rate ||
           fail_with(error, KILN_ERROR_USAGE, "sampleRate: must be above 0 for %s", type.name);
}

static ProfileFile *read_text(GBytes *text, const IngestParams *params, GError **error)
{
    ProfileType type = params->type ? *params->type : PROFILE_TYPE_CPU;
    double worth;
    if (!worth_of_count(params, type, &worth, error))
        return NULL;
    FoldedForm form = g_str_equal(params->format, "lines") ? FOLDED_LINES : FOLDED_COUNTS;
    ProfileFile *file = format_decode_folded(text, form, error);
    if (!file)
        return NULL;
    Profile *profile = file->profiles->pdata[0];
    double factor;
    unit_base(profile->type.unit, &factor);
    runtime_type_convert(profile, type, factor * worth);
    return file;
}

/* A process that did nothing was still profiled. */
static ProfileFile *idle_file(const IngestParams *params)
{
    ProfileFile *file = profile_file_new();
    g_ptr_array_add(file->profiles,
                    profile_new(params->type ? *params->type : PROFILE_TYPE_CPU, file->table));
    return file;
}

static ProfileFile *read_file(const Push *push, const Parts *parts, const IngestParams *params,
                              GError **error)
{
    const char *const known[] = {"", "pprof", "jfr", "folded", "collapsed", "lines", NULL};
    const char *format = params->format;
    if (push->content_type && g_str_has_prefix(push->content_type, "binary/octet-stream+"))
        format = strchr(push->content_type, '+') + 1;
    if (!g_strv_contains(known, format)) {
        fail_with(error, KILN_ERROR_USAGE,
                  "format: expected pprof, jfr, folded or lines, not \"%s\"", format);
        return NULL;
    }
    bool is_text =
        g_strv_contains((const char *[]){"folded", "collapsed", "lines", NULL}, format) ||
        (!*format && !multipart_recognize(push->content_type));
    if (!g_bytes_get_size(parts->profile))
        return is_text ? idle_file(params) : profile_file_new();
    if (g_str_equal(format, "jfr") || jfr_recognize(parts->profile))
        return read_jfr(parts, error);
    if (g_str_equal(format, "pprof") || pprof_recognize(parts->profile))
        return read_pprof(parts, params, error);
    return read_text(parts->profile, params, error);
}

GPtrArray *push_decode_ingest(const Push *push, GError **error)
{
    g_auto(IngestParams) params = {0};
    g_auto(PushBatch) batch = push_batch_start(push->now);
    g_auto(Parts) parts = {0};
    if (!ingest_params_read(&params, push->params, push->now, error) ||
        !read_parts(&batch, push, &parts, error))
        return NULL;
    g_autoptr(ProfileFile) file = read_file(push, &parts, &params, error);
    return file && push_batch_add(&batch, file, params.tags, params.times, error)
               ? g_steal_pointer(&batch.profiles)
               : NULL;
}
