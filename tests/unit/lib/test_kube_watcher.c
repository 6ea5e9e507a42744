#include "lib/kube/watcher.h"
#include "tests/unit/support/scripted_server.h"
#include "tests/unit/support/test.h"

#define OBJECT(name, version)                                                                      \
    "{\"metadata\":{\"namespace\":\"n\",\"name\":\"" name "\",\"resourceVersion\":\"" version "\"" \
    "}}"
#define PAGE(metadata, items) REPLY(200) "{\"metadata\":{" metadata "},\"items\":[" items "]}\a"
#define LIST(version, items) PAGE("\"resourceVersion\":\"" version "\"", items)
#define EVENT(type, object) "{\"type\":\"" type "\",\"object\":" object "}\n"
#define EXPIRED "{\"kind\":\"Status\",\"code\":410,\"message\":\"too old\"}"
#define SERVER(...) scripted_server_new((const char *const[]){__VA_ARGS__, NULL})

static void record(const char *key, const void *before, const void *after, void *changes)
{
    g_string_append_printf(changes, "%s%s ", !before ? "+" : after ? "~" : "-", key);
}

static void assert_changes(ScriptedServer *server, unsigned renew_seconds, const char *expected)
{
    g_autoptr(KubeClient) client = scripted_server_kube_client(server, "{}");
    g_autoptr(GString) changes = g_string_new("");
    KubeWatcherOptions options = {.query = {"/api/v1/pods", "a=b"},
                                  .on_change = record,
                                  .data = changes,
                                  .renew_seconds = renew_seconds};
    g_autoptr(KubeWatcher) watcher = kube_watcher_new(client, &options);
    while (changes->len < strlen(expected))
        g_main_context_iteration(NULL, true);
    assert_string_equal(changes->str, expected);
}

static void test_a_paged_list_is_watched_from_its_version_and_then_from_a_bookmark(void **state)
{
    g_autoptr(ScriptedServer) server =
        SERVER(PAGE("\"continue\":\"more\"", OBJECT("a", "1")), LIST("5", OBJECT("b", "2")),
               REPLY(200) EVENT("MODIFIED", OBJECT("a", "6")) EVENT("BOOKMARK", OBJECT("", "9"))
                   THEN_CLOSE,
               REPLY(200) EVENT("DELETED", OBJECT("b", "10")));
    assert_changes(server, 0, "+n/a +n/b ~n/a -n/b ");
    assert_contains(scripted_server_next_request(server), "pods?labelSelector=a%3Db&limit=");
    assert_contains(scripted_server_next_request(server), "&continue=more");
    assert_contains(scripted_server_next_request(server), "Bookmarks=true&resourceVersion=5&");
    assert_contains(scripted_server_next_request(server), "&resourceVersion=9&");
}

static void test_it_lists_again_after_each_fault(void **state)
{
    const char *const faults[] = {
        REPLY(410) EXPIRED THEN_CLOSE,
        REPLY(200) EVENT("ERROR", EXPIRED),
        REPLY(200) "not JSON\n",
        REPLY(503) THEN_CLOSE,
    };
    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++) {
        g_autoptr(ScriptedServer) server =
            SERVER(LIST("1", OBJECT("a", "1")), faults[i], LIST("7", OBJECT("b", "7")));
        assert_changes(server, 0, "+n/a +n/b -n/a ");
    }
}

static void test_a_silent_connection_is_given_up(void **state)
{
    g_autoptr(ScriptedServer) server =
        SERVER(LIST("1", OBJECT("a", "1")), REPLY(200), LIST("7", ""));
    assert_changes(server, 1, "+n/a -n/a ");
}

static void test_a_list_that_expires_between_pages_starts_again(void **state)
{
    g_autoptr(ScriptedServer) server =
        SERVER(PAGE("\"continue\":\"more\"", OBJECT("a", "1")), REPLY(410) EXPIRED THEN_CLOSE,
               LIST("7", OBJECT("b", "7")));
    assert_changes(server, 0, "+n/a +n/b -n/a ");
}

static void test_a_refusal_is_reported_with_the_fix(void **state)
{
    g_autoptr(ScriptedServer) server =
        SERVER(REPLY(403) "{\"message\":\"User x cannot list pods\"}" THEN_CLOSE);
    g_autoptr(KubeClient) client = scripted_server_kube_client(server, "{}");
    g_autoptr(KubeWatcher) watcher =
        kube_watcher_new(client, &(KubeWatcherOptions){.query.path = "/api/v1/pods"});
    while (!kube_watcher_error(watcher))
        g_main_context_iteration(NULL, true);
    assert_error_contains(kube_watcher_error(watcher), "cannot list pods; ask a cluster admin");
    assert_int_equal(kube_watcher_error(watcher)->code, KILN_ERROR_DENIED);
    assert_false(kube_watcher_synced(watcher));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_paged_list_is_watched_from_its_version_and_then_from_a_bookmark),
        cmocka_unit_test(test_it_lists_again_after_each_fault),
        cmocka_unit_test(test_a_silent_connection_is_given_up),
        cmocka_unit_test(test_a_list_that_expires_between_pages_starts_again),
        cmocka_unit_test(test_a_refusal_is_reported_with_the_fix),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
