#include "cli/ci/origin.h"

#include <string.h>

#include "cli/ci/runs.h"

/* In each list, the first variable that is set wins. */
static const struct {
    const char *sign;
    const char *project[2], *branch[5], *commit[2];
} SYSTEMS[] = {
    {"GITHUB_ACTIONS",
     {"GITHUB_REPOSITORY"},
     {"GITHUB_HEAD_REF", "GITHUB_REF_NAME"},
     {"GITHUB_SHA"}},
    {"GITLAB_CI",
     {"CI_PROJECT_NAME"},
     {"CI_MERGE_REQUEST_SOURCE_BRANCH_NAME", "CI_COMMIT_REF_NAME"},
     {"CI_COMMIT_SHA"}},
    {"JENKINS_URL",
     {"GIT_URL"},
     {"CHANGE_BRANCH", "BRANCH_NAME", "GIT_LOCAL_BRANCH", "GIT_BRANCH"},
     {"GIT_COMMIT"}},
};

static const char *first_set(char **environment, const char *const *names, const char **name)
{
    for (; *names; names++) {
        const char *value = g_environ_getenv(environment, *names);
        if (name)
            *name = *names;
        if (value && *value)
            return value;
    }
    return NULL;
}

/* From "owner/shop", a clone's URL or a folder's path. */
static void set_service(Labels *labels, const char *project)
{
    if (!project)
        return;
    g_autofree char *name = g_path_get_basename(project);
    if (g_str_has_suffix(name, ".git"))
        name[strlen(name) - strlen(".git")] = '\0';
    g_autofree char *service = g_strconcat(name, "-ci", NULL);
    labels_set(labels, "service", service);
}

Labels *origin_from_environment(char **environment)
{
    Labels *labels = labels_new();
    for (size_t i = 0; i < G_N_ELEMENTS(SYSTEMS); i++) {
        if (!g_environ_getenv(environment, SYSTEMS[i].sign))
            continue;
        const char *variable = NULL;
        const char *branch = first_set(environment, SYSTEMS[i].branch, &variable);
        if (branch && g_str_equal(variable, "GIT_BRANCH") && g_str_has_prefix(branch, "origin/"))
            branch += strlen("origin/");
        labels_set(labels, LABEL_BRANCH, branch);
        labels_set(labels, LABEL_COMMIT, first_set(environment, SYSTEMS[i].commit, NULL));
        set_service(labels, first_set(environment, SYSTEMS[i].project, NULL));
        break;
    }
    return labels;
}

/* The line that git prints, or NULL. */
static char *ask_git(const char *command)
{
    g_autofree char *output = NULL, *complaint = NULL;
    int status = 0;
    if (!g_spawn_command_line_sync(command, &output, &complaint, &status, NULL) || status)
        return NULL;
    return g_utf8_make_valid(g_strchomp(output), -1);
}

void origin_complete_from_git(Labels *labels)
{
    if (!*labels_get(labels, "service")) {
        g_autofree char *top = ask_git("git rev-parse --show-toplevel");
        set_service(labels, top);
    }
    if (!*labels_get(labels, LABEL_BRANCH)) {
        g_autofree char *branch = ask_git("git branch --show-current");
        labels_set(labels, LABEL_BRANCH, branch);
    }
    if (!*labels_get(labels, LABEL_COMMIT)) {
        g_autofree char *commit = ask_git("git rev-parse --verify HEAD");
        labels_set(labels, LABEL_COMMIT, commit);
    }
}

void origin_date_commit(Labels *labels)
{
    const char *commit = labels_get(labels, LABEL_COMMIT);
    if (*labels_get(labels, LABEL_COMMIT_TIME) ||
        !g_regex_match_simple("\\A[0-9a-f]{7,}\\z", commit, 0, 0))
        return;
    g_autofree char *command =
        g_strdup_printf("git log -1 --no-show-signature --format=%%ct %s --", commit);
    g_autofree char *seconds = ask_git(command);
    int64_t made = 0;
    if (seconds && time_parse(seconds, 0, &made, NULL)) {
        g_autofree char *text = time_format(made);
        labels_set(labels, LABEL_COMMIT_TIME, text);
    }
}
