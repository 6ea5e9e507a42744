"""Teams, static tokens, origins and TLS, as the chart installs them. All share one upgrade."""

import contextlib
import json
import secrets
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import yaml
from cluster.harness import identities, workloads
from cluster.harness.release import NAMESPACE
from support.collector import TIMEOUT, Collector, Subscriber
from support.every_route import Walk, routes, send_samples
from support.fake_agent import FakeAgent
from support.programs import wait_for
from websockets.exceptions import InvalidStatus

DASHBOARD = "https://dash.example.com"
WALL, SDK = secrets.token_hex(16), secrets.token_hex(16)


class Client(Collector):
    """For the collector in the cluster, trusting only the cluster's authority."""

    def __init__(self, release, token):
        super().__init__(release.cluster.state, token=token)
        self.cluster = release.cluster
        self.url = f"https://{release.collector_address()}"
        self.session.verify = str(self.cluster.pki / "ca.crt")

    def start(self):
        return self

    def request(self, *arguments, **options):
        with self.cluster.network():
            return super().request(*arguments, **options)

    @contextlib.contextmanager
    def websocket(self, *arguments, **options):
        trust = ssl.create_default_context(cafile=self.session.verify)
        with contextlib.ExitStack() as stack:
            with self.cluster.network():
                socket = stack.enter_context(super().websocket(*arguments, ssl=trust, **options))
            yield socket

    def status_for(self, token, method="GET", path="status", **options):
        return self.request(method, path, headers={"X-Kiln-Token": token}, **options).status_code


def put_secret(cluster, name, **keys):
    metadata = {"namespace": NAMESPACE, "name": name}
    cluster.apply({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": keys})


def upgrade(release, folder, own, second):
    cluster = release.cluster
    names = f"DNS:kiln-collector.kiln.svc,IP:{release.collector_address().split(':')[0]}"
    cert, key = identities.certificate(cluster, folder / "tls", "/CN=kiln", names)
    files = {"tls.crt": cert, "tls.key": key, "ca.crt": cluster.pki / "ca.crt"}
    put_secret(cluster, "kiln-tls", **{name: path.read_text() for name, path in files.items()})
    put_secret(cluster, "kiln-tokens", wall=f"{WALL}\r\n", sdk=SDK)
    access = {
        "teams": [{"name": "shop", "namespaces": [own, second], "groups": ["shoppers"]}],
        "staticTokens": {
            "users": [{"name": "wall", "read": ["*"]}, {"name": "sdk", "write": [own]}]
        },
        "allowedOrigins": [DASHBOARD],
    }
    (folder / "values").write_text(yaml.dump({"access": access, "tls": {"secret": "kiln-tls"}}))
    release.install("-f", folder / "values")


def ready_nodes(api):
    agents = [agent for agent in api.get("status")["agents"] if agent["connected"]]
    return sorted(agent["node"] for agent in agents if (agent["status"] or {}).get("ready"))


@pytest.fixture(scope="module")
def site(release, tmp_path_factory):
    """A team with two namespaces, a member who has no other rights, and a hidden neighbour."""
    cluster, folder = release.cluster, tmp_path_factory.mktemp("access")
    with contextlib.ExitStack() as stack:
        own, second, hidden = (
            stack.enter_context(workloads.namespace(cluster, name))
            for name in ("own", "second", "hidden")
        )
        cluster.apply(
            workloads.deployment(own, "web", workloads.burner("shop")),
            workloads.deployment(hidden, "hidden", workloads.burner("billing")),
        )
        stack.callback(
            cluster.kubectl, "-n", NAMESPACE, "delete", "secret/kiln-tls", "secret/kiln-tokens"
        )
        stack.callback(release.install)
        upgrade(release, folder, own, second)
        helm_test = stack.enter_context(ThreadPoolExecutor()).submit(
            cluster.helm, "test", "kiln", "-n", NAMESPACE, "--logs"
        )

        api = stack.enter_context(Client(release, release.token()))
        agent_token = {"X-Kiln-Token": release.token("--service-account=kiln/kiln-agent")}
        with cluster.network(), pytest.MonkeyPatch.context() as patch:
            patch.setenv("SSL_CERT_FILE", api.session.verify)
            with FakeAgent(api.url, node="fake", headers=agent_token) as agent:
                send_samples(agent, own, hidden)
        # The first window may hold only the container runtime's start-up, and may be from before
        # the upgrade.
        for namespace, name in ((own, "shop_heavy"), (hidden, "billing_heavy")):
            query = f'{{namespace="{namespace}"}}'
            wait_for(lambda q=query, n=name: n in str(api.stacks(q)), name, 120, 0.5)
        wait_for(lambda: ready_nodes(api) == cluster.nodes, "agents", 120, 0.5)
        member = ["--kubeconfig", identities.user_kubeconfig(cluster, folder, "ann", "shoppers")]
        team = [*member, "--service-account", f"{own}/kiln-team-shop"]
        yield SimpleNamespace(
            own=own,
            second=second,
            hidden=hidden,
            api=api,
            member=member,
            team=team,
            token=release.token(*team),
            helm_test=helm_test,
        )


@pytest.fixture(scope="module", autouse=True)
def doomed(release, site):
    """Subscriptions that lose their access now, so that the caches run out during other tests."""
    cluster, here = release.cluster, ["-n", site.second]
    tokens = {}
    for name in ("lasting", "deleted", "unbound"):
        cluster.kubectl(*here, "create", "serviceaccount", name)
        kind = "clusterrolebinding" if name == "unbound" else "rolebinding"
        grant = ["--clusterrole=kiln-reader", f"--serviceaccount={site.second}:{name}"]
        cluster.kubectl(*here, "create", kind, f"{site.second}-{name}", *grant)
        tokens[name] = release.token(f"--service-account={site.second}/{name}")
    tokens["expired"] = tokens["refreshed"] = identities.shortened(cluster, tokens["lasting"], 20)

    with contextlib.ExitStack() as stack:
        sockets = {}
        for name in ("refreshed", "expired", "deleted", "unbound"):
            socket = site.api.websocket(additional_headers={}, max_queue=None)
            sockets[name] = stack.enter_context(socket)
            Subscriber(sockets[name], token=tokens[name])
            if name == "refreshed":
                sockets[name].send(json.dumps({"op": "auth", "token": tokens["lasting"]}))
        cluster.kubectl(*here, "delete", "sa/deleted", f"clusterrolebinding/{site.second}-unbound")
        yield sockets


@pytest.mark.parametrize(("method", "path", "permission"), routes())
def test_a_route_keeps_to_the_teams_namespaces(site, method, path, permission):
    Walk(site.api, site.token, site.own, site.hidden).check(method, path, permission)


def test_names_and_ids_open_nothing(site):
    Walk(site.api, site.token, site.own, site.hidden).check_names_and_ids()


@pytest.mark.parametrize("route", [[], ["--port-forward"]], ids=["proxy", "port-forward"])
def test_a_member_queries_watches_and_uploads(cluster, site, route):
    flags = [*site.team, *route]
    everything = cluster.kiln("top", "{}", "-A", "--limit=0", *flags).stdout
    assert ("shop_heavy" in everything, "billing" in everything) == (True, False)
    watch = ["watch", "deploy/web", "-n", site.own, "--count=1"]
    assert "shop_heavy" in cluster.kiln(*watch, *flags).stdout
    cluster.kiln("upload", "-", "-n", site.second, "--label=service=s", *flags, input="f 1\n")
    refusal = cluster.kiln("top", "deploy/hidden", "-n", site.hidden, *flags, status=1).stderr
    assert f'may not read profiles in the namespace "{site.hidden}"' in refusal


def test_a_member_diagnoses_and_captures(cluster, site, tmp_path):
    steps = json.loads(
        cluster.kiln("why", "deploy/web", "-n", site.own, "-ojson", *site.team).stdout
    )
    assert [step["step"] for step in steps["steps"] if step["verdict"] == "ok"][:6] == [
        *("pod", "policy", "label", "agent", "processes", "samples")
    ]
    status = cluster.kiln("status", *site.team).stdout
    assert f"you see only the pods in {site.own}, {site.second}" in status
    rows = [line.split() for line in status.splitlines() if line.startswith("node")]
    assert sorted((row[1], row[4]) for row in rows if ":" not in row[0]) == [
        ("ready", "0"),
        ("ready", "1"),
    ]
    assert "web" in cluster.kiln("targets", "-n", site.own, *site.team).stdout

    capture = ["capture", "--duration=4s", f"--out={tmp_path}/web.folded", *site.team]
    cluster.kiln(*capture, "deploy/web", "-n", site.own)
    assert "shop_heavy" in (tmp_path / "web.folded").read_text()
    assert (
        "forbidden" in cluster.kiln(*capture, "deploy/hidden", "-n", site.hidden, status=1).stderr
    )


def test_a_member_need_name_no_account(cluster, site):
    everything = cluster.kiln("top", "{}", "-A", "--limit=0", *site.member).stdout
    assert ("shop_heavy" in everything, "billing" in everything) == (True, False)
    watch = ["watch", "deploy/web", "-n", site.own, "--count=1"]
    assert "shop_heavy" in cluster.kiln(*watch, *site.member).stdout


def test_a_member_falls_back_to_a_port_forward(release, site):
    cluster = release.cluster
    address = release.pods("collector")[0]["status"]["podIP"]
    rule = ["OUTPUT", "-d", address, "-p", "tcp", "--dport", "7070", "-j", "REJECT"]
    cluster.run("iptables", "-A", *rule)
    try:
        trust = ["--ca-file", cluster.pki / "ca.crt"]
        assert "shop_heavy" in cluster.kiln("top", "{}", "-A", *site.team, *trust).stdout
    finally:
        cluster.run("iptables", "-D", *rule)


def test_an_administrator_with_a_token_needs_no_steps_and_that_token_is_refused(cluster, site):
    cluster.kubectl("-n", site.own, "create", "serviceaccount", "root")
    binding = ["clusterrolebinding", site.own]
    subject = f"--serviceaccount={site.own}:root"
    cluster.kubectl("create", *binding, "--clusterrole=cluster-admin", subject)
    try:
        config = cluster.token_kubeconfig(site.own, "root")
        top = cluster.kiln("top", "deploy/hidden", "-n", site.hidden, "--kubeconfig", config)
        assert "billing_heavy" in top.stdout
        own_token = yaml.safe_load(config.read_text())["users"][0]["user"]["token"]
        assert site.api.status_for(own_token) == 401
    finally:
        cluster.kubectl("delete", *binding)


def test_only_the_agents_account_may_stream_and_it_may_not_read(release, site):
    with pytest.raises(InvalidStatus, match="403"), site.api.websocket("/api/v1/agent"):
        pass
    agent = release.token("--service-account=kiln/kiln-agent")
    with site.api.websocket("/api/v1/agent", additional_headers={"X-Kiln-Token": agent}):
        pass
    assert site.api.status_for(agent) == 403


def test_static_tokens_have_their_users_rights_and_rotate_in_place(release, site):
    api, write = site.api, {"method": "POST", "path": "profiles", "body": b"f 1\n"}
    assert (api.status_for(WALL), api.status_for(WALL, **write)) == (200, 403)
    assert api.status_for(SDK) == 403
    assert api.call(headers={"X-Kiln-Token": SDK}, **write)["labels"]["namespace"] == site.own

    (before,) = release.pods("collector")
    new = secrets.token_hex(16)
    put_secret(release.cluster, "kiln-tokens", wall=new, sdk=SDK)

    def accepted():
        """A change to a pod makes the kubelet refresh its volumes now, not within a minute."""
        nudge = ["annotate", "--overwrite", "pod/kiln-collector-0", f"nudge={secrets.token_hex(4)}"]
        release.cluster.kubectl("-n", NAMESPACE, *nudge)
        return api.status_for(new) == 200

    wait_for(accepted, "new token", 180, 1)
    assert api.status_for(WALL) == 401
    (after,) = release.pods("collector")
    assert after["status"]["containerStatuses"] == before["status"]["containerStatuses"]


def test_only_listed_origins_may_open_a_socket(site):
    with site.api.websocket(origin=DASHBOARD) as socket:
        assert Subscriber(socket).message["total"] > 0
    with (
        pytest.raises(InvalidStatus, match="403"),
        site.api.websocket(origin="https://example.com"),
    ):
        pass


def test_helm_test_passes_with_tls_and_tokens(site):
    assert "FUNCTION" in site.helm_test.result().stdout


def test_a_removed_binding_ends_a_members_watch(cluster, site):
    command = ["kiln", "watch", "deploy/web", "-n", site.own, "-ojson", *site.team]
    with cluster.popen(
        *command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as watch:
        try:
            assert json.loads(watch.stdout.readline())["total"] > 0
            both = ["kiln-team-shop-reader", "kiln-team-shop-writer"]
            cluster.kubectl("-n", site.own, "delete", "rolebindings", *both)
            assert f'namespace "{site.own}"' in watch.communicate(timeout=TIMEOUT)[1]
            assert watch.returncode == 1
        finally:
            watch.kill()


def after_updates(socket):
    while (message := json.loads(socket.recv(TIMEOUT)))["op"] in ("delta", "snapshot"):
        pass
    return message


@pytest.mark.parametrize(
    ("name", "code", "cause"),
    [
        ("expired", "unauthenticated", "has expired"),
        ("deleted", "unauthenticated", "account is gone"),
        ("unbound", "denied", "may not"),
    ],
)
def test_a_subscription_ends_with_its_access(doomed, name, code, cause):
    message = after_updates(doomed[name])
    assert (message["op"], message["id"], message["code"]) == ("error", "a", code)
    assert cause in message["error"]


def test_a_refreshed_subscription_outlasts_its_first_token(doomed):
    socket = doomed["refreshed"]
    assert after_updates(socket) == {"op": "authenticated"}
    socket.send(json.dumps({"op": "ping"}))
    assert after_updates(socket) == {"op": "pong"}
    assert json.loads(socket.recv(TIMEOUT))["op"] in ("delta", "snapshot")


def test_no_token_reaches_a_log(cluster, site):
    assert site.api.status_for("", token_=site.token) == 401
    options = ["-l", "app.kubernetes.io/name=kiln", "--tail=-1"]
    logs = cluster.kubectl("-n", NAMESPACE, "logs", *options).stdout
    assert "is listening on https://" in logs
    for secret in (WALL, SDK, "eyJ"):  # the last starts every service account's token
        assert secret not in logs
        assert secret not in (cluster.state / "cp/var/log/apiserver.log").read_text()
