#include "cli/remote/account.h"
#include "cli/remote/flags.h"
#include "tests/unit/support/scripted_server.h"
#include "tests/unit/support/test.h"

#define GRANT(token)                                                                               \
    REPLY(201) "{\"spec\":{\"expirationSeconds\":600},\"status\":{\"token\":\"" token "\"}}\a"
#define OUTAGE REPLY(503) "{\"message\":\"away\"}\a"

static const FlagGroup *const GROUPS[] = {REMOTE_FLAGS, NULL};

static void test_a_token_is_renewed_half_way_and_serves_to_its_end_if_that_fails(void **state)
{
    const char *const replies[] = {GRANT("first"), GRANT("second"), OUTAGE, OUTAGE, NULL};
    g_autoptr(ScriptedServer) server = scripted_server_new(replies);
    g_autoptr(KubeClient) kube = scripted_server_kube_client(server, "{}");
    char *words[] = {"--service-account=shop/team", NULL};
    g_autoptr(Args) args = args_parse(GROUPS, words, NULL);
    g_autoptr(Account) account = account_new(args, kube, NULL, NULL);

    assert_string_equal(account_token(account, 0, NULL), "first");
    const char *request = scripted_server_next_request(server);
    assert_contains(request, "POST /api/v1/namespaces/shop/serviceaccounts/team/token ");
    assert_string_equal(account_token(account, 299 * NS_PER_SECOND, NULL), "first");
    assert_string_equal(account_token(account, 300 * NS_PER_SECOND, NULL), "second");
    assert_string_equal(account_token(account, 899 * NS_PER_SECOND, NULL), "second");

    g_autoptr(GError) error = NULL;
    assert_null(account_token(account, 1000 * NS_PER_SECOND, &error));
    assert_error_contains(error, "cannot get a token for the service account shop/team: away");
}

static void test_an_account_needs_a_namespace_and_a_name(void **state)
{
    char *const wrong[] = {"team", "shop/", "/team", "a/b/c", ""};
    for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++) {
        char *words[] = {"--service-account", wrong[i], NULL};
        g_autoptr(Args) args = args_parse(GROUPS, words, NULL);
        g_autoptr(GError) error = NULL;
        assert_null(account_new(args, NULL, NULL, &error));
        assert_error_contains(error, "NAMESPACE/NAME");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_token_is_renewed_half_way_and_serves_to_its_end_if_that_fails),
        cmocka_unit_test(test_an_account_needs_a_namespace_and_a_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
