"""From pods on two nodes, through the agents and the collector, to a user's tools."""

import json
import re
import signal
import time
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
import yaml
from cluster.harness import workloads
from cluster.harness.workloads import burner, container_cgroup, cpu_seconds, signal_all
from support.programs import ROOT, needs_program, run, wait_for

FREQUENCY = 49  # the chart's default
SAMPLES = 1500


def self_times(top):
    return {function["name"]: function["self"] for function in top["functions"]}


def burners_in(top):
    return {name.removesuffix("_heavy") for name in self_times(top) if name.endswith("_heavy")}


@pytest.fixture(scope="module")
def store(release):
    """A namespace in which all the workloads start together, so that the tests share the wait."""
    cluster = release.cluster
    with workloads.namespace(cluster, "store") as namespace:
        private = workloads.pod(namespace, "private", burner("billing"))
        private["metadata"]["annotations"] = {"kiln.dev/profile": "false"}
        # It burns only once signalled, which is after its agent knows of it.
        gate = "trap 'exec burner shop' USR1; while :; do read -t 1 <> <(:); done"
        measured = {**burner(""), "command": ["bash", "-c", gate]}
        static = cluster.state / "node1/static-pods/static.yaml"
        static.write_text(yaml.dump(workloads.pod(namespace, "static", burner("search"))))
        cluster.apply(
            # First, or a pod's first samples could have its workload's name as their service.
            workloads.service(namespace, "storefront", app="shop"),
            workloads.service(namespace, "basket", app="cart"),
            private,
            workloads.pod(namespace, "measured", measured),
            workloads.deployment(namespace, "shop", burner("shop", container="web"), replicas=2),
            workloads.deployment(namespace, "cart", burner("cart", container="api")),
        )
        cluster.rollout(namespace, "deployment/shop", "deployment/cart")
        ready = ["wait", "--for=condition=Ready", "--timeout=120s", "pod/private", "pod/measured"]
        cluster.kubectl("-n", namespace, *ready)

        def top(source, *options):
            return release.top(source, "-n", namespace, *options)

        def pods(app):
            return cluster.get("-n", namespace, "pods", "-l", f"app={app}")["items"]

        for each in pods("shop") + pods("cart"):
            source = f"pod/{each['metadata']['name']}"
            wait_for(lambda s=source: burners_in(top(s)), f"samples of {source}", 120, interval=1)
        cgroup = container_cgroup(cluster, cluster.get("-n", namespace, "pod/measured"))
        signal_all(cgroup, signal.SIGUSR1)
        yield SimpleNamespace(namespace=namespace, top=top, pods=pods, measured=cgroup)
        static.unlink()


def test_each_deployment_appears_only_under_its_own_labels(store):
    for app, service, container in (("shop", "storefront", "web"), ("cart", "basket", "api")):
        sources = [f"deploy/{app}", f"svc/{service}", f'{{service="{service}"}}']
        for source in (*sources, f'{{container="{container}"}}'):
            assert burners_in(store.top(source)) == {app}, source
        for pod in store.pods(app):
            name, node = pod["metadata"]["name"], pod["spec"]["nodeName"]
            assert burners_in(store.top(f'{{pod="{name}", node="{node}"}}')) == {app}
            assert store.top(f'{{pod="{name}", node!="{node}"}}')["total"] == 0
    assert "cart" not in burners_in(store.top('{service!="basket"}'))


def test_a_static_pod_is_profiled(store):
    found = wait_for(lambda: burners_in(store.top("pod/static-node1")), "samples", interval=1)
    assert found == {"search"}


def test_a_job_that_lives_two_seconds_is_profiled(cluster, store):
    brief = burner("search", seconds=2, percent=100)
    cluster.apply(workloads.job(store.namespace, "brief", brief))
    complete = ["wait", "--for=condition=Complete", "--timeout=120s", "job/brief"]
    cluster.kubectl("-n", store.namespace, *complete)
    assert wait_for(lambda: burners_in(store.top("job/brief")), "samples", interval=1) == {"search"}


def next_graph_with(socket, *functions):
    deadline = time.monotonic() + 60
    while True:
        message = json.loads(socket.recv(deadline - time.monotonic()))
        assert message["op"] == "snapshot", message
        if {frame["name"] for frame in message["frames"]}.issuperset(functions):
            return message


def test_a_websocket_client_gets_both_nodes_merged_and_sees_changes(release, figure):
    cluster = release.cluster
    with workloads.namespace(cluster, "live") as namespace, release.websocket() as socket:
        changing = burner("shop,cart,search,billing", percent=25)
        cluster.apply(workloads.deployment(namespace, "live", changing, replicas=2))
        cluster.rollout(namespace, "deployment/live")
        pods = cluster.get("-n", namespace, "pods")["items"]
        assert sorted(pod["spec"]["nodeName"] for pod in pods) == ["node1", "node2"]
        query = f'{{namespace="{namespace}", service="live"}}'
        socket.send(json.dumps({"op": "subscribe", "id": "a", "query": query, "mode": "snapshots"}))
        next_graph_with(socket, "shop_heavy")

        first = container_cgroup(cluster, pods[0])
        delays = []
        for name in ("cart", "search", "billing"):
            signal_all(first, signal.SIGUSR1)
            start = time.monotonic()
            next_graph_with(socket, f"{name}_heavy")
            delays.append(time.monotonic() - start)
        figure("a change reached the WebSocket after " + ", ".join(f"{d:.2f} s" for d in delays))
        assert min(delays) < 3  # the best of three, as the machine may be busy

        # In a short window, each function is now one node's alone.
        request = {
            "op": "subscribe",
            "id": "a",
            "query": query,
            "mode": "snapshots",
            "window": "2s",
        }
        socket.send(json.dumps(request))
        while True:
            graph = next_graph_with(socket, "billing_heavy", "shop_heavy")
            names = [graph["frames"][index]["name"] for index in graph["nodes"]["frame"]]
            if "cart_heavy" not in names:  # so the first node's time in shop has left too
                break
        parents = graph["nodes"]["parent"]
        assert parents[names.index("billing_heavy")] == parents[names.index("shop_heavy")]
        assert graph["total"] == sum(graph["nodes"]["self"])


def test_an_opted_out_pod_appears_nowhere(cluster, release, store):
    private = cluster.get("-n", store.namespace, "pod/private")
    assert cpu_seconds(container_cgroup(cluster, private)) > 0.2
    assert "kiln.dev/target" not in private["metadata"].get("labels", {})
    assert burners_in(store.top("{}")) == {"shop", "cart", "search"}
    assert release.top('{pod="private"}', "-A")["total"] == 0
    targets = cluster.kiln("targets", "-n", store.namespace).stdout
    assert "measured" in targets
    assert "private" not in targets


def test_the_readme_commands_work_on_the_example(cluster, release, tmp_path):
    example = ROOT / "manifests/examples/shop.yaml"
    cluster.kubectl("apply", "-f", example)
    try:
        cluster.rollout("default", "deployment/shop")
        wait_for(lambda: "Perl_pp_sort" in self_times(release.top("deploy/shop")), "samples", 90, 1)
        assert "Perl_" in cluster.kiln("top", "deploy/shop").stdout

        screen = tmp_path / "screen"
        with screen.open("w") as output:
            watch = cluster.popen("kubectl", "kiln", "watch", "deploy/shop", stdout=output)
        try:
            wait_for(lambda: "Perl_" in screen.read_text(), "live table")
        finally:
            watch.send_signal(signal.SIGINT)
        assert watch.wait(30) == 0

        flame = ["flame", '{service="shop"}', "--since", "5m", "--out", "shop.svg"]
        cluster.kiln(*flame, cwd=tmp_path)
        assert "Perl_runops_standard" in "".join(
            ElementTree.parse(tmp_path / "shop.svg").getroot().itertext()
        )
    finally:
        cluster.kubectl("delete", "-f", example, "--wait=false")


@pytest.fixture(scope="module")
def measured(cluster, store):
    """The pod "measured" has burned enough, and is gone: its cgroup's CPU time, and its profile."""
    enough = 1.12 * SAMPLES / FREQUENCY
    wait_for(lambda: cpu_seconds(store.measured) > enough, "CPU time", timeout=900)
    signal_all(store.measured, signal.SIGSTOP)
    accounted, stopped = cpu_seconds(store.measured), time.time()
    cluster.kubectl("-n", store.namespace, "delete", "pod/measured")

    # Windows are stored in order, so a later sample from each node means that all of it is in.
    later = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime((stopped // 10 + 2) * 10))
    time.sleep(max(0, (stopped // 10 + 2) * 10 + 1 - time.time()))
    for node in cluster.nodes:
        source = f'{{node="{node}"}}'
        wait_for(
            lambda s=source: store.top(s, "--from", later)["total"], "later window", interval=1
        )
    return SimpleNamespace(accounted=accounted, top=store.top("pod/measured", "--since=1h"))


def test_cpu_split_and_total_match_the_workload(measured, figure):
    total = measured.top["total"]
    # With their callees: an interrupt is charged to the function that it interrupted.
    times = {function["name"]: function["total"] for function in measured.top["functions"]}
    samples = round(total * FREQUENCY / 1e9)
    heavy, light = (100 * times[name] / total for name in ("shop_heavy", "shop_light"))
    figure(
        f"70/30 workload: {heavy:.1f}/{light:.1f} over {samples} samples; "
        f"{total / 1e9:.2f} s of CPU, and {measured.accounted:.2f} s by its cgroup"
    )
    assert samples >= SAMPLES
    assert (heavy, light) == pytest.approx((70, 30), abs=5)
    assert total / 1e9 == pytest.approx(measured.accounted, rel=0.1)


@needs_program("go")
def test_go_tool_pprof_reads_an_export_with_the_same_totals(cluster, store, measured, tmp_path):
    export = tmp_path / "measured.pb.gz"
    cluster.kiln("export", "pod/measured", "-n", store.namespace, "--since=1h", "--out", export)
    options = ["-top", "-unit=ns", "-nodefraction=0", "-symbolize=none"]
    report = run("go", "tool", "pprof", *options, export, timeout=400).stdout
    assert f" of {measured.top['total']}ns total" in report
    rows = re.findall(r"^ *(\d+)(?:ns)? .*% +(\d+)ns +\S+% +(\w+)$", report, re.MULTILINE)
    theirs = {name: (int(flat), int(cumulative)) for flat, cumulative, name in rows}
    ours = {each["name"]: (each["self"], each["total"]) for each in measured.top["functions"]}
    for name in ("shop_heavy", "shop_light", "serve_request", "main"):
        assert theirs[name] == ours[name]


def test_a_deleted_pods_profile_outlives_it_and_the_collector(release, store, measured):
    assert burners_in(measured.top) == {"shop"}
    claim = release.cluster.get("-n", "kiln", "pvc/data-kiln-collector-0")
    assert claim["status"]["phase"] == "Bound"

    release.restart("collector")
    release.wait()
    after = store.top("pod/measured", "--since=1h")
    assert (after["total"], after["functions"]) == (
        measured.top["total"],
        measured.top["functions"],
    )

    # The agents come back by themselves.
    restarted = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    time.sleep(1)
    wait_for(lambda: store.top("deploy/cart", "--from", restarted)["total"], "samples", interval=1)
