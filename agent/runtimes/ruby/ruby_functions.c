#include "agent/runtimes/ruby/ruby_functions.h"

#include <string.h>

#include "agent/runtimes/common/frame_cache.h"
#include "bpf/ruby.h"

#define UNKNOWN_NAME "[unknown Ruby method]"

/* Samples wait some seconds for their names, so the cache is trimmed no more often than this,
 * however fast one target makes functions. Once it is due, only modest targets can add to it. */
#define TRIM_INTERVAL (15 * G_TIME_SPAN_SECOND)
#define GENERATION_BYTES ((size_t)6 << 20)
#define MOST_BYTES (GENERATION_BYTES * 3 / 2)
#define MODEST_BYTES (GENERATION_BYTES / 8)
#define ENTRY_BYTES 64 /* beside its text, and less than the cache counts */

struct RubyFunctions {
    FrameCache *cache;
    GHashTable *added; /* bytes by target, since the last trim */
    size_t all_added;
    int64_t next_trim;
};

/* `text` has its name and its file as C strings. */
typedef struct {
    uint32_t first_line;
    char text[];
} RubyFunction;

RubyFunctions *ruby_functions_new(void)
{
    RubyFunctions *functions = g_new(RubyFunctions, 1);
    *functions =
        (RubyFunctions){frame_cache_new(2 * GENERATION_BYTES), g_hash_table_new(NULL, NULL)};
    return functions;
}

void ruby_functions_free(RubyFunctions *functions)
{
    frame_cache_free(functions->cache);
    g_hash_table_unref(functions->added);
    g_free(functions);
}

bool ruby_functions_trim(RubyFunctions *functions, int64_t now)
{
    if (now < functions->next_trim || !frame_cache_trim(functions->cache))
        return false;
    g_hash_table_remove_all(functions->added);
    functions->all_added = 0;
    functions->next_trim = now + TRIM_INTERVAL;
    return true;
}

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

void ruby_functions_add(RubyFunctions *functions, const void *bytes, size_t size)
{
    const struct ruby_function_record *record = bytes;
    FrameKey key = {.word = record->id};
    void *target = GUINT_TO_POINTER(record->header.target);
    size_t added = GPOINTER_TO_SIZE(g_hash_table_lookup(functions->added, target));
    if (frame_cache_find(functions->cache, key) ||
        functions->all_added >= (added < MODEST_BYTES ? MOST_BYTES : GENERATION_BYTES))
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
    frame_cache_add(functions->cache, key, value->str, value->len);
    functions->all_added += value->len + ENTRY_BYTES;
    g_hash_table_insert(functions->added, target,
                        GSIZE_TO_POINTER(added + value->len + ENTRY_BYTES));
}

StackId ruby_functions_push(RubyFunctions *functions, uint64_t word, StackTable *table,
                            StackId stack)
{
    uint64_t id = WORD_VALUE(word) >> RUBY_LINE_BITS;
    RuntimeFrame frame = {id == RUBY_COLLECTOR ? "[garbage collector]" : UNKNOWN_NAME, "",
                          .kind = FRAME_RUBY};
    const RubyFunction *function =
        id > RUBY_COLLECTOR ? frame_cache_find(functions->cache, (FrameKey){.word = id}) : NULL;
    if (function) {
        frame.name = function->text;
        frame.file = function->text + strlen(function->text) + 1;
        frame.start_line = function->first_line;
        frame.line = word & RUBY_LINE_MASK;
    }
    return runtime_push_frame(table, stack, &frame);
}
