"""Who may reach the collector: the loopback rule, tokens, namespaces, origins and TLS."""

import base64
import json

import pytest
from support.collector import TIMEOUT, Collector, Subscriber
from support.fake_agent import FakeAgent, Series, window_start
from support.programs import BIN, needs_program, run, wait_for
from websockets.exceptions import ConnectionClosed, InvalidStatus

TOKENS = "\ufeff# saved by Notepad\r\nadmin-secret  \r\nteam-secret a\r\nboth-secret a, c\r\n"
TEAM = {"X-Kiln-Token": "team-secret"}


def start_with_two_namespaces(folder):
    (folder / "tokens").write_text(TOKENS)
    return Collector(folder / "data", "--token-file", folder / "tokens", token="admin-secret")


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with start_with_two_namespaces(tmp_path_factory.mktemp("access")) as collector:
        with FakeAgent(collector.url, headers=collector.headers) as agent:
            hidden = {"namespace": "b", "service": "hidden", "hidden_label": "1"}
            samples = {
                Series({"namespace": "a", "service": "mine"}): {"main;mine": 1},
                Series(hidden): {"hidden_function": 2},
                Series(hidden, type="hidden_type"): {"hidden_function": 2},
                Series({"service": "hidden"}): {("hidden_function", (("namespace", "a"),)): 4},
            }
            agent.send_window(window_start(-30), samples)
            agent.send_status({"targets": ["b/hidden"]})
            wait_for(lambda: "b/hidden" in json.dumps(collector.get("status")), "status")
        yield collector


@pytest.mark.parametrize("address", ["0.0.0.0:0", ":0", "[::]:0"])
def test_an_address_beyond_loopback_needs_a_choice(tmp_path, address):
    result = run(BIN / "kiln-collector", "--listen", address, "--data-dir", tmp_path, status=2)
    assert "--token-file" in result.stderr and "--no-auth" in result.stderr


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 401),
        ({"X-Kiln-Token": "wrong"}, 401),
        ({"X-Kiln-Token": "#"}, 401),
        ({"Authorization": "Basic !"}, 401),
        ({"X-Kiln-Token": "admin-secret"}, 200),
        ({"Authorization": "bearer admin-secret"}, 200),
        ({"Authorization": "Basic " + base64.b64encode(b"anyone:admin-secret").decode()}, 200),
    ],
)
def test_a_token_is_taken_in_three_forms(api, headers, status):
    assert api.session.get(f"{api.url}/api/v1/status", headers=headers).status_code == status
    assert api.session.get(f"{api.url}/readyz").text == "ok\n"
    assert "secret" not in api.log


@pytest.mark.parametrize(
    ("path", "params"),
    [
        ("query", {}),
        ("query", {"format": "folded", "query": '{namespace=~".*"}'}),
        ("query", {"query": '{namespace="a|b"}'}),
        ("diff", {"base_query": '{service!="x"}'}),
        ("timeline", {"group_by": "service"}),
        ("ranking", {}),
        ("profiles", {}),
        ("labels", {}),
        ("labels", {"name": "service"}),
        ("types", {}),
        ("status", {}),
    ],
)
def test_a_team_sees_nothing_of_other_namespaces(api, path, params):
    assert "hidden" in api.request("GET", path, **params).text
    response = api.request("GET", path, headers=TEAM, **params)
    assert response.ok and "hidden" not in response.text


def test_a_team_cannot_name_its_way_into_another_namespace(api):
    assert api.stacks(headers=TEAM) == {"main;mine": 1}
    assert api.request("GET", "query", headers=TEAM, query='{namespace="b"}').status_code == 403
    [other] = api.get("profiles", query='{namespace="b"}')["profiles"]
    assert api.query(id=other["id"], headers=TEAM)["total"] == 0


def test_a_write_takes_the_callers_namespace_and_no_other(api):
    def upload(token, *labels):
        return api.request("POST", "profiles", b"f 1\n", {"X-Kiln-Token": token}, label=labels)

    assert upload("team-secret").json()["labels"]["namespace"] == "a"
    assert upload("team-secret", "namespace=b").status_code == 403
    assert upload("both-secret").status_code == 400
    assert upload("both-secret", "namespace=c").ok


@pytest.mark.parametrize(("headers", "status"), [({}, 401), (TEAM, 403)])
def test_the_agent_stream_needs_a_token_for_every_namespace(api, headers, status):
    with pytest.raises(InvalidStatus, match=str(status)):
        FakeAgent(api.url, headers=headers)


def test_subscriptions_with_different_scopes_share_nothing(api):
    with api.websocket() as admin, api.websocket(additional_headers={}) as team:
        assert Subscriber(admin, window="10m").stacks() == {"main;mine": 1, "hidden_function": 6}
        team.send(json.dumps({"op": "subscribe", "id": "a", "window": "10m"}))
        assert json.loads(team.recv(TIMEOUT))["code"] == "unauthenticated"
        assert Subscriber(team, window="10m", token="team-secret").names == [
            "total",
            "main",
            "mine",
        ]


def test_a_withdrawn_token_ends_its_subscriptions_unless_it_was_refreshed(tmp_path):
    with (
        start_with_two_namespaces(tmp_path) as collector,
        collector.websocket() as stale,
        collector.websocket() as refreshed,
    ):
        (tmp_path / "next").write_text(TOKENS + "new-secret\n")
        (tmp_path / "next").replace(tmp_path / "tokens")
        new = {"X-Kiln-Token": "new-secret"}
        wait_for(lambda: collector.request("GET", "status", headers=new).ok, "new token")
        refreshed.send(json.dumps({"op": "auth", "token": "new-secret"}))
        assert json.loads(refreshed.recv(TIMEOUT)) == {"op": "authenticated"}
        Subscriber(stale)
        Subscriber(refreshed)

        (tmp_path / "next").write_text("new-secret\n")
        (tmp_path / "next").replace(tmp_path / "tokens")
        while (message := json.loads(stale.recv(TIMEOUT)))["op"] != "error":
            pass
        assert (message["op"], message["id"], message["code"]) == ("error", "a", "unauthenticated")
        assert collector.get("status", headers=new)["live"]["subscriptions"] == 1


def test_a_web_page_cannot_reach_a_collector_on_loopback(tmp_path):
    with Collector(tmp_path, "--allow-origin", "https://dash.example/") as collector:

        def answer(method="GET", **headers):
            return collector.request(method, "profiles", b"f 1\n" * (method == "POST"), headers)

        assert answer(Host="rebound.example:7070").status_code == 403
        assert answer(Host="127.0.0.1.example").status_code == 403
        assert answer("POST", Origin="https://other.example").status_code == 403
        assert answer("POST", Origin="null").status_code == 403
        with pytest.raises(InvalidStatus, match="403"):
            collector.websocket(origin="https://other.example").__enter__()
        assert answer().json()["profiles"] == []

        assert answer(Host="localhost:1").ok and answer(Host="[::1]:1").ok
        assert answer("POST", Origin=collector.url).ok
        preflight = answer("OPTIONS", Origin="https://dash.example")
        assert preflight.status_code == 204
        assert preflight.headers["Access-Control-Allow-Origin"] == "https://dash.example"
        with collector.websocket(origin="https://dash.example") as socket:
            Subscriber(socket)


@needs_program("openssl")
def test_tls_carries_requests_and_websockets(tmp_path, monkeypatch):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    subject = ["-subj", "/CN=kiln", "-addext", "subjectAltName=IP:127.0.0.1"]
    curve = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    run("openssl", "req", "-x509", *curve, *subject, "-keyout", key, "-out", cert)
    stacks = {f"main;function_{i}": i + 1 for i in range(20_000)}
    file = "".join(f"{stack} {value}\n" for stack, value in stacks.items()).encode()

    with Collector(tmp_path / "data", "--tls-cert-file", cert, "--tls-key-file", key) as collector:
        collector.session.verify = str(cert)
        assert collector.url.startswith("https://")
        assert collector.stacks(collector.upload(file)["query"]) == stacks
        monkeypatch.setenv("SSL_CERT_FILE", str(cert))
        with FakeAgent(collector.url) as agent:
            agent.send_window(window_start(-10), {Series({}): stacks})
        with collector.websocket() as socket:
            subscriber = Subscriber(socket, window="10m")
            assert subscriber.stacks() == stacks
            while subscriber.receive()["op"] != "delta":
                pass
            collector.stop()
            with pytest.raises(ConnectionClosed, match="1001"):
                subscriber.wait_for({})

    flags = ["--listen", "127.0.0.1:0", "--tls-cert-file", key, "--tls-key-file", key]
    result = run(BIN / "kiln-collector", "--data-dir", tmp_path / "data", *flags, status=1)
    assert "PEM certificate" in result.stderr
