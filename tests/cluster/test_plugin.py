"""The plugin on a real cluster: routes to the collector, captures, diagnosis and completion."""

import contextlib
import json
import signal
import subprocess
from pathlib import Path

import pytest
import yaml
from cluster.harness import workloads
from support.programs import ROOT, wait_for


@pytest.fixture(scope="module")
def shop(release):
    """A namespace with the Deployment web, once that has a profile, and an opted-out pod."""
    cluster = release.cluster
    with workloads.namespace(cluster, "plugin") as name:
        private = workloads.pod(name, "private", workloads.burner("cart", percent=1))
        private["metadata"]["annotations"] = {"kiln.dev/profile": "false"}
        nowhere = {"nodeSelector": {"no": "node"}}
        cluster.apply(
            workloads.deployment(name, "web", workloads.burner("shop")),
            workloads.pod(name, "stuck", workloads.burner("cart"), **nowhere),
            private,
        )
        cluster.kubectl("-n", name, "wait", "--for=condition=Ready", "pod/private", "--timeout=2m")
        # The first window may hold only the container runtime's start-up.
        wait_for(
            lambda: "shop_heavy" in str(release.top("deploy/web", "-n", name)), "profile", 120, 1
        )
        yield name


def steps(cluster, *words, **options):
    """The last line of `check` or `why` for each step."""
    answer = json.loads(cluster.kiln(*words, "-ojson", **options).stdout)
    return {step["step"]: step for step in answer["steps"]}


def account(cluster, namespace, name, *rules):
    """Flags to act as a new account whose only rights are `rules`, in Kiln's namespace."""
    cluster.kubectl("-n", namespace, "create", "serviceaccount", name)
    role = f"{namespace}-{name}"
    metadata = {"namespace": "kiln", "name": role}
    kind = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role"}
    cluster.apply(
        {**kind, "metadata": metadata, "rules": [{"apiGroups": [""], **r} for r in rules]}
    )
    binding = ["rolebinding", role, f"--role={role}", f"--serviceaccount={namespace}:{name}"]
    cluster.kubectl("-n", "kiln", "create", *binding)
    return ["--kubeconfig", cluster.token_kubeconfig(namespace, name)]


def group_members(group):
    members = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            state, _, process_group = stat.read_text().rpartition(")")[2].split()[:3]
            members += [stat.parent.name] if process_group == group and state != "Z" else []
    return members


@contextlib.contextmanager
def started(cluster, *words):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with cluster.popen("kiln", *words, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_query_looks_in_the_contexts_namespace(cluster, shop, tmp_path):
    for source in ("deploy/web", '{service="web", pod=~"web-.*"}'):
        elsewhere = cluster.kiln("top", source, status=1).stderr
        assert "in namespace default" in elsewhere
        assert "hint: there are some in " in elsewhere

    config = yaml.safe_load(cluster.kubeconfig.read_text())
    config["contexts"][0]["context"]["namespace"] = shop
    (tmp_path / "config").write_text(yaml.safe_dump(config))
    here = {"env": {"KUBECONFIG": str(tmp_path / "config")}}
    assert "shop_heavy" in cluster.kiln("top", "deploy/web", **here).stdout
    assert "shop_heavy" in cluster.kiln("top", f'{{namespace="{shop}"}}').stdout

    cluster.kiln("upload", "-", "--label=service=bench", input="main;work 7\n", **here)
    assert "work" in cluster.kiln("top", '{service="bench"}', "-n", shop).stdout


def test_a_firewall_before_the_collector_leads_to_a_port_forward(release, shop):
    cluster = release.cluster
    assert steps(cluster, "check")["connection"]["message"].endswith("service proxy")
    address = release.pods("collector")[0]["status"]["podIP"]
    rule = ["OUTPUT", "-d", address, "-p", "tcp", "--dport", "7070", "-j", "DROP"]
    cluster.run("iptables", "-A", *rule)
    try:
        assert "shop_heavy" in cluster.kiln("top", "deploy/web", "-n", shop).stdout
    finally:
        cluster.run("iptables", "-D", *rule)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_port_forward_ends_with_the_plugin(cluster, shop, ending):
    with started(cluster, "watch", "deploy/web", "-n", shop, "--port-forward", "-ojson") as watch:
        assert json.loads(watch.stdout.readline())["total"] > 0
        (guard,) = Path(f"/proc/{watch.pid}/task/{watch.pid}/children").read_text().split()
        assert len(group_members(guard)) == 2
        watch.send_signal(ending)
        wait_for(lambda: not group_members(guard), "end of the port-forward")


def test_either_route_is_enough_and_neither_is_one_line(cluster, shop):
    forward = [
        {"resources": ["services", "pods"], "verbs": ["get", "list"]},
        {"resources": ["pods/portforward"], "verbs": ["create"]},
    ]
    proxy = {"resources": ["services/proxy"], "verbs": ["get"]}
    token = {"resources": ["serviceaccounts/token"], "verbs": ["create"]}
    for name, rules in {"forwarder": forward, "proxier": [proxy]}.items():
        flags = account(cluster, shop, name, token, *rules)
        assert "shop_heavy" in cluster.kiln("watch", "-n", shop, "--count=1", *flags).stdout

    nobody = account(cluster, shop, "nobody")
    refusal = cluster.kiln("top", *nobody, status=1).stderr
    assert (refusal.count("\n"), "services/proxy" in refusal) == (1, True)
    assert steps(cluster, "check", *nobody, status=1)["permissions"]["verdict"] == "fail"

    absent = cluster.kiln("top", "--kiln-namespace", shop, status=1).stderr
    assert (absent.count("\n"), f"no collector in namespace {shop}: install" in absent) == (1, True)


def test_targets_and_status_list_pods_and_nodes(cluster, shop):
    targets = json.loads(cluster.kiln("targets", "deploy/web", "-n", shop, "-ojson").stdout)
    assert [(t["service"], t["frequency"], t["policy"]) for t in targets["targets"]] == [
        ("web", 49, "kiln/default")
    ]
    assert "private" not in cluster.kiln("targets", "-n", shop).stdout
    rows = [line.split()[:2] for line in cluster.kiln("status").stdout.splitlines()]
    for node in cluster.get("nodes")["items"]:
        assert [node["metadata"]["name"], "ready"] in rows


def test_why_stops_at_the_first_thing_wrong(cluster, shop):
    healthy = steps(cluster, "why", "deploy/web", "-n", shop)
    assert list(healthy) == ["pod", "policy", "label", "agent", "processes", "samples", "frames"]

    stuck = steps(cluster, "why", "stuck", "-n", shop, status=1)
    assert (list(stuck), "Unschedulable" in stuck["pod"]["message"]) == (["pod"], True)

    private = steps(cluster, "why", "pod/private", "-n", shop, status=1)
    assert list(private) == ["pod", "policy"]
    assert "annotate pod private kiln.dev/profile-" in private["policy"]["fix"]
    empty = cluster.kiln("top", "pod/private", "-n", shop, status=1).stderr
    assert f"kiln.dev/profile=false\nhint: kubectl kiln why pod/private -n {shop}" in empty

    memory = steps(cluster, "why", "deploy/web", "-n", shop, "--type=inuse_space", status=1)
    assert "/debug/pprof" in memory["samples"]["fix"]


def test_capture_writes_the_result_at_the_higher_rate(cluster, shop, tmp_path):
    flags = ["--duration=3s", "--warmup=1s", "--frequency=5000", f"--out={tmp_path}/web.pb.gz"]
    progress = cluster.kiln("capture", "deploy/web", "-n", shop, *flags).stderr
    assert "caps the frequency at 999 Hz" in progress
    top = json.loads(cluster.kiln("top", tmp_path / "web.pb.gz", "-ojson").stdout)
    assert "shop_heavy" in [row["name"] for row in top["functions"][:2]]
    # Until the agent has changed the rate, a sample weighs the old period. The periods' least
    # common multiple is hours, so the total tells how many such samples there were.
    fast, slow = 10**9 // 999, 10**9 // 49
    assert any((top["total"] - early) % fast == 0 for early in range(0, top["total"] // 2, slow))


def test_the_cap_is_told_before_the_sampling(cluster, shop):
    flags = ["--warmup=10m", "--frequency=5000"]
    with started(cluster, "capture", "deploy/web", "-n", shop, *flags) as capture:
        lines = [capture.stderr.readline() for _ in range(2)]
        capture.send_signal(signal.SIGINT)
        assert capture.wait() == 1
    assert lines[1] == "warning: this cluster caps the frequency at 999 Hz\n"


def test_ctrl_c_cancels_a_capture(cluster, shop):
    with started(cluster, "capture", "deploy/web", "-n", shop, "--duration=10m") as capture:
        name = capture.stderr.readline().split()[-1]
        assert any(line.startswith("Sampling 1 pod at 999 Hz") for line in capture.stderr)
        capture.send_signal(signal.SIGINT)
        assert (capture.stderr.read(), capture.wait()) == ("error: the capture was cancelled\n", 1)
    assert "NotFound" in cluster.kubectl("-n", shop, "get", name, status=1).stderr


def test_a_capture_that_cannot_work_gives_the_cause(cluster, shop):
    assert "no Deployment wbe" in cluster.kiln("capture", "deploy/wbe", "-n", shop, status=1).stderr
    refusal = cluster.kiln("capture", "pod/private", "-n", shop, status=1).stderr
    assert "error: the capture failed: " in refusal
    assert "opt" in refusal


def declare_running(cluster, namespace, name):
    """A pod on a node that does not exist, so that no kubelet contradicts its status."""
    cluster.apply(workloads.pod(namespace, name, workloads.burner("shop"), nodeName="nowhere"))
    patch = ["--subresource=status", "--type=merge", '--patch={"status": {"phase": "Running"}}']
    cluster.kubectl("-n", namespace, "patch", "pod", name, *patch)


def test_why_and_capture_name_a_node_without_an_agent(cluster, shop):
    declare_running(cluster, shop, "far")
    why = ["why", "far", "-n", shop]
    agent = wait_for(lambda: steps(cluster, *why, status=1).get("agent"), "mark on the pod")
    assert agent["message"] == "there is no agent on node nowhere"
    assert "agent" in cluster.kiln("capture", "far", "-n", shop, status=1).stderr
    cluster.kubectl("-n", shop, "delete", "pod/far", "--force")


@pytest.fixture
def only_crds(control_plane):
    crds = ROOT / "charts/kiln/crds"
    control_plane.kubectl("apply", "-f", crds)
    control_plane.kubectl("wait", "--for=condition=Established", "-f", crds)
    yield control_plane
    control_plane.kubectl("delete", "-f", crds)


def test_why_tells_a_missing_policy_from_a_missing_controller(only_crds):
    cluster = only_crds
    with workloads.namespace(cluster, "unmarked") as name:
        declare_running(cluster, name, "web")
        why = ["why", "web", "-n", name, "--kiln-namespace", name]
        assert "no ProfilingPolicy selects" in steps(cluster, *why, status=1)["policy"]["message"]

        cluster.apply(workloads.resource("kiln.dev/v1alpha1", "ProfilingPolicy", name, "all", {}))
        found = steps(cluster, *why, status=1)
        assert found["policy"]["message"] == f"{name}/all selects it"
        assert "no controller is ready" in found["label"]["message"]


def test_kubectl_completes_resources_through_the_plugin(cluster, shop):
    lines = cluster.kubectl("__complete", "kiln", "top", "-n", shop, "deploy/").stdout.split()
    assert lines == ["deploy/web", ":4"]


def test_check_finds_what_would_stop_an_installation(control_plane):
    cluster = control_plane
    with workloads.namespace(cluster, "locked") as name:
        check = ["check", "--kiln-namespace", name]
        fresh = steps(cluster, "check", "--kiln-namespace=not-made-yet")
        assert (fresh["admission"]["verdict"], fresh["permissions"]["verdict"]) == ("ok", "ok")

        cluster.kubectl("label", "namespace", name, "pod-security.kubernetes.io/enforce=baseline")
        found = steps(cluster, *check, status=1)
        assert found["admission"]["verdict"] == "fail"

        cluster.run("sh", "-c", found["admission"]["fix"])
        wait_for(lambda: not cluster.kiln(*check, status=None).returncode, "clean check")
