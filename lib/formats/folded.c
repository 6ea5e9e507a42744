#include "lib/formats/folded.h"

#include <math.h>

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/formats/file_builder.h"
#include "lib/profile/call_tree.h"
#include "lib/profile/id_cache.h"
#include "lib/profile/units.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define MILLION 1000000

typedef struct {
    const char *start, *end;
} Span;

typedef struct {
    int64_t whole;
    int32_t millionths;
} Count;

typedef struct {
    ProfileFile *file;
    FileBuilder *builder;
    Profile *profile;
    IdCache frame_for_text;
    GArray *frames;     /* of the line being read */
    GArray *millionths; /* of int32_t, one for each sample */
    size_t skipped, first_skipped_line;
} Reader;

static void reader_clear(Reader *reader)
{
    file_builder_free(reader->builder);
    g_clear_pointer(&reader->file, profile_file_free);
    id_cache_clear(&reader->frame_for_text);
    g_array_unref(reader->frames);
    g_array_unref(reader->millionths);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reader, reader_clear)

static bool starts_with(Span text, const char *prefix)
{
    size_t length = strlen(prefix);
    return (size_t)(text.end - text.start) >= length && memcmp(text.start, prefix, length) == 0;
}

static Span trim(Span text)
{
    while (text.start < text.end && g_ascii_isspace(*text.start))
        text.start++;
    while (text.start < text.end && g_ascii_isspace(text.end[-1]))
        text.end--;
    return text;
}

/* Reads "12", "12.5" or "1.2e6". */
static bool parse_count(Span text, Count *count)
{
    char number[64], *end;
    size_t length = text.end - text.start;
    if (!length || length >= sizeof number)
        return false;
    memcpy(number, text.start, length);
    number[length] = '\0';

    *count = (Count){0};
    if (strspn(number, G_CSET_DIGITS) == length)
        return g_ascii_string_to_signed(number, 10, 0, INT64_MAX, &count->whole, NULL);
    double value = g_ascii_strtod(number, &end);
    if (strspn(number, G_CSET_DIGITS ".eE+-") != length || *end || value < 0 || value > 9e18)
        return false;
    *count = (Count){(int64_t)value, (int32_t)round((value - floor(value)) * MILLION)};
    return true;
}

/* Removes a suffix such as "_[k]", which flamegraph.pl and async-profiler use for a frame's kind.
 */
static FrameKind take_kind(Span *name)
{
    if (name->end - name->start <= 4 || memcmp(name->end - 4, "_[", 2) != 0 || name->end[-1] != ']')
        return FRAME_NATIVE;
    char letter = name->end[-2];
    FrameKind kind = letter == 'k'                    ? FRAME_KERNEL
                     : letter == 'i'                  ? FRAME_INLINED
                     : letter == 'j'                  ? FRAME_JIT
                     : letter == '0' || letter == '1' ? FRAME_JVM
                                                      : FRAME_NATIVE;
    name->end -= kind == FRAME_NATIVE ? 0 : 4;
    return kind;
}

static FrameId frame_for(Reader *reader, Span name)
{
    StackTable *table = reader->file->table;
    StringId text = stack_table_add_bytes(table, name.start, name.end - name.start);
    FrameId *frame = id_cache_at(&reader->frame_for_text, text, text + 1);
    if (!*frame) {
        FrameKind kind = take_kind(&name);
        Function function = {stack_table_add_bytes(table, name.start, name.end - name.start)};
        *frame = stack_table_add_frame(
            table, (Frame){stack_table_add_function(table, function), .kind = kind});
    }
    return *frame;
}

static StackId stack_for(Reader *reader, Span text)
{
    g_array_set_size(reader->frames, 0);
    while (text.start < text.end) {
        const char *semicolon = memchr(text.start, ';', text.end - text.start);
        Span name = trim((Span){text.start, semicolon ? semicolon : text.end});
        if (name.start < name.end) {
            FrameId frame = frame_for(reader, name);
            g_array_append_val(reader->frames, frame);
        }
        text.start = semicolon ? semicolon + 1 : text.end;
    }
    return file_builder_stack(reader->builder, (FrameId *)reader->frames->data, reader->frames->len,
                              false);
}

static void read_line(Reader *reader, Span line, size_t number)
{
    /* On any line, as files get joined with cat. */
    if (starts_with(line, BYTE_ORDER_MARK))
        line.start += strlen(BYTE_ORDER_MARK);
    bool indented = line.start < line.end && *line.start == ' ';
    line = trim(line);
    if (line.start == line.end || starts_with(line, "#") || starts_with(line, "//"))
        return;

    const char *last_word = line.end;
    while (last_word > line.start && !g_ascii_isspace(last_word[-1]))
        last_word--;
    /* " 12" is samples with no stack. */
    Count count;
    if ((last_word > line.start || indented) && parse_count((Span){last_word, line.end}, &count)) {
        profile_add(reader->profile, stack_for(reader, (Span){line.start, last_word}), NO_LABELS,
                    count.whole);
        g_array_append_val(reader->millionths, count.millionths);
    } else if (!reader->skipped++) {
        reader->first_skipped_line = number;
    }
}

/* Moves to the coarsest unit that holds every fraction, if there are any. */
static bool apply_fractions(Reader *reader, GError **error)
{
    const int32_t *millionths = (const int32_t *)reader->millionths->data;
    int32_t step = MILLION;
    for (unsigned i = 0; i < reader->millionths->len; i++)
        while (millionths[i] % step)
            step /= 1000;

    Sample *samples = profile_samples(reader->profile);
    for (unsigned i = 0; i < reader->millionths->len; i++)
        if (__builtin_mul_overflow(samples[i].value, MILLION / step, &samples[i].value) ||
            __builtin_add_overflow(samples[i].value, millionths[i] / step, &samples[i].value))
            return fail_with(error, KILN_ERROR_LIMIT,
                             "its counts are too large to keep their fractions: round them");
    if (step != MILLION)
        profile_set_type(reader->profile,
                         (ProfileType){"samples", step == 1 ? "microcount" : "millicount"});
    return true;
}

static bool read_lines(Reader *reader, Span text, GError **error)
{
    for (size_t number = 1; text.start < text.end; number++) {
        const char *end = text.start;
        while (end < text.end && *end != '\n' && *end != '\r')
            end++;
        if (!g_utf8_validate_len(text.start, end - text.start, NULL))
            return fail_with(error, KILN_ERROR_INVALID,
                             "line %zu is not UTF-8 text: save the file as UTF-8", number);
        read_line(reader, (Span){text.start, end}, number);
        if (!file_builder_check(reader->builder, error))
            return false;
        text.start = end + (starts_with((Span){end, text.end}, "\r\n") ? 2 : end < text.end);
    }
    return reader->profile->samples->len ||
           fail_with(error, KILN_ERROR_INVALID,
                     "this is not a profile: expected pprof, JFR or folded stacks (lines like "
                     "\"main;parse 12\")");
}

ProfileFile *folded_decode(GBytes *bytes, GError **error)
{
    size_t size;
    const char *data = g_bytes_get_data(bytes, &size);
    Span text = {data, size ? data + size : data};
    if (starts_with(text, "\xff\xfe") || starts_with(text, "\xfe\xff")) {
        fail_with(error, KILN_ERROR_INVALID,
                  "the text is UTF-16, not UTF-8: convert it with iconv -f UTF-16 -t UTF-8");
        return NULL;
    }

    ProfileFile *file = profile_file_new();
    g_auto(Reader) reader = {file, file_builder_new(file),
                             profile_file_add(file, "samples", "count"),
                             .frames = g_array_new(FALSE, FALSE, sizeof(FrameId)),
                             .millionths = g_array_new(FALSE, FALSE, sizeof(int32_t))};
    if (!read_lines(&reader, text, error) || !apply_fractions(&reader, error))
        return NULL;
    if (reader.skipped)
        profile_file_warn(
            file, "skipped %zu %s that did not end in a count, starting with line %zu",
            reader.skipped, reader.skipped == 1 ? "line" : "lines", reader.first_skipped_line);
    file_builder_finish(reader.builder);
    return g_steal_pointer(&reader.file);
}

GBytes *folded_encode(const Profile *profile, Granularity by)
{
    g_autoptr(CallTree) tree = call_tree_new(profile, &(TreeOptions){.by = by});
    g_auto(GStrv) names = g_new0(char *, tree->site_count + 1);
    for (uint32_t site = 0; site < tree->site_count; site++) {
        g_autofree char *text = site_to_string(&tree->sites[site]);
        names[site] = g_strdelimit(text_printable(text), ";", ':');
    }

    GString *out = g_string_new(NULL);
    g_autoptr(GString) path = g_string_new(NULL);
    g_autofree size_t *path_lengths = g_new0(size_t, tree->count);
    for (uint32_t id = 0; id < tree->count; id++) {
        CallNode node = tree->nodes[id];
        g_string_truncate(path, path_lengths[node.parent]);
        if (id)
            g_string_append(g_string_append(path, node.parent ? ";" : ""), names[node.site]);
        path_lengths[id] = path->len;
        if (!tree->values[id].self)
            continue;
        /* A leading ";" keeps a root such as "#<lambda>" from reading as a comment. */
        if (g_str_has_prefix(path->str, "#") || g_str_has_prefix(path->str, "//"))
            g_string_append_c(out, ';');
        g_string_append_c(g_string_append_len(out, path->str, path->len), ' ');
        value_append_exact(out, tree->values[id].self, profile->type.unit);
        g_string_append_c(out, '\n');
    }
    return g_string_free_to_bytes(out);
}
