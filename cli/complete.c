#include "cli/complete.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands/commands.h"
#include "cli/menu.h"
#include "cli/source/query.h"
#include "lib/base/text.h"
#include "lib/profile/types.h"

/* A shell that hangs on Tab is worse than one that offers nothing. */
#define TIME_LIMIT_SECONDS 5

typedef enum {
    OR_FILES = 0, /* with no candidates, the shell offers files */
    NO_SPACE = 2,
    NO_FILES = 4,
} Directive;

typedef struct {
    const Command *command;
    const Args *args; /* of the words so far */
    Remote *remote;
    const char *typed; /* the word so far; for --flag=value, only the value */
    unsigned offered;
} Completion;

static void offer(Completion *completion, const char *before, const char *word, const char *help)
{
    g_autofree char *candidate = g_strconcat(before, word, NULL);
    g_autofree char *printable = text_printable(candidate);
    if (!word || !g_str_has_prefix(candidate, completion->typed))
        return;
    printf("%s%s%s\n", printable, help ? "\t" : "", help ? help : "");
    completion->offered++;
}

static void offer_words(Completion *completion, const char *choices)
{
    g_auto(GStrv) words = g_strsplit(choices, "|", -1);
    for (char **word = words; *word; word++)
        if (!g_ascii_isupper(**word))
            offer(completion, "", *word, NULL);
}

static void offer_objects(Completion *completion, const ResourceKind *kind, const char *before)
{
    KubeClient *kube = remote_kube(completion->remote, NULL);
    const char *namespace = NULL;
    if (!kube || !remote_namespace(completion->remote, &namespace, NULL))
        return;
    g_autofree char *path =
        kube_path(kind->api_version, kind->cluster_wide ? NULL : namespace, kind->plural, NULL);
    g_autoptr(json_t) objects = kube_list(kube, &(KubeQuery){path, .metadata_only = true}, NULL);
    size_t index;
    const json_t *object;
    json_array_foreach (objects, index, object)
        offer(completion, before, json_string_at(object, "metadata.name"), NULL);
}

static Source *source_so_far(const Completion *completion)
{
    const Args *args = completion->args;
    const char *text = args_count(args) ? args_operand(args, args_count(args) - 1) : NULL;
    Source *source = source_new(args, completion->remote, text, NULL);
    if (source && source->kind != SOURCE_QUERY)
        g_clear_pointer(&source, source_free);
    return source;
}

static void offer_strings(Completion *completion, const json_t *strings)
{
    size_t index;
    const json_t *string;
    json_array_foreach (strings, index, string)
        offer(completion, "", json_string_value(string), NULL);
}

/* The values of the label `name` or, for NULL, the names. */
static void offer_labels(Completion *completion, const char *name)
{
    g_autoptr(Source) source = source_so_far(completion);
    if (!source)
        return;
    g_autoptr(GString) path = query_path(source, "labels", QUERY_SERIES);
    url_append_query(path, "name", name);
    url_append_query(path, "prefix", completion->typed);
    g_autoptr(json_t) answer = remote_request_json(completion->remote, path->str, NULL, NULL);
    offer_strings(completion, json_at(answer, name ? "values" : "names"));
}

static Directive complete_value(Completion *completion, const Flag *flag)
{
    if (flag->kind == FLAG_PATH)
        return OR_FILES;
    if (strchr(flag->value, '|'))
        offer_words(completion, flag->value);
    if (g_str_has_suffix(flag->value, "LABEL")) {
        offer_labels(completion, NULL);
    } else if (g_str_has_suffix(flag->name, "namespace")) {
        offer_objects(completion, resource_kind_find("ns"), "");
    } else if (g_str_equal(flag->name, "container")) {
        offer_labels(completion, "container");
    } else if (g_str_equal(flag->name, "format")) {
        offer_words(completion, "pprof|folded|html|svg|speedscope|csv");
    } else if (g_str_equal(flag->name, "type") && flag->fallback) {
        /* Only the commands that sample have a default type. */
        for (const KnownType *known = KNOWN_TYPES; known->type.name; known++)
            if (known->thread_states)
                offer_words(completion, known->type.name);
    } else if (g_str_equal(flag->name, "type")) {
        g_autoptr(Source) source = source_so_far(completion);
        offer_strings(completion, source ? source_types(source, NULL) : NULL);
    }
    return NO_FILES;
}

static Directive complete_flag(Completion *completion)
{
    for (const FlagGroup *const *group = completion->command->groups; *group; group++)
        for (const Flag *flag = (*group)->flags; flag->name; flag++)
            offer(completion, "--", flag->name, flag->help);
    return NO_FILES;
}

static Directive complete_operand(Completion *completion)
{
    const Command *command = completion->command;
    if (args_rest(completion->args) || command->max_operands == ANY_OPERANDS)
        return OR_FILES;
    if (args_count(completion->args) >= command->max_operands)
        return NO_FILES;
    if (command == &completion_command) {
        offer_words(completion, command->usage);
        return NO_FILES;
    }
    if (command == &labels_command && !args_count(completion->args)) {
        offer_labels(completion, NULL);
        if (completion->offered)
            return NO_FILES;
    }

    size_t length = strcspn(completion->typed, "/");
    g_autofree char *word = g_strndup(completion->typed, length);
    g_autofree char *before = g_strconcat(word, "/", NULL);
    if (completion->typed[length] && resource_kind_find(word))
        offer_objects(completion, resource_kind_find(word), before);
    if (completion->typed[length])
        return completion->offered ? NO_FILES : OR_FILES;

    static const char *const kinds[] = {"deploy", "pod", "svc",     "sts",
                                        "ds",     "job", "cronjob", "node"};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        offer(completion, kinds[i], "/", resource_kind_find(kinds[i])->kind);
    return completion->offered ? NO_SPACE | NO_FILES : OR_FILES;
}

/* A name of two words is offered one word at a time. */
static Directive complete_command(Completion *completion, const char *previous)
{
    const Command *command;
    bool in_group = false;
    g_autofree char *group = g_strconcat(previous ? previous : "", " ", NULL);
    for (unsigned i = 0; (command = command_at(command_sections, i)); i++) {
        if (g_str_has_prefix(command->name, group)) {
            offer(completion, "", command->name + strlen(group), command->summary);
            in_group = true;
        }
    }
    for (unsigned i = 0; !in_group && (command = command_at(command_sections, i)); i++) {
        g_autofree char *first = g_strndup(command->name, strcspn(command->name, " "));
        offer(completion, "", first, command->summary);
    }
    return NO_FILES;
}

/* `done` holds the words before the one being typed. */
static Directive complete(GPtrArray *done, const char *typed)
{
    Completion completion = {.typed = typed};
    g_autoptr(GPtrArray) others = g_ptr_array_new();
    const Command *command = command_find(command_sections, (char **)done->pdata, others);
    const char *previous = others->len ? others->pdata[others->len - 1] : NULL;

    /* Before the command, the flags that make sense are the ones that top has too. */
    completion.command = command ? command : &top_command;
    const FlagGroup *const *groups = completion.command->groups;
    const Flag *flag = previous ? flag_awaiting_value(groups, previous) : NULL;
    g_autofree char *flag_word = g_strndup(typed, strcspn(typed, "="));
    if (flag)
        g_ptr_array_set_size(others, (int)others->len - 1);
    else if (strchr(typed, '=') && (flag = flag_awaiting_value(groups, flag_word)))
        completion.typed += strlen(flag_word) + 1;

    g_ptr_array_add(others, NULL);
    g_autoptr(Args) args = args_parse(groups, (char **)others->pdata, NULL);
    if (!args)
        return NO_FILES;
    g_autoptr(Remote) remote = remote_new(args, NULL);
    completion.args = args;
    completion.remote = remote;
    if (flag)
        return complete_value(&completion, flag);
    if (*typed == '-' && !args_rest(args))
        return complete_flag(&completion);
    return command ? complete_operand(&completion) : complete_command(&completion, previous);
}

void complete_print(char *const *words)
{
    alarm(TIME_LIMIT_SECONDS);
    g_autoptr(GPtrArray) done = g_ptr_array_new();
    for (; words[0] && words[1]; words++)
        g_ptr_array_add(done, *words);
    g_ptr_array_add(done, NULL);
    printf(":%d\n", complete(done, *words ? *words : ""));
}
