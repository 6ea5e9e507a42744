#include "lib/formats/folded.h"

#include "lib/base/error.h"
#include "lib/base/reserve.h"
#include "lib/formats/file_builder.h"
#include "lib/formats/folded_survey.h"
#include "lib/profile/id_cache.h"

typedef struct {
    ProfileFile *file;
    FileBuilder *builder;
    Counts columns[3]; /* a comparison has before, after and the change */
    IdCache frame_for_text;
    GArray *frames; /* of the line being read */
    size_t first_damaged;
} Reader;

static void reader_clear(Reader *reader)
{
    file_builder_free(reader->builder);
    g_clear_pointer(&reader->file, profile_file_free);
    id_cache_clear(&reader->frame_for_text);
    g_array_unref(reader->frames);
    for (size_t i = 0; i < G_N_ELEMENTS(reader->columns); i++)
        counts_clear(&reader->columns[i]);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reader, reader_clear)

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
    while (span_length(text) && memory_check(reader->frames->len + 1, NULL)) {
        Span name = span_trim(span_take_until(&text, ';'));
        if (span_length(name)) {
            FrameId frame = frame_for(reader, name);
            g_array_append_val(reader->frames, frame);
        }
    }
    return file_builder_stack(reader->builder, (FrameId *)reader->frames->data, reader->frames->len,
                              false);
}

static void add_line(Reader *reader, FoldedLine line)
{
    StackId stack = stack_for(reader, line.stack);
    Count before = line.counts[0], after = line.counts[1];
    counts_add(&reader->columns[0], stack, NO_LABELS, before);
    if (!reader->columns[1].profile)
        return;
    counts_add(&reader->columns[1], stack, NO_LABELS, after);
    counts_add(&reader->columns[2], stack, NO_LABELS, after);
    counts_add(&reader->columns[2], stack, NO_LABELS, (Count){-before.whole, -before.millionths});
}

static bool read_lines(Reader *reader, Span text, unsigned columns, FoldedForm form, GError **error)
{
    for (Lines lines = {text}; lines_next(&lines);) {
        FoldedLine line = folded_line_parse(lines.line, columns);
        if (line.kind == LINE_IGNORED)
            continue;
        bool negative = line.counts[0].whole < 0 || line.counts[0].millionths < 0;
        if (line.kind == LINE_OTHER || (negative && form != FOLDED_ANY)) {
            profile_file_skip(reader->file, lines.number);
            continue;
        }
        if (!reader->first_damaged &&
            !g_utf8_validate_len(line.stack.start, span_length(line.stack), NULL))
            reader->first_damaged = lines.number;
        add_line(reader, line);
        if (!file_builder_check(reader->builder, error))
            return false;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(reader->columns); i++)
        if (!counts_finish(&reader->columns[i], error))
            return false;
    return true;
}

static bool check_survey(FoldedSurvey survey, FoldedForm form, GError **error)
{
    if (survey.columns == 2 && form != FOLDED_ANY)
        return fail_with(error, KILN_ERROR_INVALID,
                         "this is a comparison, with two counts on each line: keep one of them");
    if (survey.foreign)
        return fail_with(error, KILN_ERROR_INVALID, "this is %s", survey.foreign);
    if (survey.is_folded)
        return true;
    if (survey.stacks && survey.others > survey.stacks)
        return fail_with(error, KILN_ERROR_INVALID,
                         "this is not a profile: most lines are not folded stacks, starting with "
                         "line %zu; if the rest are, keep only those",
                         survey.first_other);
    return fail_with(error, KILN_ERROR_INVALID,
                     "this is not a profile: expected pprof, JFR or folded stacks (lines like "
                     "\"main;parse 12\")");
}

static void add_profiles(Reader *reader, unsigned columns)
{
    static const char *const COMPARED[] = {"before", "after", "change"};
    ProfileFile *file = reader->file;
    if (columns < 2) {
        reader->columns[0].profile = profile_file_add(file, "samples", "count");
        file->is_untyped = true;
        return;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(COMPARED); i++)
        reader->columns[i].profile = profile_file_add(file, COMPARED[i], "count");
    file->default_index = 1;
    profile_warn(reader->columns[1].profile,
                 "each line has two counts, and this is the second; the types before and change "
                 "have the first and the difference");
}

ProfileFile *folded_decode(GBytes *bytes, FoldedForm form, GError **error)
{
    Span text = span_of_bytes(bytes);
    FoldedSurvey survey = folded_survey(text, form != FOLDED_LINES);
    if (!check_survey(survey, form, error))
        return NULL;

    ProfileFile *file = profile_file_new();
    g_auto(Reader) reader = {file, file_builder_new(file),
                             .frames = g_array_new(FALSE, FALSE, sizeof(FrameId))};
    add_profiles(&reader, survey.columns);
    if (!read_lines(&reader, text, survey.columns, form, error))
        return NULL;
    profile_file_warn_of_lines(file, "a stack and a count");
    if (reader.first_damaged)
        profile_file_warn(file,
                          "line %zu is not UTF-8 text, so names show \uFFFD for some bytes: save "
                          "the file as UTF-8",
                          reader.first_damaged);
    file_builder_finish(reader.builder);
    return g_steal_pointer(&reader.file);
}
