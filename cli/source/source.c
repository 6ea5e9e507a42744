#include "cli/source/source.h"

#include <string.h>

#include "cli/frame/report.h"
#include "cli/frame/suggest.h"
#include "cli/source/matchers.h"

const FlagGroup source_flags = {
    "Selecting",
    (const Flag[]){
        {"container", 'c', FLAG_TEXT, "NAME", NULL, "Only this container"},
        {"selector", 'l', FLAG_TEXT, "MATCHERS", NULL, "Only these labels, such as version=v2"},
        {"type", 0, FLAG_TEXT, "NAME", NULL, "The profile type: cpu, wall, alloc_space, ..."},
        {0},
    },
};

const FlagGroup range_flags = {
    "Selecting",
    (const Flag[]){
        {"since", 0, FLAG_DURATION, "DURATION", DEFAULT_SINCE, "How far back to look"},
        {"from", 0, FLAG_TEXT, "TIME", NULL,
         "The start: '2026-01-31 09:00' or a date (local), RFC 3339, Unix time or now-1h"},
        {"to", 0, FLAG_TEXT, "TIME", NULL, "The end, if not now"},
        {0},
    },
};

const FlagGroup sample_flags = {
    "Selecting",
    (const Flag[]){
        {"heaviest", 0, FLAG_PERCENT, "N%", NULL, "Merge only the heaviest N% of the profiles"},
        {"max-profiles", 0, FLAG_NUMBER, "N", NULL, "Merge a sample of at most N profiles"},
        {0},
    },
};

const FlagGroup filter_flags = {
    "Filtering (TEXT is part of a function's name or file, or ^NAME$; each may repeat)",
    (const Flag[]){
        {"show", 0, FLAG_TEXT, "TEXT", NULL, "Keep only stacks that hold a match"},
        {"hide", 0, FLAG_TEXT, "TEXT", NULL, "Drop stacks that hold a match"},
        {"show-from", 0, FLAG_TEXT, "TEXT", NULL, "Start stacks at the match, and drop the others"},
        {"hide-frames", 0, FLAG_TEXT, "TEXT", NULL, "Leave out frames; their callers get the cost"},
        {0},
    },
};

static bool is_file(const char *text)
{
    return g_str_equal(text, "-") ||
           (g_file_test(text, G_FILE_TEST_EXISTS) && !g_file_test(text, G_FILE_TEST_IS_DIR));
}

bool source_text_is_url(const char *text)
{
    return g_str_has_prefix(text, "http://") || g_str_has_prefix(text, "https://");
}

/* A selector may come without its braces, and a path may hold an "=". */
static bool looks_like_selector(const char *text)
{
    size_t name_length = strcspn(text, "=!<>{/");
    return text[name_length] && text[name_length] != '/';
}

static bool fail_unknown(const char *text, GError **error)
{
    g_autofree char *word = g_strndup(text, strcspn(text, "/"));
    const char *rest = text + strlen(word);
    const ResourceKind *named = resource_kind_find(word);
    if (named && strlen(rest) <= 1) {
        fail_with(error, KILN_ERROR_USAGE, "%s needs a name, as in %s/NAME", word, word);
        error_hint(error, "to rank them all: %s top --by %s", program_name(),
                   named->match == MATCH_IN_LIST ? "service" : named->label);
        return false;
    }
    if (g_file_test(text, G_FILE_TEST_IS_DIR))
        return fail_with(error, KILN_ERROR_FAILED, "%s is a directory: name a file in it", text);

    Suggestion suggestion = {.typed = word};
    for (const ResourceKind *kind = resource_kinds; kind->kind; kind++) {
        suggestion_offer(&suggestion, kind->short_name);
        suggestion_offer(&suggestion, kind->plural);
    }
    fail_with(error, KILN_ERROR_NOT_FOUND, "%s: no such file", text);
    if (strchr(text, '.') || *text == '/')
        return false;
    if (*rest && suggestion.best)
        error_hint(error, "did you mean %s%s?", suggestion.best, rest);
    else if (*rest)
        error_hint(error, "the kinds of resource are pod, deploy, svc, sts, ds, rs, job, cronjob, "
                          "node and ns");
    else
        error_hint(error, "for a workload, write deploy/%s or '{service=\"%s\"}'", text, text);
    return false;
}

static bool classify(Source *source, GError **error)
{
    const char *text = source->text;
    if (!text)
        return true;
    if (!*text)
        return fail_with(error, KILN_ERROR_USAGE, "SOURCE is empty: name a resource or a file");
    if (is_file(text))
        source->kind = SOURCE_FILE;
    else if (source_text_is_url(text))
        source->kind = SOURCE_URL;
    else if (looks_like_selector(text))
        return matchers_add(source->selector, text, error);
    else if ((source->resource = resource_parse(text, &source->resource_name)))
        resource_select(source->resource, source->resource_name, source->selector);
    else
        return fail_unknown(text, error);
    return true;
}

static bool narrow(Source *source, GError **error)
{
    for (const char *const *text = args_list(source->args, "selector"); *text; text++)
        if (!matchers_add_flag(source->selector, *text, error))
            return false;
    if (args_given(source->args, "container"))
        selector_add_equal(source->selector, "container", args_text(source->args, "container"));
    return true;
}

static bool set_range(Source *source, GError **error)
{
    const Args *args = source->args;
    const Selector *selector = source->selector;
    bool given = args_given(args, "since") || args_given(args, "from") || args_given(args, "to");
    bool has_own_time =
        selector_find(selector, "id") || selector->from != INT64_MIN || selector->to != INT64_MAX;
    if (!args_text(args, "since") || (has_own_time && !given))
        return true;
    return args_exclusive(args, "since", "from", error) &&
           range_init(&source->range, args_text(args, "from"), args_text(args, "to"),
                      args_duration(args, "since"), "", error);
}

/* The context's namespace is only a default: it yields to a source that says where it is. */
static bool set_namespace(Source *source, GError **error)
{
    bool says_where = selector_find(source->selector, "namespace") ||
                      selector_find(source->selector, "id") ||
                      selector_find(source->selector, NODE_UNIT_LABEL) ||
                      (source->resource && source->resource->cluster_wide);
    if (says_where && !args_given(source->args, "namespace"))
        return true;
    return remote_namespace(source->remote, &source->namespace, error);
}

Source *source_new(const Args *args, Remote *remote, const char *text, GError **error)
{
    g_autoptr(Source) source = g_new0(Source, 1);
    source->args = args;
    source->remote = remote;
    source->kind = SOURCE_QUERY;
    source->text = g_strdup(text);
    source->selector = selector_new();
    source->type = args_text(args, "type");
    if (!classify(source, error) || !narrow(source, error))
        return NULL;
    if (source->kind == SOURCE_QUERY && !(set_range(source, error) && set_namespace(source, error)))
        return NULL;
    return g_steal_pointer(&source);
}

static Source *from_operands(const Args *args, Remote *remote, unsigned first, GError **error)
{
    const char *text = args_operand(args, first), *next = args_operand(args, first + 1);
    if (!next)
        return source_new(args, remote, text, error);
    if (!resource_kind_find(text)) {
        fail_with(error, KILN_ERROR_USAGE, "unexpected argument \"%s\": give one SOURCE", next);
        if (looks_like_selector(text))
            error_hint(error, "put a selector in single quotes: '{a=\"1\", b=\"2\"}'");
        return NULL;
    }
    g_autofree char *joined = g_strconcat(text, "/", next, NULL);
    return source_new(args, remote, joined, error);
}

Source *source_from_operands(const Args *args, Remote *remote, unsigned first, GError **error)
{
    Source *source = from_operands(args, remote, first, error);
    if (source)
        range_echo(&source->range, "Range");
    return source;
}

Source *source_query_from_operands(const Args *args, Remote *remote, unsigned first, GError **error)
{
    g_autoptr(Source) source = source_from_operands(args, remote, first, error);
    if (!source || source->kind == SOURCE_QUERY)
        return g_steal_pointer(&source);
    g_autofree char *name = source_name(source);
    fail_with(error, KILN_ERROR_USAGE,
              "%s is one profile, and this command takes a resource or a selector", name);
    error_hint(error, "top, tree, flame, export and diff read files and URLs");
    return NULL;
}

void source_free(Source *source)
{
    json_decref(source->types);
    range_clear(&source->range);
    selector_free(source->selector);
    g_free(source->text);
    g_free(source);
}

char *source_selector_text(const Source *source)
{
    g_autoptr(Selector) selector = selector_copy(source->selector);
    if (source->namespace)
        selector_add_equal(selector, "namespace", source->namespace);
    return selector_to_string(selector);
}

/* Without the password or the query, which may hold a secret. */
static char *url_name(const char *url)
{
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_PARSE_RELAXED, NULL);
    return uri ? g_uri_to_string_partial(uri, G_URI_HIDE_USERINFO | G_URI_HIDE_QUERY)
               : g_strdup("the URL");
}

char *source_name(const Source *source)
{
    if (source->kind == SOURCE_URL)
        return url_name(source->text);
    if (source->kind == SOURCE_FILE)
        return g_strdup(g_str_equal(source->text, "-") ? "standard input" : source->text);

    GString *name = g_string_new(source->text ? source->text : "everything");
    if (source->revision)
        g_string_append_printf(name, " (%s revision)", source->revision);
    for (const char *const *text = args_list(source->args, "selector"); *text; text++)
        g_string_append_printf(name, " with %s", *text);
    if (args_given(source->args, "container"))
        g_string_append_printf(name, " (container %s)", args_text(source->args, "container"));
    if (source->namespace)
        g_string_append_printf(name, " in namespace %s", source->namespace);
    else if (!selector_find(source->selector, "namespace") &&
             !selector_find(source->selector, "id"))
        g_string_append(name, " in all namespaces");
    return g_string_free(name, FALSE);
}

char *source_describe(const Source *source)
{
    g_autofree char *name = source_name(source);
    return g_strjoin(" ", name, source->range.description, NULL);
}

char *source_title(const Source *source, const Profile *profile)
{
    if (source->kind != SOURCE_QUERY || !profile->from)
        return source_describe(source);
    g_autofree char *name = source_name(source);
    g_autofree char *from = time_format(profile->from);
    g_autofree char *to = time_format(profile->to);
    return g_strdup_printf("%s from %s to %s", name, from, to);
}
