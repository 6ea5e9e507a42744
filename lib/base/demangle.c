#include "lib/base/demangle.h"

#include <glib.h>
#include <setjmp.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* The demangler's stack grows with the symbol; its own limit refuses common template names. */
#define MAX_MANGLED_LENGTH 8192

#ifdef __APPLE__
/* Homebrew has no libiberty, and the system's demangler would give a function another name. */
static char *demangle(const char *name)
{
    return NULL;
}
#else
#include <libiberty/demangle.h>

/* A symbol can refer to its own parts, so that each few bytes double the name. */
#define MAX_DEMANGLED_LENGTH (1 << 16)

typedef struct demangle_component Component;

typedef struct {
    GString *text;
    jmp_buf too_long;
} Output;

static void append(const char *text, size_t length, void *data)
{
    Output *output = data;
    if (output->text->len + length > MAX_DEMANGLED_LENGTH)
        longjmp(output->too_long, 1);
    g_string_append_len(output->text, text, (gssize)length);
}

/* Spends a step on each part, as often as it is used: the printer may search parts that it does
 * not print. All parts are between `first` and `end`. */
static void spend_steps(const Component *part, const Component *first, const Component *end,
                        int *steps)
{
    if (part < first || part >= end || --*steps < 0)
        return;
    switch (part->type) {
    case DEMANGLE_COMPONENT_NAME:
    case DEMANGLE_COMPONENT_OPERATOR:
    case DEMANGLE_COMPONENT_BUILTIN_TYPE:
    case DEMANGLE_COMPONENT_SUB_STD:
    case DEMANGLE_COMPONENT_CHARACTER:
    case DEMANGLE_COMPONENT_NUMBER:
    case DEMANGLE_COMPONENT_TEMPLATE_PARAM:
    case DEMANGLE_COMPONENT_FUNCTION_PARAM:
    case DEMANGLE_COMPONENT_UNNAMED_TYPE:
    case DEMANGLE_COMPONENT_FIXED_TYPE:
    case DEMANGLE_COMPONENT_EXTENDED_OPERATOR:
    case DEMANGLE_COMPONENT_CTOR:
    case DEMANGLE_COMPONENT_DTOR:
        return;
    case DEMANGLE_COMPONENT_LAMBDA:
    case DEMANGLE_COMPONENT_DEFAULT_ARG:
        spend_steps(part->u.s_unary_num.sub, first, end, steps);
        return;
    default:
        spend_steps(part->u.s_binary.left, first, end, steps);
        spend_steps(part->u.s_binary.right, first, end, steps);
    }
}

static bool is_too_involved(const char *name)
{
    void *memory = NULL;
    const Component *tree = cplus_demangle_v3_components(name, DMGL_NO_RECURSE_LIMIT, &memory);
    int steps = MAX_DEMANGLED_LENGTH;
    if (tree)
        spend_steps(tree, memory, (Component *)memory + 2 * strlen(name), &steps);
    free(memory);
    return steps < 0;
}

/* The character that the escape at `text` stands for, such as $uf6$ or $LT$, or 0. */
static gunichar read_rust_escape(const char *text, const char **rest)
{
    static const char *const codes[] = {"$C$",  "$SP$", "$BP$", "$RF$",
                                        "$LT$", "$GT$", "$LP$", "$RP$"};
    for (size_t i = 0; i < G_N_ELEMENTS(codes); i++) {
        if (g_str_has_prefix(text, codes[i])) {
            *rest = text + strlen(codes[i]);
            return ",@*&<>()"[i];
        }
    }
    if (!g_str_has_prefix(text, "$u"))
        return 0;
    char *end;
    uint64_t character = g_ascii_strtoull(text + 2, &end, 16);
    *rest = end + 1;
    return *end == '$' && character <= G_MAXINT32 && g_unichar_isprint(character) ? character : 0;
}

/* In Rust's older mangling, libiberty gives up on a part of the path at its first letter that is
 * not ASCII. */
static void finish_rust_escapes(GString *text)
{
    if (!strchr(text->str, '$'))
        return;
    g_string_replace(text, "..", "::", 0);
    g_autofree char *escaped = g_strdup(text->str);
    g_string_truncate(text, 0);
    for (const char *at = escaped, *rest; *at;) {
        gunichar character = read_rust_escape(at, &rest);
        if (character)
            g_string_append_unichar(text, character);
        else
            g_string_append_c(text, *at);
        at = character ? rest : at + 1;
    }
}

static bool print_name(const char *name, Output *output)
{
    if (setjmp(output->too_long))
        return false;
    if (rust_demangle_callback(name, 0, append, output)) {
        if (name[1] == 'Z')
            finish_rust_escapes(output->text);
        return true;
    }
    g_string_truncate(output->text, 0);
    return !is_too_involved(name) &&
           cplus_demangle_v3_callback(name, DMGL_NO_RECURSE_LIMIT, append, output);
}

static char *demangle(const char *name)
{
    Output output = {g_string_new(NULL)};
    bool printed = print_name(name, &output);
    return g_string_free(output.text, !printed);
}
#endif

static void drop_copy_marks(char *name)
{
    static const char *const marks[] = {".cold",      ".part.", ".isra.",      ".constprop.",
                                        ".lto_priv.", ".llvm.", ".localalias", ".__uniq."};
    char *dot = strchr(name, '.');
    for (size_t i = 0; dot && dot > name && i < G_N_ELEMENTS(marks); i++)
        if (g_str_has_prefix(dot, marks[i]))
            *dot = '\0';
}

char *demangle_symbol(const char *symbol)
{
    size_t length = strcspn(symbol, "@");
    const char *stub = g_str_equal(symbol + length, "@plt") ? "@plt" : "";
    g_autofree char *name = g_strndup(symbol, length);

    g_autofree char *demangled = NULL;
    if (name[0] == '_' && length <= MAX_MANGLED_LENGTH)
        demangled = demangle(name);
    if (!demangled)
        drop_copy_marks(name);
    return g_strconcat(demangled ? demangled : name, stub, NULL);
}
