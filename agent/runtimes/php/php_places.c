#include "agent/runtimes/php/php_places.h"

#include "agent/runtimes/common/runtime.h"

/* `texts` has its name and then its file, as C strings. */
typedef struct {
    uint32_t first_line, line;
    char texts[];
} Place;

/* An anonymous class's name ends at a zero, after which PHP keeps where it was declared. */
static char *text_of(const struct php_place_record *record, enum php_text which)
{
    const char *bytes = (const char *)record->texts[which];
    size_t size = strnlen(bytes, record->sizes[which] % PHP_TEXT_BYTES);
    return g_utf8_make_valid(bytes, (gssize)size);
}

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static void append_name(GString *out, const struct php_place_record *record, const char *file)
{
    g_autofree char *name = text_of(record, PHP_NAME), *class = text_of(record, PHP_CLASS);
    if (record->type == PHP_EVALUATED)
        g_string_append(out, "{eval}");
    else if (record->is_entry)
        g_string_append(out, "{main}");
    else if (!*name)
        g_string_append_printf(out, "{include:%s}", base_name(file));
    /* All had one name until 8.4, which has a whole path for one outside a named function or
     * class. A name that was cut is no use either. */
    else if (g_str_has_suffix(name, "{closure}") ||
             (g_str_has_prefix(name, "{closure:") &&
              (strchr(name, '/') || !g_str_has_suffix(name, "}"))))
        g_string_append_printf(out, "{closure:%s:%u}", base_name(file), record->first_line);
    else if (*class && *name != '{')
        g_string_append_printf(out, "%s::%s", class, name);
    else
        g_string_append(out, name);
}

static uint32_t plausible_line(uint32_t line)
{
    return line <= INT32_MAX ? line : 0;
}

void php_places_add(FrameCache *places, const struct php_place_record *record)
{
    FrameKey key = {.word = FRAME_WORD(WORD_PHP, record->id)};
    if (frame_cache_find(places, key))
        return;
    Place place = {plausible_line(record->first_line), plausible_line(record->line)};
    g_autoptr(GString) value = g_string_new_len((const char *)&place, sizeof place);
    g_autofree char *file = text_of(record, PHP_FILE);
    append_name(value, record, file);
    g_string_append_c(value, '\0');
    g_string_append(value, file);
    frame_cache_add(places, key, value->str, value->len + 1);
}

static const char *stand_in(uint64_t word)
{
    switch (WORD_KIND(word)) {
    case WORD_PHP_COLLECTOR:
        return "[garbage collector]";
    case WORD_PHP_COMPILER:
        return "[compiler]";
    case WORD_PHP_REGEX:
        return "[regular expression]";
    default:
        return "[unknown PHP function]";
    }
}

StackId php_places_push(FrameCache *places, uint64_t word, StackTable *table, StackId caller)
{
    const Place *place = frame_cache_find(places, (FrameKey){.word = word});
    RuntimeFrame frame = {stand_in(word), "", .kind = FRAME_PHP};
    if (place)
        frame = (RuntimeFrame){place->texts, place->texts + strlen(place->texts) + 1,
                               place->first_line, place->line, FRAME_PHP};
    return runtime_push_frame(table, caller, &frame);
}
