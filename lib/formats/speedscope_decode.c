#include <math.h>

#include "lib/base/error.h"
#include "lib/base/reserve.h"
#include "lib/formats/counts.h"
#include "lib/formats/description.h"
#include "lib/formats/file_builder.h"
#include "lib/formats/json_span.h"
#include "lib/formats/speedscope.h"
#include "lib/formats/unit_names.h"
#include "lib/profile/units.h"

/* A file's profiles are threads, and those that measure the same thing become one type. */
static const ProfileType MEASURES[] = {
    {"time", "nanoseconds"}, {"memory", "bytes"}, {"samples", "count"}};

typedef struct {
    Span type, name, unit, start, end, samples, weights, events, negated;
} Thread;

typedef struct {
    ProfileFile *file;
    FileBuilder *builder;
    GArray *frames, *path; /* of FrameId: the file's, and those of one stack */
    Counts measures[G_N_ELEMENTS(MEASURES)];
    Profile *described; /* of a file from Kiln; its frame 0 stands for no stack */

    /* Of the thread being read. */
    Counts *counts;
    LabelSetId labels;
    double factor;
} Reader;

static void reader_clear(Reader *reader)
{
    file_builder_free(reader->builder);
    g_clear_pointer(&reader->file, profile_file_free);
    g_array_unref(reader->frames);
    g_array_unref(reader->path);
    for (size_t i = 0; i < G_N_ELEMENTS(MEASURES); i++)
        counts_clear(&reader->measures[i]);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reader, reader_clear)

bool speedscope_recognize(GBytes *bytes)
{
    Span found[3];
    json_span_members(span_of_bytes(bytes), (const char *[]){"$schema", "shared", "profiles", NULL},
                      found);
    return span_find(found[0], "speedscope") ||
           (span_starts(found[1], "{") && span_starts(found[2], "["));
}

static void read_frames(Reader *reader, Span shared)
{
    StackTable *table = reader->file->table;
    Span frames, found[3];
    json_span_members(shared, (const char *[]){"frames", NULL}, &frames);
    for (Span rest = json_span_items(frames), item;
         memory_check(reader->frames->len, NULL) && json_span_next(&rest, &item);) {
        json_span_members(item, (const char *[]){"name", "file", "line", NULL}, found);
        int64_t line = 0;
        span_to_integer(found[2], &line);
        Function function = {json_span_string(found[0], table),
                             .file = json_span_string(found[1], table)};
        FrameId frame =
            stack_table_add_frame(table, (Frame){file_builder_function(reader->builder, function),
                                                 line > 0 && line <= UINT32_MAX ? line : 0});
        g_array_append_val(reader->frames, frame);
    }
}

static bool find_frame(const Reader *reader, Span number, FrameId *frame)
{
    int64_t index;
    if (!span_to_integer(number, &index) || index < 0 || index >= reader->frames->len)
        return false;
    *frame = g_array_index(reader->frames, FrameId, index);
    return true;
}

static bool scale(const Reader *reader, double value, Count *count)
{
    bool keeps_fractions = g_str_equal(reader->counts->profile->type.unit, "count");
    value *= reader->factor;
    return count_from_real(keeps_fractions ? value : round(value), count);
}

static bool read_weight(const Reader *reader, Span text, Count *count)
{
    double value;
    *count = (Count){0};
    if (fabs(reader->factor) == 1 && span_to_integer(text, &count->whole)) {
        count->whole *= (int)reader->factor;
        return true;
    }
    return span_to_real(text, &value) && scale(reader, value, count);
}

static bool read_stack(Reader *reader, Span numbers, StackId *stack)
{
    g_array_set_size(reader->path, 0);
    for (Span rest = json_span_items(numbers), number; json_span_next(&rest, &number);) {
        FrameId frame;
        if (!find_frame(reader, number, &frame) || !memory_check(reader->path->len + 1, NULL))
            return false;
        if (!reader->described || !span_is(number, "0"))
            g_array_append_val(reader->path, frame);
    }
    *stack = file_builder_stack(reader->builder, (FrameId *)reader->path->data, reader->path->len,
                                false);
    return span_starts(numbers, "[");
}

static bool read_samples(Reader *reader, const Thread *thread, GError **error)
{
    Span samples = json_span_items(thread->samples), weights = json_span_items(thread->weights);
    for (Span numbers, weight; json_span_next(&samples, &numbers);) {
        StackId stack;
        Count count;
        if (json_span_next(&weights, &weight) && read_weight(reader, weight, &count) &&
            read_stack(reader, numbers, &stack))
            counts_add(reader->counts, stack, reader->labels, count);
        else
            reader->file->skipped++;
        if (!file_builder_check(reader->builder, error))
            return false;
    }
    return true;
}

static bool add_time(Reader *reader, StackId stack, double time, GError **error)
{
    Count count;
    if (time < 0 || !scale(reader, time, &count))
        return fail_with(error, KILN_ERROR_INVALID, "its events are not in the order of time");
    if (stack != STACK_ROOT && time > 0)
        counts_add(reader->counts, stack, reader->labels, count);
    return true;
}

static bool read_events(Reader *reader, const Thread *thread, GError **error)
{
    StackTable *table = reader->file->table;
    StackId stack = STACK_ROOT;
    double last = NAN, at;
    size_t depth = 0;
    for (Span rest = json_span_items(thread->events), event; json_span_next(&rest, &event);) {
        Span found[3];
        FrameId frame;
        json_span_members(event, (const char *[]){"type", "at", "frame", NULL}, found);
        if (!span_to_real(found[1], &at) || !find_frame(reader, found[2], &frame))
            return fail_with(error, KILN_ERROR_INVALID, "an event lacks its time or its frame");
        if (!isnan(last) && !add_time(reader, stack, at - last, error))
            return false;
        last = at;

        StackNode open = stack_table_stacks(table)[stack];
        bool opens = span_is(found[0], "\"O\"");
        if (!opens && (!depth || open.frame != frame))
            return fail_with(error, KILN_ERROR_INVALID, "an event closes a frame that is not open");
        depth = opens ? depth + 1 : depth - 1;
        stack = opens ? stack_table_push(table, stack, frame) : open.caller;
        if (!file_builder_check_depth(depth, error) || !file_builder_check(reader->builder, error))
            return false;
    }
    if (!depth)
        return true;
    profile_warn(reader->counts->profile, "frames that are never closed count until the end");
    return !span_to_real(thread->end, &at) || add_time(reader, stack, MAX(at - last, 0), error);
}

static bool choose_measure(Reader *reader, const Thread *thread, GError **error)
{
    StackTable *table = reader->file->table;
    const char *given = stack_table_string(table, json_span_string(thread->unit, table));
    const char *base = unit_base(unit_usual_name(given), &reader->factor);
    for (size_t i = 0; i < G_N_ELEMENTS(MEASURES); i++) {
        if (!g_str_equal(base, MEASURES[i].unit))
            continue;
        reader->counts = &reader->measures[reader->described ? 0 : i];
        if (!reader->counts->profile)
            reader->counts->profile = profile_file_add(reader->file, MEASURES[i].name, base);
        if (reader->described) {
            double own_factor;
            unit_base(reader->described->type.unit, &own_factor);
            reader->factor /= span_is(thread->negated, "true") ? -own_factor : own_factor;
        }
        return true;
    }
    return fail_with(error, KILN_ERROR_INVALID, "speedscope has no unit \"%.40s\"", given);
}

static bool read_thread(Reader *reader, Span text, bool labelled, GError **error)
{
    static const char *const NAMES[] = {"type",    "name",    "unit",   "startValue", "endValue",
                                        "samples", "weights", "events", "negated",    NULL};
    Span found[G_N_ELEMENTS(NAMES)];
    json_span_members(text, NAMES, found);
    Thread thread = {found[0], found[1], found[2], found[3], found[4],
                     found[5], found[6], found[7], found[8]};
    if (!choose_measure(reader, &thread, error))
        return false;

    StackTable *table = reader->file->table;
    if (labelled)
        file_builder_label(reader->builder, stack_table_add_string(table, "thread"),
                           stack_table_string(table, json_span_string(thread.name, table)));
    reader->labels = file_builder_take_labels(reader->builder);

    if (span_is(thread.type, "\"evented\""))
        return read_events(reader, &thread, error);
    if (span_is(thread.type, "\"sampled\""))
        return read_samples(reader, &thread, error);
    return fail_with(error, KILN_ERROR_INVALID, "a profile is neither sampled nor evented");
}

static bool read_threads(Reader *reader, Span threads, GError **error)
{
    Span rest = json_span_items(threads), thread;
    if (!json_span_next(&rest, &thread))
        return fail_with(error, KILN_ERROR_INVALID, "the speedscope file has no profiles");
    bool labelled = !reader->described && json_span_next(&rest, &thread);
    for (rest = json_span_items(threads); json_span_next(&rest, &thread);)
        if (!read_thread(reader, thread, labelled, error))
            return false;
    for (size_t i = 0; i < G_N_ELEMENTS(MEASURES); i++)
        if (!counts_finish(&reader->measures[i], error))
            return false;
    return true;
}

static void read_description(Reader *reader, Span text)
{
    g_autoptr(Profile) profile = profile_new(PROFILE_TYPE_CPU, reader->file->table);
    if (!description_apply(text, profile))
        return;
    reader->described = reader->measures[0].profile = profile;
    g_ptr_array_add(reader->file->profiles, g_steal_pointer(&profile));
}

ProfileFile *speedscope_decode(GBytes *bytes, GError **error)
{
    Span text = span_of_bytes(bytes), found[3];
    if (!json_span_is_whole(text)) {
        fail_with(error, KILN_ERROR_INVALID, "the speedscope file is cut off or damaged");
        return NULL;
    }
    json_span_members(text, (const char *[]){"kiln", "shared", "profiles", NULL}, found);

    ProfileFile *file = profile_file_new();
    g_auto(Reader) reader = {file, file_builder_new(file),
                             g_array_new(FALSE, FALSE, sizeof(FrameId)),
                             g_array_new(FALSE, FALSE, sizeof(FrameId))};
    read_description(&reader, found[0]);
    read_frames(&reader, found[1]);
    if (!read_threads(&reader, found[2], error))
        return NULL;
    file->is_untyped = !reader.described && file->profiles->len == 1;
    if (file->skipped)
        profile_file_warn(file, "skipped samples that lacked a weight or a frame: %zu",
                          file->skipped);
    file_builder_finish(reader.builder);
    return g_steal_pointer(&reader.file);
}
