"""The chart with two collectors on a real ClickHouse, moved there from the embedded store."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from clickhouse.servers import Server
from cluster.harness import workloads
from cluster.harness.release import NAMESPACE
from cluster.harness.scraping import Shop, go_pod
from support.collector import Collector, Subscriber
from support.programs import host_port, wait_for

PASSWORD = "it's a secret"


@pytest.fixture(scope="module")
def shop(release, tmp_path_factory):
    """`web` is scraped, each node has a `burner`, and `kept` was uploaded before the move."""
    cluster, folder = release.cluster, tmp_path_factory.mktemp("replicas")
    with (
        workloads.namespace(cluster, "replicas") as name,
        cluster.network(),
        Server(folder / "clickhouse", cluster.control_plane_ip, PASSWORD) as server,
    ):
        (folder / "kept.folded").write_text("main;work 41\nmain 1\n")
        cluster.kiln("upload", folder / "kept.folded", "-n", name, "--label", "service=kept")
        secret = {"apiVersion": "v1", "kind": "Secret"}
        secret["metadata"] = {"namespace": NAMESPACE, "name": "clickhouse"}
        secret["stringData"] = {"user": "default", "password": PASSWORD}
        cluster.apply(
            secret,
            go_pod(name, "web", ":6060", port="6060", interval="1s"),
            workloads.deployment(name, "burner", workloads.burner("cart"), replicas=2),
        )
        clickhouse = {"url": server.url, "secret": "clickhouse", "userKey": "user", "migrate": True}
        values = folder / "values.json"
        values.write_text(json.dumps({"collector": {"replicas": 2, "clickhouse": clickhouse}}))
        try:
            assert "logs --follow job/kiln-migrate-" in release.install("-f", values, "--no-hooks")
            yield Shop(release, name)
        finally:
            release.install("--no-hooks")


def collectors(release):
    """By address, once both are ready and linked."""
    token = release.token()

    def linked():
        pods = [p for p in release.pods("collector") if "deletionTimestamp" not in p["metadata"]]
        if [p["status"].get("containerStatuses", [{}])[0].get("ready") for p in pods] != [True] * 2:
            return None
        found = {}
        for pod in pods:
            api = Collector(None, token=token)
            api.address, api.pod = host_port(pod["status"]["podIP"], 7070), pod["metadata"]["name"]
            api.url = f"http://{api.address}"
            found[api.address] = api
        answering = [
            {each["address"] for each in api.get("status")["collectors"] if not each["error"]}
            for api in found.values()
        ]
        return answering == [set(found)] * 2 and found

    return wait_for(linked, "two linked collectors", timeout=120, interval=0.5)


@pytest.fixture(scope="module", autouse=True)
def capture(shop):
    """Runs beside the other tests, as it mostly waits."""
    ready = ["--for=condition=Ready", "pods", "--all", "--timeout=110s"]
    shop.cluster.kubectl("-n", shop.namespace, "wait", *ready)
    words = ["deploy/burner", "-n", shop.namespace, "--duration=4s", "-ojson"]
    with ThreadPoolExecutor() as pool:
        yield pool.submit(shop.cluster.kiln, "capture", *words, status=None)


def test_each_collector_knows_and_streams_every_node(shop):
    def connected(api):
        return sorted(agent["node"] for agent in api.get("status")["agents"] if agent["connected"])

    for api in collectors(shop.release).values():
        wait_for(lambda api=api: connected(api) == shop.cluster.nodes, "agents", timeout=120)
        for node in shop.cluster.nodes:
            with api.websocket() as socket:
                # The store has nothing of so short a window.
                query = f'{{namespace="{shop.namespace}", service="burner", node="{node}"}}'
                live = Subscriber(socket, query, window="3s")
                wait_for(lambda live=live: live.receive()["total"], f"samples of {node}")


def test_the_old_volume_is_copied(shop):
    job = ["job", "-l", "app.kubernetes.io/component=migrate"]
    shop.cluster.kubectl(
        "-n", NAMESPACE, "wait", "--for=condition=Complete", *job, "--timeout=110s"
    )
    for route in ([], ["--port-forward"]):
        assert shop.release.top('{service="kept"}', "-n", shop.namespace, *route)["total"] == 42


def test_one_collector_scrapes_a_pod_and_a_handover_counts_nothing_twice(shop):
    def allocated():
        return shop.total("alloc_space", "main.keepMemory") // (1 << 20)

    def scraper():
        """The same on both, and the only one to scrape. No other pod asks for it."""
        apis = collectors(shop.release)
        shop.await_scrapes(1)
        before = {address: api.metric("kiln_scrapes_total") for address, api in apis.items()}
        shop.await_scrapes(1)
        (owner,) = (a for a, api in apis.items() if api.metric("kiln_scrapes_total") > before[a])
        for api in apis.values():
            (endpoint,) = api.get("status")["scrapes"]["endpoints"]
            assert (endpoint["collector"], bool(endpoint["last_success"])) == (owner, True)
        return apis[owner]

    first = scraper()
    shop.visit("/keep")
    wait_for(lambda: allocated() >= 64, "allocations", interval=0.5)

    shop.cluster.kubectl("-n", NAMESPACE, "delete", "pod", first.pod)
    assert scraper().pod != first.pod
    assert allocated() == 64
    shop.visit("/keep")
    wait_for(lambda: allocated() >= 128, "allocations after the handover", interval=0.5)
    assert allocated() == 128
    assert shop.why("web", "--type=alloc_space", status=0)["scrape"]["verdict"] == "ok"


def test_a_capture_covers_both_nodes_on_either_collector(shop, capture):
    selector = capture.result().stderr.partition("stored as '")[2].partition("'\n")[0]
    assert selector, capture.result().stderr
    for api in collectors(shop.release).values():

        def nodes(api=api):
            return api.get("labels", name="node", query=selector)["values"]

        wait_for(lambda: nodes() == shop.cluster.nodes, "samples of both nodes")


def test_a_drain_may_take_one_collector(shop):
    def budget():
        status = shop.cluster.get("-n", NAMESPACE, "pdb/kiln-collector")["status"]
        return status["expectedPods"], status["disruptionsAllowed"]

    wait_for(lambda: budget() == (2, 1), "budget for one of two")
