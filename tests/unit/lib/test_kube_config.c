#include <glib/gstdio.h>

#include "tests/unit/support/scripted_server.h"
#include "tests/unit/support/test.h"

#define CLUSTER "clusters: [{name: c, cluster: {server: 'https://one.invalid/'}}]\n"
#define CONTEXT "contexts: [{name: x, context: {cluster: c, user: u}}]\ncurrent-context: x\n"
#define WITH_USER(user) CLUSTER CONTEXT "users: [{name: u, user: " user "}]\n"

/* Counts its runs in the file `runs`, and prints the count as its token. */
#define PLUGIN                                                                                     \
    "#!/bin/sh\necho >>runs; echo \"$KUBERNETES_EXEC_INFO\" >info\n"                               \
    "echo '{\"status\":{\"token\":\"'$1$(wc -l <runs)'\",\"expirationTimestamp\":\"'$UNTIL'\"}}'"

static int enter_scratch(void **state)
{
    *state = g_dir_make_tmp(NULL, NULL);
    g_unsetenv("KUBERNETES_SERVICE_HOST");
    return g_chdir(*state);
}

static int leave_scratch(void **state)
{
    g_autofree char *directory = *state;
    g_autofree char *command = g_strconcat("rm -r ", directory, NULL);
    return !g_spawn_command_line_sync(command, NULL, NULL, NULL, NULL);
}

static void put(const char *path, const char *text)
{
    assert_true(
        g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0700, NULL));
}

static KubeConfig *load(const char *text)
{
    put("config", text);
    g_autoptr(GError) error = NULL;
    KubeConfig *config = kube_config_load("config", NULL, &error);
    assert_no_error(error);
    return config;
}

static void assert_headers(KubeConfig *config, const char *expected)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(KubeCredentials) credentials = kube_config_credentials(config, &error);
    assert_no_error(error);
    g_autofree char *headers = g_strjoinv("|", credentials->headers);
    assert_string_equal(headers, expected);
}

static void test_the_first_file_to_define_a_name_wins_and_paths_count_from_their_file(void **state)
{
    g_mkdir("team", 0700);
    put("first", "current-context: y\n" CLUSTER);
    put("team/token", "abc");
    put("team/second", "clusters: [{name: c, cluster: {server: 'https://two.invalid'}}]\n"
                       "users: [{name: u, user: {tokenFile: token}}]\n"
                       "contexts:\n"
                       "- {name: x, context: &base {cluster: c, user: u}}\n"
                       "- {name: y, context: {<<: *base, namespace: shop}}\n"
                       "current-context: x\n");
    g_setenv("KUBECONFIG", "absent:first::team/second", true);
    g_autoptr(KubeConfig) config = kube_config_load(NULL, NULL, NULL);
    assert_string_equal(kube_config_server(config), "https://one.invalid");
    assert_string_equal(kube_config_namespace(config), "shop");
    assert_headers(config, "Authorization: Bearer abc");
    g_autoptr(KubeConfig) other = kube_config_load(NULL, "x", NULL);
    assert_string_equal(kube_config_namespace(other), "default");
}

static void test_a_rotated_token_is_read_again_however_it_was_saved(void **state)
{
    g_autoptr(KubeConfig) config = load("\xef\xbb\xbf# saved on Windows\r\n" WITH_USER(
        "{tokenFile: token, as: ann, as-groups: [dev]}"));
    put("token", "old\n");
    assert_headers(config,
                   "Authorization: Bearer old|Impersonate-User: ann|Impersonate-Group: dev");
    put("token", "\xef\xbb\xbfnew \r\n");
    assert_headers(config,
                   "Authorization: Bearer new|Impersonate-User: ann|Impersonate-Group: dev");
}

static void test_credentials_never_cross_a_network_in_the_clear(void **state)
{
    g_autoptr(KubeConfig) config =
        load("clusters: [{name: c, cluster: {server: 'http://one.invalid'}}]\n" CONTEXT
             "users: [{name: u, user: {token: abc}}]");
    assert_headers(config, "");
}

static void test_an_exec_plugin_runs_again_only_once_its_token_has_expired(void **state)
{
    put("plugin", PLUGIN);
    put("runs", "");
    g_autoptr(KubeConfig) lasting =
        load(WITH_USER("{exec: {command: ./plugin, args: [t], provideClusterInfo: true, "
                       "env: [{name: UNTIL, value: '2200-01-01T00:00:00Z'}]}}"));
    assert_headers(lasting, "Authorization: Bearer t1");
    assert_headers(lasting, "Authorization: Bearer t1");
    g_autoptr(json_t) info = json_load_file("info", 0, NULL);
    assert_string_equal(json_string_at(info, "spec.cluster.server"), "https://one.invalid/");

    g_autoptr(KubeConfig) expired = load(WITH_USER(
        "{exec: {command: ./plugin, env: [{name: UNTIL, value: '2001-01-01T00:00:00Z'}]}}"));
    assert_headers(expired, "Authorization: Bearer 2");
    assert_headers(expired, "Authorization: Bearer 3");
}

static void test_a_revoked_exec_token_is_replaced_within_the_request(void **state)
{
    put("plugin", PLUGIN);
    put("runs", "");
    g_autoptr(ScriptedServer) server = scripted_server_new(
        (const char *const[]){REPLY(401) THEN_CLOSE, REPLY(200) "{}" THEN_CLOSE, NULL});
    g_autofree char *user = g_strdup_printf("{exec: {command: %s/plugin}}", (char *)*state);
    g_autoptr(KubeClient) client = scripted_server_kube_client(server, user);
    g_autoptr(json_t) answer = kube_get(client, "/version", NULL);
    assert_non_null(answer);
    assert_contains(scripted_server_next_request(server), "Bearer 1\r");
    assert_contains(scripted_server_next_request(server), "Bearer 2\r");
}

static void test_each_mistake_is_named(void **state)
{
    const char *const cases[][2] = {
        {"", "no Kubernetes cluster is configured"},
        {"a: b\n c: [", "line 2, column 3"},
        {"- a", "config is not a kubeconfig"},
        {"a: &a [*a]", "nested more than 64"},
        {"contexts: [{name: x}]", "no current context"},
        {"current-context: z", "no context \"z\""},
        {CONTEXT, "no server for the cluster \"c\""},
        {CLUSTER CONTEXT, "lacks the user \"u\""},
        {WITH_USER("{client-key: gone.key}"), "cannot read the cluster's client-key"},
        {WITH_USER("{client-key-data: '!'}"), "client-key-data is not PEM"},
        {WITH_USER("{auth-provider: {name: gcp}}"), "\"gcp\" is not supported"},
        {WITH_USER("{exec: {command: ./gone, installHint: get it}}"), "; get it"},
        {WITH_USER("{exec: {command: 'false'}}"), "plugin false failed"},
        {WITH_USER("{exec: {command: 'true'}}"), "printed no ExecCredential"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        put("config", cases[i][0]);
        g_autoptr(GError) error = NULL;
        g_autoptr(KubeConfig) config = kube_config_load("config", NULL, &error);
        if (config)
            assert_null(kube_config_credentials(config, &error));
        assert_error_contains(error, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_first_file_to_define_a_name_wins_and_paths_count_from_their_file),
        cmocka_unit_test(test_a_rotated_token_is_read_again_however_it_was_saved),
        cmocka_unit_test(test_credentials_never_cross_a_network_in_the_clear),
        cmocka_unit_test(test_an_exec_plugin_runs_again_only_once_its_token_has_expired),
        cmocka_unit_test(test_a_revoked_exec_token_is_replaced_within_the_request),
        cmocka_unit_test(test_each_mistake_is_named),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
