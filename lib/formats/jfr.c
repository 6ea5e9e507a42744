#include "lib/formats/jfr.h"

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/formats/jfr_settings.h"
#include "lib/formats/jfr_stacks.h"

typedef enum {
    CPU,
    WALL,
    CPU_TIME,
    NEW_TLAB,
    OUTSIDE_TLAB,
    ALLOCATION,
    LIVE,
    MALLOC,
    MONITOR,
    PARK,
    NATIVE,
    KIND_COUNT
} Kind;

static const struct {
    const char *event;
    const char *count_type, *weight_type, *unit;
    const char *weight_field; /* NULL where the weight is the sampling interval */
    const char *class_field;
} KINDS[KIND_COUNT] = {
    [CPU] = {"jdk.ExecutionSample", "samples", "cpu", "nanoseconds"},
    [WALL] = {"profiler.WallClockSample", "wall_samples", "wall", "nanoseconds"},
    [CPU_TIME] = {"jdk.CPUTimeSample", "cpu_time_samples", "cpu_time", "nanoseconds",
                  "samplingPeriod"},
    [NEW_TLAB] = {"jdk.ObjectAllocationInNewTLAB", "alloc_in_new_tlab_objects",
                  "alloc_in_new_tlab_bytes", "bytes", "tlabSize", "objectClass"},
    [OUTSIDE_TLAB] = {"jdk.ObjectAllocationOutsideTLAB", "alloc_outside_tlab_objects",
                      "alloc_outside_tlab_bytes", "bytes", "allocationSize", "objectClass"},
    [ALLOCATION] = {"jdk.ObjectAllocationSample", "alloc_sample_objects", "alloc_sample_bytes",
                    "bytes", "weight", "objectClass"},
    [LIVE] = {"profiler.LiveObject", "live_objects", "live_bytes", "bytes", "allocationSize",
              "objectClass"},
    [MALLOC] = {"profiler.Malloc", "malloc_objects", "malloc_bytes", "bytes", "size"},
    [MONITOR] = {"jdk.JavaMonitorEnter", "mutex_contentions", "mutex_delay", "nanoseconds",
                 "duration", "monitorClass"},
    [PARK] = {"jdk.ThreadPark", "block_contentions", "block_delay", "nanoseconds", "duration",
              "parkedClass"},
    /* The JVM samples one such thread in each period, however many there are: that gives no time.
     */
    [NATIVE] = {"jdk.NativeMethodSample", "native_samples"},
};

#define MAX_CHUNK_WARNINGS 5
#define MAX_NAMED_EVENTS 20

typedef struct {
    ProfileFile *file;
    FileBuilder *builder;
    Profile *counts[KIND_COUNT], *weights[KIND_COUNT];
    Profile *description; /* holds the times and warnings that every profile gets */
    GPtrArray *unread;    /* the names of other events that have stacks */
    JfrSettings settings;
    JfrChunk *chunk;
    JfrStacks *stacks;
    JfrContextLabels *label; /* or NULL */
    void *label_data;
} Reader;

static void reader_clear(Reader *reader)
{
    file_builder_free(reader->builder);
    profile_free(reader->description);
    g_ptr_array_unref(reader->unread);
    g_clear_pointer(&reader->file, profile_file_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reader, reader_clear)

bool jfr_recognize(GBytes *bytes)
{
    return g_bytes_get_size(bytes) >= sizeof JFR_MAGIC &&
           memcmp(g_bytes_get_data(bytes, NULL), JFR_MAGIC, sizeof JFR_MAGIC) == 0;
}

/* Before it had an event for them, async-profiler wrote wall samples as execution samples. */
static bool is_wall_sample(Reader *reader, JfrValue event)
{
    return reader->settings.all_wall ||
           (reader->settings.also_wall &&
            !g_str_equal(jfr_text(reader->chunk, event, "state"), "STATE_DEFAULT"));
}

static int64_t clamped(double value)
{
    return value <= 0 ? 0 : value >= 0x1p62 ? INT64_C(1) << 62 : (int64_t)(value + 0.5);
}

static int64_t weight_of(Reader *reader, Kind kind, JfrValue event, int64_t count)
{
    if (!KINDS[kind].weight_field) {
        if (!reader->settings.known)
            profile_warn(
                reader->weights[kind],
                "the file does not give its sampling interval, so times assume the default");
        return clamped((double)count * (kind == CPU ? reader->settings.cpu_interval
                                                    : reader->settings.wall_interval));
    }
    int64_t weight = jfr_integer(reader->chunk, event, KINDS[kind].weight_field);
    if (kind == CPU_TIME || kind == MONITOR || kind == PARK)
        return clamped((double)weight * NS_PER_SECOND /
                       jfr_chunk_times(reader->chunk).ticks_per_second);
    if (kind == NEW_TLAB && !weight)
        weight = jfr_integer(reader->chunk, event, "allocationSize");
    return MAX(weight, 0);
}

static void read_event(Reader *reader, Kind kind, JfrValue event)
{
    JfrChunk *chunk = reader->chunk;
    /* One wall event stands for all the samples of a thread that has not moved. */
    int64_t count = kind == WALL ? MAX(jfr_integer(chunk, event, "samples"), 1) : 1;
    if (kind == CPU && is_wall_sample(reader, event))
        kind = WALL;

    JfrValue thread =
        jfr_field(chunk, event, KINDS[kind].weight_field ? "eventThread" : "sampledThread");
    JfrValue class =
        KINDS[kind].class_field ? jfr_field(chunk, event, KINDS[kind].class_field) : (JfrValue){0};
    StackId stack = jfr_stacks_stack(reader->stacks, jfr_field(chunk, event, "stackTrace"));
    if (reader->label)
        reader->label(reader->builder, reader->file->table, jfr_integer(chunk, event, "contextId"),
                      reader->label_data);
    LabelSetId labels = jfr_stacks_labels(reader->stacks, thread, class);
    profile_add(reader->counts[kind], stack, labels, count);
    int64_t weight = reader->weights[kind] ? weight_of(reader, kind, event, count) : 0;
    if (weight)
        profile_add(reader->weights[kind], stack, labels, weight);
}

/* False if the event has no stack. */
static bool note_unread(Reader *reader, JfrValue event)
{
    if (!jfr_field(reader->chunk, event, "stackTrace").type)
        return false;
    const char *name = event.type->name;
    if (reader->unread->len <= MAX_NAMED_EVENTS &&
        !g_ptr_array_find_with_equal_func(reader->unread, name, g_str_equal, NULL))
        g_ptr_array_add(reader->unread, g_utf8_make_valid(name, -1));
    return true;
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void warn_of_other_events(Reader *reader)
{
    Profile *const sampled[] = {reader->counts[CPU], reader->weights[CPU]};
    for (size_t i = 0; i < G_N_ELEMENTS(sampled) && reader->counts[NATIVE]->samples->len; i++)
        profile_warn(sampled[i], "this leaves out threads that ran or waited in native methods, "
                                 "which are in the type native_samples");
    if (!reader->unread->len)
        return;
    g_ptr_array_sort(reader->unread, by_text);
    g_autofree char *names = text_join(", ", reader->unread);
    profile_warn(reader->description, "no type holds the stacks of these events: %s%s", names,
                 reader->unread->len > MAX_NAMED_EVENTS ? " and maybe more" : "");
}

static void add_times(Reader *reader, JfrTimes times)
{
    g_autoptr(Profile) span = profile_new(PROFILE_TYPE_CPU, reader->file->table);
    span->from = MAX(times.start, 0);
    span->pod_time = CLAMP(times.duration, 0, INT64_MAX - span->from);
    span->to = span->from ? span->from + span->pod_time : 0;
    profile_merge(reader->description, span);
}

static bool read_events(Reader *reader, JfrChunk *chunk, GError **error)
{
    g_autoptr(JfrStacks) stacks = jfr_stacks_new(chunk, reader->builder, reader->file->table);
    reader->chunk = chunk;
    reader->stacks = stacks;
    jfr_settings_update(&reader->settings, chunk);
    add_times(reader, jfr_chunk_times(chunk));

    const JfrClass *classes[KIND_COUNT];
    for (Kind kind = 0; kind < KIND_COUNT; kind++)
        classes[kind] = jfr_metadata_class_named(jfr_chunk_metadata(chunk), KINDS[kind].event);

    g_autofree bool *noted = g_new0(bool, jfr_metadata_class_count(jfr_chunk_metadata(chunk)));
    JfrValue event;
    for (size_t offset = 0; jfr_chunk_next_event(chunk, &offset, &event);) {
        Kind kind = 0;
        while (kind < KIND_COUNT && event.type != classes[kind])
            kind++;
        if (kind < KIND_COUNT)
            read_event(reader, kind, event);
        else if (!noted[event.type->index])
            noted[event.type->index] = note_unread(reader, event);
        if (!jfr_chunk_check(chunk, error) || !file_builder_check(reader->builder, error))
            return false;
    }
    return true;
}

static bool read_chunks(Reader *reader, JfrInput input, GError **error)
{
    GPtrArray *problems = reader->description->warnings;
    unsigned read = 0;
    for (unsigned number = 1; input.at < input.end; number++) {
        g_autoptr(GError) problem = NULL;
        g_autoptr(JfrChunk) chunk = jfr_chunk_read(&input, &problem);
        if (chunk && !read_events(reader, chunk, error))
            return false;
        read += chunk != NULL;
        if (problem && problems->len < MAX_CHUNK_WARNINGS)
            profile_warn(reader->description, "JFR chunk %u %s", number, problem->message);
        else if (problem)
            profile_warn(reader->description, "later chunks cannot be read either");
    }
    if (!read)
        return fail_with(error, KILN_ERROR_INVALID, "%s", (const char *)problems->pdata[0]);
    if (problems->len)
        profile_warn(reader->description, "only the JFR chunks that are whole were read: %u", read);
    return true;
}

/* The two TLAB events together cover every allocation once. jdk.ObjectAllocationSample covers the
 * same allocations again, so it is used only in their absence. */
static void add_alloc_space(Reader *reader)
{
    Profile *space = profile_file_add(reader->file, "alloc_space", "bytes");
    profile_merge(space, reader->weights[NEW_TLAB]);
    profile_merge(space, reader->weights[OUTSIDE_TLAB]);
    if (!space->samples->len)
        profile_merge(space, reader->weights[ALLOCATION]);
}

/* Keeps the types that have samples, or `cpu` if none has. */
static void settle_types(Reader *reader)
{
    GPtrArray *profiles = reader->file->profiles;
    bool any = false;
    for (Kind kind = 0; kind < KIND_COUNT; kind++)
        any |= reader->counts[kind]->samples->len > 0;
    for (unsigned i = profiles->len; i-- > 0;) {
        Profile *profile = profiles->pdata[i];
        if (profile->samples->len || (!any && profile == reader->weights[CPU]))
            profile_merge(profile, reader->description);
        else
            g_ptr_array_remove_index(profiles, i);
    }
    if (!any)
        profile_file_warn(reader->file,
                          "the recording has no CPU, wall, allocation or lock events");

    /* The first kind's weight, which follows its count. */
    const Profile *second = profiles->pdata[profiles->len > 1];
    reader->file->default_index = profiles->len > 1 && !g_str_equal(second->type.unit, "count");
}

ProfileFile *jfr_decode(GBytes *bytes, GError **error)
{
    return jfr_decode_with_contexts(bytes, NULL, NULL, error);
}

ProfileFile *jfr_decode_with_contexts(GBytes *bytes, JfrContextLabels *label, void *label_data,
                                      GError **error)
{
    ProfileFile *file = profile_file_new();
    g_auto(Reader) reader = {file,
                             file_builder_new(file),
                             .description = profile_new(PROFILE_TYPE_CPU, file->table),
                             .unread = g_ptr_array_new_with_free_func(g_free),
                             .label = label,
                             .label_data = label_data};
    for (Kind kind = 0; kind < KIND_COUNT; kind++) {
        reader.counts[kind] = profile_file_add(file, KINDS[kind].count_type, "count");
        if (KINDS[kind].weight_type)
            reader.weights[kind] =
                profile_file_add(file, KINDS[kind].weight_type, KINDS[kind].unit);
    }

    size_t size;
    const uint8_t *data = g_bytes_get_data(bytes, &size);
    if (!jfr_recognize(bytes)) {
        fail_with(error, KILN_ERROR_INVALID, "this is not a JFR file");
        return NULL;
    }
    if (!read_chunks(&reader, (JfrInput){data, data + size}, error))
        return NULL;
    add_alloc_space(&reader);
    warn_of_other_events(&reader);
    settle_types(&reader);
    file_builder_finish(reader.builder);
    return g_steal_pointer(&reader.file);
}
