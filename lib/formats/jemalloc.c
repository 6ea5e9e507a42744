#include "lib/formats/jemalloc.h"

#include <math.h>

#include "lib/base/error.h"
#include "lib/formats/file_builder.h"
#include "lib/formats/span.h"

#define HEADER "heap_v2/"
#define MAPPINGS_HEADER "MAPPED_LIBRARIES:"

typedef struct {
    uint64_t start, end, offset;
    StringId binary;
} Mapping;

typedef struct {
    Profile *objects, *space;
} Pair;

typedef struct {
    ProfileFile *file;
    FileBuilder *builder;
    int64_t interval; /* the mean of the bytes between samples */
    Pair in_use, allocated;
    GArray *mappings; /* sorted */
    GArray *frames;   /* of the last "@" line */
} Reader;

static void reader_clear(Reader *reader)
{
    file_builder_free(reader->builder);
    g_clear_pointer(&reader->file, profile_file_free);
    g_array_unref(reader->mappings);
    g_array_unref(reader->frames);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reader, reader_clear)

static bool read_interval(GBytes *bytes, int64_t *interval)
{
    Span text = span_of_bytes(bytes);
    return span_take_prefix(&text, HEADER) && span_to_integer(span_take_word(&text), interval) &&
           span_starts(text, "t*:");
}

bool jemalloc_recognize(GBytes *bytes)
{
    int64_t interval;
    return read_interval(bytes, &interval);
}

static int by_start(const void *a, const void *b)
{
    const Mapping *left = a, *right = b;
    return (left->start > right->start) - (left->start < right->start);
}

/* The lines of /proc/PID/maps. */
static void read_mappings(Reader *reader, Span text)
{
    for (Lines lines = {text}; lines_next(&lines);) {
        Span rest = lines.line, end = span_take_word(&rest), start = span_take_until(&end, '-');
        span_take_word(&rest); /* permissions */
        Mapping mapping;
        if (!span_to_address(start, &mapping.start) || !span_to_address(end, &mapping.end) ||
            !span_to_address(span_take_word(&rest), &mapping.offset))
            continue;
        span_take_word(&rest); /* device */
        span_take_word(&rest); /* inode */
        mapping.binary = stack_table_add_bytes(reader->file->table, rest.start, span_length(rest));
        g_array_append_val(reader->mappings, mapping);
    }
    g_array_sort(reader->mappings, by_start);
}

static FrameId frame_at(Reader *reader, uint64_t address)
{
    const Mapping *mappings = (const Mapping *)reader->mappings->data;
    unsigned low = 0, high = reader->mappings->len;
    while (low < high) {
        unsigned middle = low + (high - low) / 2;
        if (mappings[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    Mapping found = low && address < mappings[low - 1].end ? mappings[low - 1] : (Mapping){0};
    return stack_table_add_frame(
        reader->file->table,
        (Frame){.binary = found.binary, .offset = address - found.start + found.offset});
}

static bool read_stack(Reader *reader, Span text)
{
    g_array_set_size(reader->frames, 0);
    for (uint64_t address; span_length(text);) {
        if (!span_to_address(span_take_word(&text), &address))
            return false;
        /* A caller's address is where it returns to, which may be on its next line. */
        FrameId frame = frame_at(reader, address - (reader->frames->len > 0));
        g_array_append_val(reader->frames, frame);
    }
    return true;
}

/* An allocation of `size` bytes is sampled with the chance 1 - exp(-size / interval). */
static void add_pair(const Reader *reader, Pair pair, StackId stack, const int64_t *counts)
{
    if (counts[0] <= 0 || counts[1] <= 0)
        return;
    double objects = (double)counts[0], bytes = (double)counts[1];
    double chance = reader->interval > 0 ? -expm1(-bytes / objects / (double)reader->interval) : 1;
    profile_add(pair.objects, stack, NO_LABELS, llround(MIN(objects / chance, 0x1p62)));
    profile_add(pair.space, stack, NO_LABELS, llround(MIN(bytes / chance, 0x1p62)));
}

/* "90: 97291 [92: 99453]" */
static bool read_counts(Reader *reader, Span text)
{
    int64_t counts[4];
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++)
        if (!span_to_integer(span_trim(span_take_until(&text, ":[:]"[i])), &counts[i]))
            return false;
    StackId stack = file_builder_stack_from_leaf(reader->builder, reader->frames, false);
    add_pair(reader, reader->in_use, stack, counts);
    add_pair(reader, reader->allocated, stack, counts + 2);
    return true;
}

/* Of the lines below a stack, "t*:" is the sum of those for each thread. */
static bool read_stacks(Reader *reader, Span text, GError **error)
{
    bool has_stack = false;
    for (Lines lines = {text}; lines_next(&lines);) {
        Span line = span_trim(lines.line);
        bool read = true;
        if (span_take_prefix(&line, "@")) {
            read = has_stack = read_stack(reader, line);
        } else if (has_stack && span_take_prefix(&line, "t*:")) {
            read = read_counts(reader, line);
            has_stack = false;
        }
        if (!read)
            profile_file_skip(reader->file, lines.number);
        if (!file_builder_check(reader->builder, error))
            return false;
    }
    return true;
}

static Pair add_types(ProfileFile *file, const char *objects, const char *space)
{
    Pair pair = {profile_file_add(file, objects, "count")};
    pair.space = profile_file_add(file, space, "bytes");
    return pair;
}

ProfileFile *jemalloc_decode(GBytes *bytes, GError **error)
{
    ProfileFile *file = profile_file_new();
    g_auto(Reader) reader = {file, file_builder_new(file),
                             .mappings = g_array_new(FALSE, FALSE, sizeof(Mapping)),
                             .frames = g_array_new(FALSE, FALSE, sizeof(FrameId))};
    read_interval(bytes, &reader.interval);
    reader.in_use = add_types(file, "inuse_objects", "inuse_space");
    reader.allocated = add_types(file, "alloc_objects", "alloc_space");
    file->default_index = 1;

    Span text = span_of_bytes(bytes);
    const char *mappings = span_find(text, MAPPINGS_HEADER);
    if (mappings)
        read_mappings(&reader, (Span){mappings, text.end});
    if (!read_stacks(&reader, (Span){text.start, mappings ?: text.end}, error))
        return NULL;
    if (!reader.allocated.space->samples->len)
        g_ptr_array_set_size(file->profiles, 2);

    if (!mappings)
        profile_file_warn(file, "the dump lacks its list of libraries, and may be cut off");
    profile_file_warn_of_lines(file, "a stack or its counts");
    profile_file_warn(file, "a jemalloc dump has no function names: for those, read the output of "
                            "`jeprof --collapsed PROGRAM FILE` with the type inuse_space");
    file_builder_finish(reader.builder);
    return g_steal_pointer(&reader.file);
}
