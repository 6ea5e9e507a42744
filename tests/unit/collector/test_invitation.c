#include "collector/signin/invitation.h"
#include "tests/unit/support/test.h"

#define USUAL "https://login.example.com/authorize"
#define KEYCLOAK "https://login.example.com/realms/corp/protocol/openid-connect/auth"

static void assert_url_has(const char *endpoint, OidcOptions options, const char *part)
{
    g_autoptr(json_t) description =
        json_pack("{s:s, s:[s, s, s, s]}", "authorization_endpoint", endpoint, "scopes_supported",
                  "openid", "email", "groups", "offline_access");
    Invitation invitation = {"https://kiln.example.com/", "s", "n", "verifier", .again = true};
    g_autofree char *url = invitation_url(&invitation, description, &options);
    g_autofree char *plain = g_uri_unescape_string(url, NULL);
    assert_contains(plain, part);
}

static void test_it_asks_for_the_scopes_that_the_provider_has_and_kiln_needs(void **state)
{
    assert_url_has(USUAL, (OidcOptions){0}, "&scope=openid email offline_access&");
    assert_url_has(USUAL, (OidcOptions){.groups_claim = "g"}, "email groups offline_access&");
    assert_url_has(KEYCLOAK, (OidcOptions){0}, "&scope=openid email&");
}

static void test_scopes_that_are_set_go_as_they_are(void **state)
{
    OidcOptions options = {.scopes = "roles, offline_access openid"};
    assert_url_has(KEYCLOAK, options, "&scope=openid roles offline_access&");
}

static void test_parameters_join_the_endpoints_own(void **state)
{
    OidcOptions options = {.parameters = (char *[]){"access_type=offline", NULL}};
    assert_url_has(USUAL "?p=1", options, "authorize?p=1&response_type=code&");
    assert_url_has(USUAL, options, "&access_type=offline&prompt=login");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_it_asks_for_the_scopes_that_the_provider_has_and_kiln_needs),
        cmocka_unit_test(test_scopes_that_are_set_go_as_they_are),
        cmocka_unit_test(test_parameters_join_the_endpoints_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
