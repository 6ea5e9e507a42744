"""Company sign-in, with a real provider, a real API server, two collectors and a browser."""

import json
import random
import secrets
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qs, urlsplit

import pytest
from cluster.harness.sign_in import BANK, HOME, PEOPLE, REDIRECT, SHOP, Site, ask, person, step
from playwright.sync_api import expect
from support.browser import chromium
from support.collector import TIMEOUT, Subscriber
from support.nginx import UPGRADES, nginx
from support.programs import needs_program, wait_for
from support.provider import USUAL, Provider
from support.web import Ui

pytestmark = [needs_program("node"), needs_program("nginx"), needs_program("chromium")]
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def running(control_plane, tmp_path_factory):
    """Behind nginx, under a prefix, the two collectors take every other request."""
    folder = tmp_path_factory.mktemp("sign-in")
    with (
        control_plane.network(),
        Provider(folder) as provider,
        Site(control_plane, folder, provider) as site,
    ):
        site.first, site.second = site.filled_collector(), site.filled_collector()
        pool = f"upstream pool {{ server {site.first.address}; server {site.second.address}; }}"
        site.url = site.enter_context(nginx(folder, f"proxy_pass http://pool/; {UPGRADES}", pool))
        provider.set(redirects=[REDIRECT, site.url])
        yield site
        for secret in ("eyJ", "kiln-session.", "kiln-renewal.", "s3cret"):
            assert secret not in site.first.log + site.second.log


@pytest.fixture
def site(running):
    running.provider.set(**USUAL, accounts=PEOPLE)
    return running


def refusal(answer, status=401):
    assert answer.status_code == status, answer.text
    return answer.json()["error"]


def renew(collector, session):
    return step(collector, "renew", renewal=session["renewal"])


def ending_of(socket):
    while (message := json.loads(socket.recv(TIMEOUT)))["op"] != "error":
        pass
    return message["code"], message["error"]


def test_collectors_that_start_together_agree_on_one_key(site):
    with ThreadPoolExecutor(2) as pool:
        attempts = list(pool.map(site.start, (site.first, site.second)))
    for started, other in zip(attempts, (site.second, site.first), strict=True):
        answer = site.provider.log_in(started["url"], "ann")
        assert step(other, "finish", attempt=started["attempt"], **answer).ok


def test_a_team_sees_its_namespaces_with_no_further_set_up(site):
    ann, bob, eve = (site.sign_in(site.first, name) for name in PEOPLE)
    callers = [ask(site.second, session).json() for session in (ann, bob, eve)]
    assert len({caller.pop("id") for caller in callers}) == 3
    assert callers == [
        {"name": "ann@example.com", "groups": ["corp:shoppers"], "read": [SHOP], "write": [SHOP]},
        {"name": "bob@example.com", "groups": [], "read": [BANK], "write": []},
        {"name": "eve@example.com", "groups": ["corp:guests"], "read": [], "write": []},
    ]
    everything = {"query": "{}", "from_": site.window, "format": "folded"}
    assert ask(site.second, ann, "query", **everything).text == "main;sell 3000000000\n"
    assert ask(site.second, bob, "query", **everything).text == "main;lend 5000000000\n"
    assert "eve@example.com may not" in refusal(ask(site.second, eve, "query", **everything), 403)


def test_a_session_outlives_a_restart_and_an_upgrade_and_so_does_a_sign_out(site):
    stays, leaves = site.sign_in(site.first, "ann"), site.sign_in(site.first, "ann")
    assert step(site.first, "end", renewal=leaves["renewal"]).ok
    site.first.stop()
    site.cluster.apply(*site.rights)
    site.first.start()
    wait_for(lambda: ask(site.first, stays).status_code != 503, "answer")
    assert ask(site.first, renew(site.first, stays).json()).ok
    assert "signed out" in refusal(ask(site.first, leaves))


def test_sign_out_ends_every_token_of_the_session_and_its_subscriptions(site):
    earlier = site.sign_in(site.first, "ann")
    session = renew(site.first, earlier).json()
    revocations = site.provider.set()["revocations"]
    with site.second.websocket() as socket:
        view = Subscriber(socket, window="1h", token=earlier["token"])
        assert view.stacks() == {"main;sell": 3 * 10**9}
        assert step(site.first, "end", renewal=session["renewal"]).ok
        for answer in (ask(site.first, session), renew(site.first, earlier)):
            assert "signed out" in refusal(answer)
        assert ending_of(socket) == ("unauthenticated", "the session was signed out; sign in again")
    assert site.provider.set()["revocations"] == revocations + 1


def test_with_no_refresh_token_a_session_and_its_subscriptions_end_with_the_id_token(site):
    with site.second.websocket() as socket:
        Subscriber(socket, token=site.sign_in(site.first, "ann")["token"])
        site.provider.set(refresh=False, seconds=15)
        session = site.sign_in(site.first, "ann")
        socket.send(json.dumps({"op": "auth", "token": session["token"]}))
        assert ending_of(socket) == ("unauthenticated", "the session has expired; sign in again")
    assert "expired" in refusal(ask(site.first, session))
    assert not session["renewable"] and "cannot be renewed" in refusal(renew(site.first, session))


def test_a_renewal_follows_the_users_groups_and_account(site):
    session = site.sign_in(site.first, "ann")
    assert session["seconds"] <= 300
    site.provider.set(accounts={"ann": person("ann")})
    session = renew(site.second, session).json()
    assert ask(site.first, session).json()["read"] == []
    site.provider.set(accounts={})
    assert "the provider refused" in refusal(renew(site.first, session))


def test_a_renewal_may_be_asked_for_twice_and_may_bring_no_id_token(site):
    session = site.sign_in(site.first, "ann")
    site.provider.set(spoil={"omit": True})
    first, again = renew(site.first, session).json(), renew(site.first, session).json()
    assert first["token"] == again["token"]
    assert ask(site.first, renew(site.second, again).json()).json()["read"] == [SHOP]


def test_a_session_follows_the_providers_keys(site):
    session = site.sign_in(site.first, "ann")
    for algorithm in ("ES256", "PS256", "RS256"):
        site.provider.set(algorithm=algorithm)
        session = renew(site.first, session).json()
        assert ask(site.first, session).ok


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        ({"claims": {"aud": "public"}}, "audience is another"),
        ({"claims": {"aud": None}}, "audience is another"),
        ({"claims": {"aud": ["kiln", "public"], "azp": "public"}}, "audience is another"),
        ({"claims": {"iss": "https://127.0.0.1"}}, "another issuer"),
        ({"claims": {"exp": 1700000000}}, "has expired"),
        ({"claims": {"exp": None}}, "has expired"),
        ({"claims": {"nbf": 2**40}}, "not valid yet"),
        ({"claims": {"nonce": "0" * 64}}, "nonce"),
        ({"claims": {"nonce": None}}, "nonce"),
        ({"claims": {"sub": None}}, "no subject"),
        ({"claims": {"email": "bob@example.com"}, "signer": "unchanged"}, "keys signed it"),
        ({"signer": "stranger"}, "keys signed it"),
        ({"signer": "nobody"}, "keys signed it"),
        ({"header": {"alg": "ES256"}}, "keys signed it"),
        ({"header": {"alg": "PS256"}}, "keys signed it"),
        ({"header": {"kid": "retired"}}, "keys signed it"),
        ({"header": {"alg": "none"}, "signer": "nobody"}, 'algorithm is "none"'),
        ({"header": {"alg": None}}, 'algorithm is "none"'),
        ({"header": {"alg": "HS256"}, "signer": "publicKey"}, 'algorithm is "HS256"'),
        ({"header": {"alg": "HS256"}, "signer": "clientSecret"}, 'algorithm is "HS256"'),
        ({"header": {"crit": ["b64"]}}, "extension"),
        ({"claims": {"email_verified": False}}, "not verified the address ann@"),
        ({"claims": {"email_verified": "false"}}, "not verified the address ann@"),
        ({"claims": {"email_verified": None}}, "does not say whether"),
        ({"claims": {"email": None}}, 'no text in the claim "email"'),
        ({"claims": {"email": f"system:serviceaccount:{HOME}:kiln-user"}}, "reserved"),
        ({"claims": {"email": "kiln:grafana"}}, "reserved"),
        ({"claims": {"groups": [{"name": "shoppers"}]}}, "a list of them"),
        ({"claims": {"groups": None, "_claim_names": {"groups": "src1"}}}, "many groups"),
    ],
    ids=json.dumps,
)
def test_a_wrong_id_token_is_refused_with_its_fault(site, spoil, cause):
    site.provider.set(spoil=spoil)
    assert cause in refusal(site.try_to_sign_in(site.first, "ann"))


@pytest.mark.parametrize(
    "spoil",
    [
        {"header": {"kid": None}},
        {"claims": {"aud": ["public", "kiln"], "azp": "kiln"}},
        {"claims": {"email_verified": "true", "groups": "shoppers", "exp": 1e300}},
    ],
    ids=json.dumps,
)
def test_an_unusual_id_token_is_accepted(site, spoil):
    site.provider.set(spoil=spoil)
    assert ask(site.first, site.sign_in(site.first, "ann")).json()["read"] == [SHOP]


def test_a_renewal_cannot_change_who_it_is(site):
    session = site.sign_in(site.first, "ann")
    site.provider.set(spoil={"claims": {"sub": "bob", "email": "bob@example.com"}})
    assert "not the one who signed in" in refusal(renew(site.first, session))


def test_a_code_counts_once_and_only_for_the_attempt_that_asked_for_it(site):
    def finish(started, answer, **changes):
        return step(site.first, "finish", **{**answer, "attempt": started["attempt"], **changes})

    mine, theirs = site.start(site.first), site.start(site.first)
    answer = site.provider.log_in(theirs["url"], "bob")
    assert "another sign-in" in refusal(finish(mine, answer))
    assert "another sign-in" in refusal(finish(theirs, answer, state=None))
    assert "another provider" in refusal(finish(theirs, answer, iss="https://127.0.0.1"))
    own_state = parse_qs(urlsplit(mine["url"]).query)["state"][0]
    assert "the provider refused" in refusal(finish(mine, answer, state=own_state))  # by PKCE
    answer = site.provider.log_in(mine["url"], "ann")
    assert [finish(mine, answer).status_code for _ in range(2)] == [200, 401]


def test_only_a_whole_token_is_a_token(site):
    session = site.sign_in(site.first, "ann")
    token, places = session["token"], random.Random(1)
    others = [session["renewal"], site.start(site.first)["attempt"]]
    wrong = others + ["kiln-session." + other.partition(".")[2] for other in others]
    wrong += [token[:cut] for cut in range(13, len(token), 7)] + ["kiln-session...", token + "."]
    for at in places.sample(range(len(token) - 1), 50):
        if token[at + 1] != ".":  # the last digit of a part has bits to spare
            wrong.append(token[:at] + "AB"[token[at] == "A"] + token[at + 1 :])
    assert {ask(site.first, {"token": each}).status_code for each in wrong} == {401}
    assert "not known" in refusal(step(site.first, "renew", renewal=token))


def test_no_claim_becomes_a_system_group_and_other_settings_mean_other_sessions(site):
    groups = ["system:masters", "system:authenticated", "corp:shoppers"]
    site.provider.set(accounts={"ann": person("ann", *groups, hd="a.example"), "bob": {}})
    usual = ("--oidc-client", "--oidc-username", "--oidc-groups-prefix", "--oidc-session-life")
    flags = ["--oidc-client-id=public", "--oidc-required-claim=hd=a.example"]
    with site.collector(*flags, "--oidc-session-lifetime=4m", without=usual) as public:
        session = site.sign_in(public, "ann")
        caller = ask(public, session).json()
        assert caller["name"] == f"{site.provider.issuer}#ann"
        assert (caller["groups"], caller["read"]) == (["corp:shoppers"], [SHOP])
        assert session["seconds"] <= 240 and not session["renewable"]
        assert 'claim "hd" is not "a.example"' in refusal(site.try_to_sign_in(public, "bob"))
    assert "not known" in refusal(ask(site.first, session))


def test_a_wrong_setting_is_named(site):
    def start(collector):
        return step(collector, "start", redirect_uri=REDIRECT)

    with site.collector(without=("--oidc-ca-file",)) as collector:
        assert "certificate" in refusal(start(collector), 503)
    slash = f"--oidc-issuer={site.provider.issuer}/"
    with site.collector(slash, without=("--oidc-issuer",)) as collector:
        assert f'calls itself "{site.provider.issuer}"' in refusal(start(collector), 500)
    (site.folder / "wrong").write_text("wrong")
    secret = f"--oidc-client-secret-file={site.folder / 'wrong'}"
    with site.collector(secret, without=("--oidc-client-secret",)) as collector:
        assert "client secret" in refusal(site.try_to_sign_in(collector, "ann"), 500)


def test_while_the_provider_is_down_sessions_go_on_and_a_collector_starts(site):
    session, leaving = site.sign_in(site.first, "ann"), site.sign_in(site.first, "bob")
    site.provider.set(down=True)
    with site.collector() as new:
        wait_for(lambda: ask(new, session).ok, "access")
        for answer in (step(new, "start", redirect_uri=REDIRECT), renew(new, session)):
            assert "cannot reach the sign-in provider" in refusal(answer, 503)
        assert step(new, "end", renewal=leaving["renewal"]).ok
        assert "signed out" in refusal(ask(new, leaving))
        site.provider.set(down=False)
        wait_for(lambda: renew(new, session).ok, "renewal")


def test_too_many_groups_are_refused_by_their_number(site):
    site.provider.set(accounts={"ann": person("ann", *(secrets.token_hex() for _ in range(1000)))})
    assert "1000 groups do not fit" in refusal(site.try_to_sign_in(site.first, "ann"), 413)


def test_removing_the_key_signs_everybody_out(site):
    session = site.sign_in(site.first, "ann")
    patch = ["patch", "secret/kiln-sessions", "--type=merge", "-p", '{"data": null}']
    site.cluster.kubectl("-n", HOME, *patch)
    for collector in (site.first, site.second):
        wait_for(lambda c=collector: ask(c, session).status_code == 401, "refusal")
    session = site.sign_in(site.first, "ann")
    wait_for(lambda: ask(site.second, session).ok, "new key")


@pytest.fixture(scope="module")
def browser(running):
    with chromium() as browser:
        yield browser


@pytest.fixture
def ui(site, browser):
    with browser.new_context(ignore_https_errors=True) as context:
        context.set_default_timeout(60_000)
        faults = []
        context.on("weberror", lambda fault: faults.append(fault.error))
        yield Ui(context.new_page(), site.url, site.window, site.window + 10)
    assert not faults


def log_in(ui, name):
    ui.click("Sign in with 127.0.0.1")
    ui.page.get_by_label("Name").fill(name)
    ui.click("Log in")
    expect(ui.page.get_by_label("Signed in as")).to_have_text(f"{name}@example.com")


def skip_ahead(ui, seconds):
    ui.page.context.clock.set_system_time(time.time() + seconds)


def test_signing_in_keeps_the_link_and_signing_out_reaches_every_tab(site, ui):
    # As many groups as Entra ID puts in a token must pass nginx's limit on a header.
    many = person("ann", "shoppers", *(str(uuid.uuid4()) for _ in range(199)))
    site.provider.set(accounts={**PEOPLE, "ann": many})
    ui.open('{service=~"shop|bank"}', search="se ll&")
    log_in(ui, "ann")
    ui.expect_total("3.00 s")
    assert (ui.param("search"), ui.param("code"), ui.param("state")) == ("se ll&", "", "")
    other = Ui(ui.page.context.new_page(), site.url)
    other.open("{}", live="3600s")
    other.expect_total("3.00 s")

    with ui.page.expect_response("**/auth/end") as ended:
        ui.click("Sign out")
    assert ended.value.ok
    for tab in (ui, other):
        expect(tab.page.locator(".sign-in")).to_contain_text("Sign in with")
        expect(tab.page.get_by_role("alert")).to_have_count(0)
    log_in(ui, "bob")  # the provider asks, though it remembers ann
    for tab in (ui, other):
        tab.expect_total("5.00 s")


def test_tabs_renew_once_between_them_and_a_live_view_goes_on(site, ui):
    sockets, sent = [], []
    ui.page.on("websocket", lambda socket: socket.on("framesent", lambda text: sent.append(text)))
    ui.page.on("websocket", lambda socket: sockets.append(socket))
    ui.open("{}", live="3600s")
    log_in(ui, "ann")
    expect(ui.page.get_by_label("Stream")).to_have_text("Live")
    other = Ui(ui.page.context.new_page(), site.url, site.window, site.window + 10)
    other.open("{}")
    other.expect_total("3.00 s")

    before = site.provider.set()
    skip_ahead(ui, 200)
    wait_for(lambda: ui.page.title() and '"op":"auth"' in "".join(sent), "renewed socket")
    assert site.provider.set() == {**before, "renewals": before["renewals"] + 1}
    assert len({json.loads(text).get("token") for text in sent} - {None}) == 2
    ui.expect_total("3.00 s")

    site.provider.set(accounts={})
    skip_ahead(ui, 400)
    for tab in (ui, other):
        expect(tab.page.locator(".sign-in")).to_contain_text("Sign in with")


def test_a_failed_sign_in_says_why_and_keeps_the_link(site, ui):
    ui.open('{service="shop"}')
    ui.click("Sign in with 127.0.0.1")
    ui.click("Cancel")
    expect(ui.page.get_by_role("alert")).to_have_text("The provider refused: <b>cancelled</b>")
    assert ui.param("query") == '{service="shop"}'

    # Somebody else's answer, as a link.
    started = step(site.first, "start", redirect_uri=site.url).json()
    answer = site.provider.log_in(started["url"], "bob")
    ui.page.goto(f"{site.url}?code={answer['code']}&state={answer['state']}")
    expect(ui.page.get_by_role("alert")).to_contain_text("did not start in this tab")


def test_a_page_waits_out_a_provider_that_is_down(site, ui):
    """It comes last, as a collector remembers for a second that the provider was down."""
    ui.open("{}")
    log_in(ui, "ann")
    site.provider.set(down=True)
    skip_ahead(ui, 1000)
    ui.page.reload()
    expect(ui.page.get_by_role("alert").first).to_contain_text("cannot reach the sign-in provider")
    site.provider.set(down=False)
    ui.expect_total("3.00 s")
