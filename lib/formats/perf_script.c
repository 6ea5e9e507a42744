#include "lib/formats/perf_script.h"

#include <math.h>

#include "lib/base/error.h"
#include "lib/formats/printed_frame.h"

/* perf and the program may print some lines before the first sample. */
#define MAX_LEADING_LINES 40
#define MAX_HEADER_BYTES 512

/* "COMM PID[/TID] [CPU] TIME: PERIOD EVENT: REST", where `perf script -F` leaves out any. */
typedef struct {
    Span thread, event, rest;
    double time;    /* in seconds; NAN if absent */
    int64_t period; /* -1 if absent */
} Header;

typedef struct {
    char *text; /* as printed, with its modifiers */
    Profile *samples, *periods;
} Event;

typedef struct {
    ProfileFile *file;
    FileBuilder *builder;
    Event events[MAX_FILE_TYPES / 2];
    unsigned event_count;
    double first_time, last_time;
    bool lost_samples;

    /* The sample being read, if `open`. */
    bool open;
    Header header;
    GArray *frames;    /* of FrameId, leaf first */
    PrintedFrame last; /* its source may follow on the next line */
    bool has_chain;
} Reader;

static void reader_clear(Reader *reader)
{
    file_builder_free(reader->builder);
    g_clear_pointer(&reader->file, profile_file_free);
    g_array_unref(reader->frames);
    for (unsigned i = 0; i < reader->event_count; i++)
        g_free(reader->events[i].text);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reader, reader_clear)

static bool is_process(Span word)
{
    return span_only(word, G_CSET_DIGITS "/-") && g_ascii_isdigit(word.end[-1]);
}

static bool is_cpu(Span word)
{
    return span_starts(word, "[") && span_ends(word, "]") &&
           span_only((Span){word.start + 1, word.end - 1}, G_CSET_DIGITS "-");
}

static bool parse_time(Span word, double *time)
{
    Span fraction = word, whole = span_take_until(&fraction, '.');
    return span_only(whole, G_CSET_DIGITS) && span_ends(fraction, ":") &&
           span_length(fraction) > 6 && span_to_real((Span){word.start, word.end - 1}, time);
}

static bool take_last_if(Span *text, bool (*test)(Span word))
{
    Span rest = *text;
    if (!test(span_take_last_word(&rest)))
        return false;
    *text = rest;
    return true;
}

static void parse_after_time(Span text, Header *header)
{
    Span rest = text, word = span_take_word(&rest), ahead = rest;
    int64_t period;
    uint64_t address;
    if (span_to_integer(word, &period)) {
        /* With no event, a number is the period only if it cannot be the frame's address. */
        Span next = span_take_word(&ahead);
        if (span_length(next) && !span_ends(next, ":") && !span_to_address(next, &address))
            return;
        header->period = period;
        header->rest = rest;
        word = next;
        rest = ahead;
    }
    if (span_ends(word, ":") && !span_starts(word, "PERF_RECORD_")) {
        header->event = (Span){word.start, word.end - 1};
        header->rest = rest;
    }
}

static bool parse_header(Span line, Header *header)
{
    for (Span rest = span_head(line, MAX_HEADER_BYTES); span_length(rest);) {
        Span word = span_take_word(&rest);
        if (!span_ends(word, ":"))
            continue;
        Span before = {line.start, word.start}, after = span_trim((Span){word.end, line.end});
        *header = (Header){.event = span_of_string(""), .rest = after, .period = -1};
        bool timed = parse_time(word, &header->time);
        if (timed) {
            parse_after_time(after, header);
        } else {
            header->time = NAN;
            header->event = (Span){word.start, word.end - 1};
            Span earlier = before, number = span_take_last_word(&earlier), probe = earlier;
            if ((take_last_if(&probe, is_cpu) || take_last_if(&probe, is_process)) &&
                span_to_integer(number, &header->period))
                before = earlier;
        }
        bool has_cpu = take_last_if(&before, is_cpu);
        bool has_process = take_last_if(&before, is_process);
        header->thread = span_trim(before);
        if (timed || has_cpu || has_process)
            return true;
    }
    return false;
}

/* Stricter than printed_frame_parse: "add more" is no frame. */
static bool is_surely_frame(Span text)
{
    PrintedFrame frame;
    Span rest = text, address = span_take_word(&rest);
    return printed_frame_parse(text, &frame) &&
           (span_starts(text, "\t ") || span_find(rest, "+0x") || span_length(address) >= 12 ||
            (span_ends(rest, ")") && (span_find(rest, "(/") || span_find(rest, "(["))));
}

static bool is_frame_line(Span line)
{
    /* Without call graphs, a sample's line is indented too, and "dd" is a hexadecimal number. */
    Header header;
    PrintedFrame frame;
    if (span_starts(line, "\t"))
        return printed_frame_parse(line, &frame);
    return is_surely_frame(line) && !parse_header(line, &header);
}

bool perf_script_recognize(GBytes *bytes)
{
    Header header;
    bool after_header = false;
    size_t others = 0;
    for (Lines lines = {span_of_bytes(bytes)}; others < MAX_LEADING_LINES && lines_next(&lines);) {
        if (after_header && is_surely_frame(lines.line) && is_frame_line(lines.line))
            return true;
        /* A folded stack starts with ";" where it could pass for other text. */
        after_header = !span_starts(lines.line, "#") && !span_starts(lines.line, ";") &&
                       parse_header(lines.line, &header);
        if (after_header && is_surely_frame(header.rest))
            return true;
        others += !after_header && span_length(lines.line) && !span_starts(lines.line, "#");
    }
    return false;
}

/* "cycles:ppp" gives "cycles", and "cpu/cycles/u" "cpu/cycles/"; "sched:sched_switch" stays. */
static char *event_name(const char *text)
{
    const char *mark = strrchr(text, ':') ?: strrchr(text, '/');
    if (mark && mark > text && span_only(span_of_string(mark + 1), "ukhIGHpPSDWebR"))
        return g_strndup(text, mark - text + (*mark == '/'));
    return g_strdup(*text ? text : "periods");
}

static void add_event(Reader *reader, Event *event, bool has_periods)
{
    ProfileFile *file = reader->file;
    g_autofree char *name = event_name(event->text);
    bool is_clock = g_str_has_prefix(name, "cpu-clock") || g_str_has_prefix(name, "task-clock");
    bool is_wait = g_str_equal(name, "offcpu-time");
    const char *type = is_clock ? "cpu" : is_wait ? "offcpu" : name;
    if (profile_file_pick(file, type, NULL))
        type = event->text;

    g_autofree char *counted = g_strconcat(name, "_samples", NULL);
    event->samples = profile_file_add(file, reader->event_count ? counted : "samples", "count");
    if (has_periods)
        event->periods =
            profile_file_add(file, type, is_clock || is_wait ? "nanoseconds" : "count");

    if (!reader->event_count || (has_periods && g_str_equal(event->periods->type.name, "cpu")))
        file->default_index = file->profiles->len - 1;
    reader->event_count++;
}

static Event *find_event(Reader *reader, GError **error)
{
    Event *event = reader->events;
    for (; event < reader->events + reader->event_count; event++)
        if (span_is(reader->header.event, event->text))
            return event;
    if (reader->event_count == G_N_ELEMENTS(reader->events)) {
        fail_with(error, KILN_ERROR_LIMIT, "it is past the limit of %u events",
                  reader->event_count);
        return NULL;
    }
    event->text = g_strndup(reader->header.event.start, span_length(reader->header.event));
    add_event(reader, event, reader->header.period >= 0);
    return event;
}

static bool finish_sample(Reader *reader, GError **error)
{
    if (!reader->open)
        return true;
    reader->open = false;
    Event *event = find_event(reader, error);
    if (!event)
        return false;

    StackId stack = file_builder_stack_from_leaf(reader->builder, reader->frames, false);
    g_autofree char *thread = span_to_string(reader->header.thread);
    file_builder_label(reader->builder, stack_table_add_string(reader->file->table, "thread"),
                       thread);
    LabelSetId labels = file_builder_take_labels(reader->builder);
    profile_add(event->samples, stack, labels, 1);
    if (event->periods && reader->header.period >= 0)
        profile_add(event->periods, stack, labels, reader->header.period);
    else if (event->periods || reader->header.period >= 0)
        profile_warn(event->periods ?: event->samples,
                     "only some samples have a period, and only those can be weighed");
    reader->first_time = fmin(reader->first_time, reader->header.time);
    reader->last_time = fmax(reader->last_time, reader->header.time);
    return file_builder_check(reader->builder, error);
}

static void add_frame(Reader *reader)
{
    FrameId frame = printed_frame_add(&reader->last, reader->builder, reader->file->table);
    g_array_append_val(reader->frames, frame);
}

/* "  main.c:8", from `perf script -F +srcline`, or "  libc.so.6[2724a]" where it is not known. */
static bool read_source(Reader *reader, Span line)
{
    if (!reader->open || !reader->frames->len || !span_starts(line, "  "))
        return false;
    line = span_trim(line);
    if (span_ends(line, "(inlined)")) {
        span_take_last_word(&line);
        reader->last.kind = FRAME_INLINED;
    }
    const char *colon = span_find_last(line, ':');
    int64_t number;
    if (!colon || !span_to_integer((Span){colon + 1, line.end}, &number))
        return span_ends(line, "]");
    if (number > 0 && number <= UINT32_MAX) {
        reader->last.file = (Span){line.start, colon};
        reader->last.line = number;
    }
    g_array_set_size(reader->frames, reader->frames->len - 1);
    add_frame(reader);
    return true;
}

/* `perf script -F +addr` puts it before the frame's own. */
static Span without_data_address(Span text)
{
    uint64_t address;
    Span rest = text, first = span_take_word(&rest), ahead = rest, second = span_take_word(&ahead);
    bool has_both = span_to_address(first, &address) && span_to_address(second, &address) &&
                    span_length(second) >= 6 && span_length(ahead) && !span_starts(ahead, "(");
    return has_both ? rest : text;
}

static void start_sample(Reader *reader, Header header)
{
    if (span_starts(header.rest, "PERF_RECORD_") || span_starts(header.event, "PERF_RECORD_")) {
        reader->lost_samples |= span_starts(header.rest, "PERF_RECORD_LOST");
        return;
    }
    reader->open = true;
    reader->header = header;
    reader->has_chain = false;
    g_array_set_size(reader->frames, 0);
    Span frame = without_data_address(header.rest);
    if (is_surely_frame(frame) && printed_frame_parse(frame, &reader->last))
        add_frame(reader);
}

static bool read_line(Reader *reader, const Lines *lines, GError **error)
{
    Span line = lines->line;
    Header header;
    if (!span_length(span_trim(line)) || span_starts(line, "#") ||
        span_starts(line, "PERF_RECORD_"))
        return finish_sample(reader, error);
    if (reader->open && is_frame_line(line)) {
        if (!reader->has_chain) /* it starts with the frame that the header may have had */
            g_array_set_size(reader->frames, 0);
        reader->has_chain = printed_frame_parse(line, &reader->last);
        add_frame(reader);
    } else if (!span_starts(line, "\t") && parse_header(line, &header)) {
        if (!finish_sample(reader, error))
            return false;
        start_sample(reader, header);
    } else if (!read_source(reader, line)) {
        profile_file_skip(reader->file, lines->number);
    }
    return true;
}

static void describe(Reader *reader)
{
    ProfileFile *file = reader->file;
    double duration = (reader->last_time - reader->first_time) * NS_PER_SECOND;
    for (unsigned i = 0; duration > 0 && duration < 0x1p62 && i < file->profiles->len; i++)
        ((Profile *)file->profiles->pdata[i])->pod_time = llround(duration);
    file->is_untyped = file->profiles->len == 1;
    if (reader->lost_samples)
        profile_file_warn(file, "perf lost samples while it recorded");
    profile_file_warn_of_lines(file, "a sample or a frame");
}

ProfileFile *perf_script_decode(GBytes *bytes, GError **error)
{
    ProfileFile *file = profile_file_new();
    g_auto(Reader) reader = {file, file_builder_new(file), .first_time = NAN, .last_time = NAN,
                             .frames = g_array_new(FALSE, FALSE, sizeof(FrameId))};
    for (Lines lines = {span_of_bytes(bytes)}; lines_next(&lines);)
        if (!read_line(&reader, &lines, error))
            return NULL;
    if (!finish_sample(&reader, error))
        return NULL;
    if (!reader.event_count) {
        fail_with(error, KILN_ERROR_INVALID, "the output of perf script has no samples");
        return NULL;
    }
    describe(&reader);
    file_builder_finish(reader.builder);
    return g_steal_pointer(&reader.file);
}
