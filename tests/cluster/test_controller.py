"""The controller against a real API server and controller manager."""

import itertools
import json
import select
import signal
import socket
import socketserver
import threading
import uuid
from datetime import datetime
from subprocess import PIPE

import pytest
import yaml
from cluster.harness.controller import CRDS, MARK, Api, Controller, install
from support.programs import BIN, wait_for

RUN = uuid.uuid4().hex[:6]
KILN = f"kiln-{RUN}"
EXCLUDED = f"excluded-{RUN}"
FLAGS = ["--max-frequency=499", "--cluster-name=test", f"--exclude-namespaces={EXCLUDED}, other"]
NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def api(control_plane):
    return Api(control_plane)


@pytest.fixture(scope="module")
def kubeconfig(control_plane):
    path, roles = install(control_plane, KILN)
    yield path
    control_plane.kubectl("delete", "-f", "-", input=yaml.safe_dump_all(roles))
    control_plane.kubectl("delete", *(f"-f={crd}" for crd in CRDS))


@pytest.fixture(scope="module")
def controllers(control_plane, kubeconfig):
    """The running controllers, the leader first."""
    running = [Controller(control_plane, kubeconfig, KILN, *FLAGS)]
    try:
        wait_for(lambda: running[0].metric("leader"), "leader")
        yield running
    finally:
        for controller in running:
            controller.process.kill()
            controller.process.wait()


@pytest.fixture
def ns(api, controllers):
    return api.create_namespace(f"team-{RUN}-{next(NUMBERS)}")


@pytest.fixture
def node(api, ns):
    """A node with an agent. A fresh one, since pods on a silent node stay ready for only 50 s."""
    api.create(f"nodes//{ns}", {"labels": {"topology.kubernetes.io/zone": "west"}})
    api.create_pod(f"{KILN}/{ns}", ns, labels={"app.kubernetes.io/component": "agent"})
    yield ns
    api.call("DELETE", f"nodes//{ns}")


def condition(status, kind):
    return next(item for item in status["conditions"] if item["type"] == kind)


def test_a_deployments_pod_gets_its_identity_and_follows_its_service(api, ns):
    api.create(f"profilingpolicies/{ns}/all")
    pod = {"containers": [{"name": "app", "image": "app:1"}]}
    template = {"metadata": {"labels": {"app": "web"}}, "spec": pod}
    selector = {"matchLabels": {"app": "web"}}
    api.create(f"deployments/{ns}/web", spec={"selector": selector, "template": template})
    key = ns + "/" + wait_for(lambda: api.get(f"pods/{ns}")["items"], "pod")[0]["metadata"]["name"]
    assert api.wait_for_marks(key, revision="1") == {
        "policy": f"{ns}/all",
        "service": "web",
        "workload": "web",
        "workloadKind": "Deployment",
        "revision": "1",
        "cluster": "test",
        "frequency": 49,
        "types": ["cpu"],
    }
    api.create(f"services/{ns}/front", spec={"selector": {"app": "web"}, "ports": [{"port": 80}]})
    api.wait_for_marks(key, service="front", services="front")
    api.call("DELETE", f"services/{ns}/front")
    api.wait_for_marks(key, service="web", services=None)


def test_a_policys_changes_reach_its_pods_status_events_and_columns(api, ns, node):
    policy = f"profilingpolicies/{ns}/web"
    api.create_pod(f"{ns}/web", node, labels={"app": "web", "example.com/team": "a"})
    api.create_pod(f"{ns}/db", labels={"app": "db"})
    api.create(policy, spec={"selector": {"matchLabels": {"app": "web"}}})
    api.wait_for_marks(f"{ns}/web", frequency=49, zone="west")
    assert api.wait_for_event(ns, "web", "Applied")["message"] == "samples cpu at 49 Hz"

    settings = {"types": ["wall"], "containers": ["app"]}
    api.patch(policy, spec=settings | {"frequency": 2000, "podLabels": ["example.com/team"]})
    api.wait_for_marks(f"{ns}/web", frequency=499, labels={"example_com_team": "a"}, **settings)
    api.wait_for_status(policy, observedGeneration=2, matchedPods=1, activePods=1)
    assert api.wait_for_event(ns, "web", "FrequencyCapped")["type"] == "Warning"
    header, row = api.cluster.kubectl("-n", ns, "get", "ppol").stdout.splitlines()
    assert header.split()[:6] == ["NAME", "READY", "FREQUENCY", "TYPES", "MATCHED", "ACTIVE"]
    assert row.split()[:6] == ["web", "True", "499", '["wall"]', "1", "1"]
    assert api.marks(f"{ns}/db") == {}


@pytest.mark.parametrize(
    "change", [{"labels": {"app": "db"}}, {"annotations": {"kiln.dev/profile": "false"}}, None]
)
def test_a_pod_loses_its_marks_when_it_is_no_longer_selected(api, ns, change):
    api.create(f"profilingpolicies/{ns}/web", spec={"selector": {"matchLabels": {"app": "web"}}})
    api.create_pod(f"{ns}/p", labels={"app": "web"})
    api.wait_for_marks(f"{ns}/p", service="p")
    if change:
        api.patch(f"pods/{ns}/p", metadata=change)
    else:
        api.call("DELETE", f"profilingpolicies/{ns}/web")
    api.wait_for_marks(f"{ns}/p")


def test_only_kilns_own_policies_select_namespaces_and_a_teams_policy_overrides_them(api, ns):
    spec = {"namespaceSelector": {"matchLabels": {"profiled": ns}}}
    api.create(f"profilingpolicies/{KILN}/wide", spec=spec)
    api.create(f"profilingpolicies/{ns}/greedy", spec=spec | {"priority": 9})
    api.create_pod(f"{ns}/p")
    api.patch(f"namespaces//{ns}", metadata={"labels": {"profiled": ns}})
    api.wait_for_marks(f"{ns}/p", policy=f"{KILN}/wide")
    refused = api.wait_for_status(f"profilingpolicies/{ns}/greedy", matchedPods=0)
    assert condition(refused, "Ready")["reason"] == "NamespaceSelectorNotAllowed"

    api.create(f"profilingpolicies/{ns}/own")
    api.wait_for_marks(f"{ns}/p", policy=f"{ns}/own")
    status = api.wait_for_status(f"profilingpolicies/{KILN}/wide", matchedPods=1, activePods=0)
    assert f"{ns}/own takes precedence" in condition(status, "Overridden")["message"]


def test_forged_marks_are_corrected(api, ns):
    forged = json.dumps({"frequency": 9999, "labels": {"namespace": "other"}})
    api.create_pod(f"{ns}/p", labels={MARK: "true"}, annotations={MARK: forged})
    api.wait_for_marks(f"{ns}/p")
    api.create(f"profilingpolicies/{ns}/all")
    right = api.wait_for_marks(f"{ns}/p", frequency=49)
    for change in {"annotations": {MARK: forged}}, {"labels": {MARK: None}}:
        api.patch(f"pods/{ns}/p", metadata=change)
        assert api.wait_for_marks(f"{ns}/p", frequency=49) == right
    api.wait_for_event(ns, "p", "MarksCorrected")


def test_a_wrong_annotation_gets_an_event(api, ns):
    api.create_pod(f"{ns}/p", annotations={"kiln.dev/scrape-scheme": "ftp"})
    event = api.wait_for_event(ns, "p", "InvalidAnnotation")
    assert event["message"] == "kiln.dev/scrape-scheme must be http or https"


def test_nothing_profiles_an_excluded_namespace(api, controllers):
    api.create_namespace(EXCLUDED)
    api.create_pod(f"{EXCLUDED}/p", labels={MARK: "true"})
    api.create(f"profilingpolicies/{EXCLUDED}/all")
    api.create(f"profilecaptures/{EXCLUDED}/c", spec={"selector": {}})
    api.wait_for_event(EXCLUDED, "all", "NamespaceExcluded")
    api.wait_for_status(f"profilecaptures/{EXCLUDED}/c", phase="Failed", reason="NamespaceExcluded")
    api.wait_for_marks(f"{EXCLUDED}/p")


@pytest.mark.parametrize(
    ("resource", "spec", "message"),
    [
        ("profilingpolicies", {"frequency": 0}, "spec.frequency"),
        ("profilingpolicies", {"types": ["gpu"]}, 'supported values: "cpu"'),
        ("profilingpolicies", {"podLabels": ["a b"]}, "spec.podLabels[0]"),
        ("profilingpolicies", {"scrape": [{"port": 70000}]}, "spec.scrape[0].port"),
        ("profilingpolicies", {"scrape": [{"port": 80, "path": "x"}]}, "spec.scrape[0].path"),
        (
            "profilingpolicies",
            {"selector": {"matchExpressions": [{"key": "a", "operator": "In"}]}},
            "In and NotIn need values",
        ),
        ("profilecaptures", {}, "either target or selector"),
        ("profilecaptures", {"selector": {}, "duration": "2h"}, "from 1s to 1h"),
        ("profilecaptures", {"selector": {}, "warmup": "soon"}, "spec.warmup"),
    ],
)
def test_the_schema_refuses_an_invalid_spec(api, kubeconfig, resource, spec, message):
    response = api.try_create(f"{resource}/{KILN}/invalid", spec=spec)
    assert response.status_code == 422
    assert message in response.json()["message"]


def start_capture(api, ns, node, name, **spec):
    api.create_pod(f"{ns}/{name}", node)
    path = f"profilecaptures/{ns}/{name}"
    api.create(path, spec={"target": {"kind": "Pod", "name": name}, "duration": "10m"} | spec)
    return path


def test_captures_end_in_each_of_their_ways(api, ns, node):
    """One test, so that their waits overlap."""
    api.create(f"profilingpolicies/{ns}/all")
    done = start_capture(api, ns, node, "done", duration="2s", warmup="3s")
    lonely = start_capture(api, ns, "node-with-no-agent", "lonely")
    cancelled = start_capture(api, ns, node, "cancelled", ttl="1s")
    removed = start_capture(api, ns, node, "removed")
    orphaned = start_capture(api, ns, node, "orphaned")

    for name in "cancelled", "removed", "orphaned":
        status = api.wait_for_status(f"profilecaptures/{ns}/{name}", podCount=1)
        marks = wait_for(lambda n=name: api.marks(f"{ns}/{n}").get("capture"), "capture's mark")
        assert status["selector"] == f'{{namespace="{ns}", capture="{marks["id"]}"}}'
        assert (marks["start"], marks["frequency"]) == (status["startTime"], 499)
    assert "only cancel and ttl" in api.send("PATCH", removed, {"spec": {"duration": "5m"}}).text

    api.patch(cancelled, spec={"cancel": True})
    api.call("DELETE", removed)
    api.call("DELETE", f"pods/{ns}/orphaned")
    api.wait_for_event(ns, "cancelled", "Cancelled")
    api.wait_for_status(orphaned, phase="Failed", message="pod orphaned was deleted")
    wait_for(lambda: api.send("GET", cancelled).status_code == 404, "expiry")
    failed = api.wait_for_status(lonely, phase="Failed", reason="AgentAbsent")
    assert "node-with-no-agent" in failed["message"]

    status = api.wait_for_status(done, phase="Completed")
    start, end = (datetime.fromisoformat(status[name]) for name in ("startTime", "endTime"))
    created = datetime.fromisoformat(api.get(done)["metadata"]["creationTimestamp"])
    assert (end - start).total_seconds() == 2
    assert (start - created).total_seconds() >= 3
    assert condition(status, "Complete")["status"] == "True"
    for name in "done", "cancelled", "removed":
        api.wait_for_marks(f"{ns}/{name}", frequency=49, capture=None)


def test_changes_missed_during_an_api_server_restart_are_noticed(api, ns, controllers):
    api.create(f"profilingpolicies/{ns}/old", spec={"selector": {"matchLabels": {"app": "old"}}})
    api.create_pod(f"{ns}/old", labels={"app": "old"})
    api.wait_for_marks(f"{ns}/old", service="old")
    leader = controllers[0]
    with api.cluster.api_server_stopped():
        wait_for(lambda: leader.fetch("/readyz").status_code == 503, "loss of readiness")
        leader.process.send_signal(signal.SIGSTOP)
    api.call("DELETE", f"profilingpolicies/{ns}/old")
    api.create(f"profilingpolicies/{ns}/new", spec={"selector": {"matchLabels": {"app": "new"}}})
    api.create_pod(f"{ns}/new", labels={"app": "new"})
    leader.process.send_signal(signal.SIGCONT)
    api.wait_for_marks(f"{ns}/new", service="new")
    api.wait_for_marks(f"{ns}/old")


def test_a_standby_writes_nothing_until_the_leader_dies(api, ns, controllers, kubeconfig):
    standby = Controller(api.cluster, kubeconfig, KILN, *FLAGS)
    controllers.append(standby)
    wait_for(lambda: standby.fetch("/readyz"), "ready standby")
    api.create(f"profilingpolicies/{ns}/all")
    api.create_pod(f"{ns}/before")
    api.wait_for_marks(f"{ns}/before", service="before")
    assert (standby.metric("leader"), standby.metric("writes_total")) == (0, 0)

    leader = controllers.pop(0).process
    leader.kill()
    leader.wait()
    api.create_pod(f"{ns}/after")
    api.wait_for_marks(f"{ns}/after", service="after")
    assert standby.metric("leader") == 1


def test_a_denied_controller_exits_with_the_cause_and_the_fix(api, kubeconfig):
    powerless = api.cluster.token_kubeconfig(KILN, "default")
    result = api.cluster.run(BIN / "kiln-controller", "--kubeconfig", powerless, status=1)
    last = result.stderr.splitlines()[-1]
    assert last.startswith("error: cannot watch pods: pods is forbidden")
    assert last.endswith("for a role that allows it")


class Tunnel(socketserver.StreamRequestHandler):
    """An HTTP proxy that knows only CONNECT."""

    def handle(self):
        host, port = self.rfile.readline().split()[1].decode().split(":")
        while self.rfile.readline().strip():
            pass
        self.server.hosts.add(host)
        with socket.create_connection((host, int(port))) as upstream:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            peers = {upstream: self.connection, self.connection: upstream}
            while data := (source := select.select(list(peers), [], [])[0][0]).recv(65536):
                peers[source].sendall(data)


def test_an_exec_plugins_certificate_works_through_a_proxy_with_a_server_name(
    api, kubeconfig, tmp_path
):
    pki = api.cluster.pki
    certificate = {
        "clientCertificateData": (pki / "admin.crt").read_text(),
        "clientKeyData": (pki / "admin.key").read_text(),
    }
    (tmp_path / "answer").write_text(json.dumps({"status": certificate}))
    config = yaml.safe_load(api.cluster.kubeconfig.read_text())
    config["users"][0]["user"] = {"exec": {"command": "cat", "args": [str(tmp_path / "answer")]}}

    def connect(server_name, status):
        config["clusters"][0]["cluster"] |= {"proxy-url": url, "tls-server-name": server_name}
        (tmp_path / "config").write_text(yaml.safe_dump(config))
        command = [BIN / "kiln-controller", "--kubeconfig", tmp_path / "config", "apply-crds"]
        return api.cluster.run(*command, CRDS[0], status=status).stderr

    with api.cluster.network(), socketserver.TCPServer(("127.0.0.1", 0), Tunnel) as proxy:
        proxy.hosts = set()
        url = f"http://127.0.0.1:{proxy.server_address[1]}"
        threading.Thread(target=proxy.serve_forever, args=[0.05], daemon=True).start()
        try:
            assert "applied profilecaptures.kiln.dev" in connect("kubernetes.default", 0)
            assert "certificate subject name" in connect("wrong.invalid", 1)
        finally:
            proxy.shutdown()
    assert proxy.hosts == {"10.200.0.1"}


def test_unmark_waits_for_the_controller_to_go_and_leaves_other_labels(api, ns, controllers):
    """The last test: it stops the controller."""
    api.create(f"profilingpolicies/{ns}/all")
    api.create_pod(f"{ns}/p", labels={"app": "web"})
    api.wait_for_marks(f"{ns}/p", service="p")
    own = {"app.kubernetes.io/name": "kiln", "app.kubernetes.io/component": "controller"}
    api.create_pod(f"{KILN}/controller", labels=own)

    with api.cluster.popen(BIN / "kiln-controller", "unmark", "-n", KILN, stderr=PIPE) as unmark:
        assert b"waiting for the controller" in unmark.stderr.readline()
        assert controllers[0].stop() == 0
        assert "holderIdentity" not in api.get(f"leases/{KILN}/kiln-controller")["spec"]
        assert api.marks(f"{ns}/p")
        api.call("DELETE", f"pods/{KILN}/controller")
    assert unmark.returncode == 0
    assert api.marks(f"{ns}/p") == {}
    assert api.get(f"pods/{ns}/p")["metadata"]["labels"] == {"app": "web"}
