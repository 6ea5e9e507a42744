#include "agent/runtimes/ruby/ruby_functions.h"

#include <string.h>

#include "bpf/ruby.h"

#define UNKNOWN_NAME "[unknown Ruby method]"

/* `text` has its name and its file as C strings. */
typedef struct {
    uint32_t first_line;
    char text[];
} RubyFunction;

/* The labels that are constants of the interpreter all differ in length. */
static const char *constant_label(size_t size)
{
    static const char *const LABELS[] = {"<main>", "<compiled>", "singleton class",
                                         "<top (required)>"};
    for (size_t i = 0; i < G_N_ELEMENTS(LABELS); i++)
        if (strlen(LABELS[i]) == size)
            return LABELS[i];
    return "";
}

/* The method's own name in a label such as "block (2 levels) in total". */
static const char *method_in(const char *label)
{
    const char *in = g_str_has_prefix(label, "block ") ? strstr(label, " in ") : NULL;
    return in ? in + strlen(" in ") : label;
}

static const char *next_text(const char *text, const char *end)
{
    return MIN(text + strlen(text) + 1, end);
}

static void append_valid(GString *out, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    g_string_append_len(out, valid, (gssize)strlen(valid) + 1);
}

void ruby_functions_add(FrameCache *functions, const void *bytes, size_t size)
{
    const struct ruby_function_record *record = bytes;
    FrameKey key = {.word = record->id};
    if (frame_cache_find(functions, key))
        return;
    size_t text_size = MIN(size - offsetof(struct ruby_function_record, text), RUBY_TEXT_BYTES);
    char owner[RUBY_TEXT_BYTES + 1], *end = owner + text_size;
    memcpy(owner, record->text, text_size);
    *end = '\0';
    const char *label = next_text(owner, end), *file = next_text(label, end);
    if (record->constant_size)
        label = constant_label(record->constant_size);

    const char *method = method_in(label), *joint = record->is_singleton ? "." : "#";
    g_autofree char *name = g_strdup_printf("%.*s%s%s%s", (int)(method - label), label, owner,
                                            *owner ? joint : "", method);
    RubyFunction function = {record->first_line};
    g_autoptr(GString) value = g_string_new_len((const char *)&function, sizeof function);
    append_valid(value, *method ? name : UNKNOWN_NAME);
    append_valid(value, file);
    frame_cache_add(functions, key, value->str, value->len);
}

StackId ruby_functions_push(FrameCache *functions, uint64_t word, StackTable *table, StackId stack)
{
    uint64_t id = WORD_VALUE(word) >> RUBY_LINE_BITS;
    RuntimeFrame frame = {id == RUBY_COLLECTOR ? "[garbage collector]" : UNKNOWN_NAME, "",
                          .kind = FRAME_RUBY};
    const RubyFunction *function =
        id > RUBY_COLLECTOR ? frame_cache_find(functions, (FrameKey){.word = id}) : NULL;
    if (function) {
        frame.name = function->text;
        frame.file = function->text + strlen(function->text) + 1;
        frame.start_line = function->first_line;
        frame.line = word & RUBY_LINE_MASK;
    }
    return runtime_push_frame(table, stack, &frame);
}
