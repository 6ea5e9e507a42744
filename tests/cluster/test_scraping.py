"""A real Go service, scraped by the collector that the chart installs."""

import json

import pytest
from cluster.harness import workloads
from cluster.harness.scraping import Shop, go_pod
from support.programs import wait_for

KEPT = 64 << 20


@pytest.fixture(scope="module")
def shop(release):
    """`web` is named by a policy, and the others by their annotations."""
    cluster = release.cluster
    with workloads.namespace(cluster, "scrape") as name:
        profiles = ["heap", "allocs", "goroutine", "mutex", "block", "cpu"]
        scrape = [{"port": "pprof", "interval": "1s", "profiles": profiles}]
        policy = {"selector": {"matchLabels": {"app": "web"}}, "scrape": scrape}
        cluster.apply(
            workloads.resource("kiln.dev/v1alpha1", "ProfilingPolicy", name, "go", policy),
            go_pod(name, "web", ":6060"),
            go_pod(name, "shy", "localhost:6060", port="6060", interval="1s"),
            go_pod(
                name, "tls", "localhost:6060", ":6443", port="6443", scheme="https", interval="1s"
            ),
        )
        cluster.kubectl(
            "-n", name, "wait", "--for=condition=Ready", "pods", "--all", "--timeout=2m"
        )
        shop = Shop(release, name)
        shop.await_scrapes(1)
        yield shop


def test_snapshots_are_not_summed_over_time(shop):
    shop.await_scrapes(1)
    assert shop.total("goroutines", "main.parked") == 7


def test_locks_and_cpu_come_when_they_are_asked_for(shop):
    shop.visit("/contend")
    wait_for(lambda: shop.total("block_contentions", "main.contend"), "block profile", interval=0.5)
    wait_for(lambda: shop.visit("/spin") and shop.total("cpu", "main.spin"), "CPU profile")
    assert shop.total("block_contentions", "main.contend") == 1
    assert shop.total("mutex_contentions", "sync.(*Mutex).Unlock") >= 1


def test_scraped_profiles_have_the_labels_of_the_agents(shop):
    def labels(source):
        # The samples of the pod's sandbox have no container.
        selector = f'{{pod="web", container="main", source="{source}"}}'
        listed = shop.cluster.kiln("list", selector, "-n", shop.namespace, "-ojson", status=None)
        profiles = json.loads(listed.stdout)["profiles"] if listed.returncode == 0 else []
        return profiles and profiles[0]["labels"]

    sampled = wait_for(lambda: shop.visit("/spin") and labels("ebpf"), "samples", timeout=180)
    assert wait_for(lambda: labels("scrape"), "scraped CPU") == sampled | {"source": "scrape"}


def test_https_is_scraped_whatever_the_certificate(shop):
    def parked():
        top = shop.release.top('{pod="tls"}', "-n", shop.namespace, "--type=goroutines")
        return {row["name"]: row["total"] for row in top["functions"]}.get("main.parked")

    assert wait_for(parked, "scrape over TLS", interval=0.5) == 7
    assert shop.endpoints("tls")[0]["url"].startswith("https://")


def test_a_url_is_a_source(shop):
    words = ["top", shop.url("/debug/pprof/goroutine"), "--limit=0", "-ojson"]
    functions = json.loads(shop.cluster.kiln(*words).stdout)["functions"]
    assert {row["name"]: row["total"] for row in functions}["main.parked"] == 7


def test_allocations_count_once_across_scrapes_and_a_restart(shop):
    def allocated():
        return shop.total("alloc_space", "main.keepMemory") // (1 << 20)

    shop.visit("/keep")
    wait_for(lambda: allocated() >= 64, "allocations", interval=0.5)
    shop.await_scrapes(2)
    assert allocated() == 64
    assert 0 < shop.total("inuse_space", "main.keepMemory") < KEPT * 1.01

    shop.visit("/exit", status=None)
    wait_for(lambda: shop.visit("/keep", status=None), "restart", timeout=180, interval=0.5)
    wait_for(lambda: allocated() >= 128, "allocations after the restart", interval=0.5)
    shop.await_scrapes(2)
    assert allocated() == 128
    assert shop.why("web", "--type=alloc_space", status=0)["scrape"]["verdict"] == "ok"


def test_why_names_a_service_that_listens_only_on_localhost(shop):
    wait_for(lambda: any(e["error"] for e in shop.endpoints("shy")), "scrape error")
    step = shop.why("shy", "--type=inuse_space", status=1)["scrape"]
    assert "Connection refused" in step["message"]
    assert "only on localhost" in step["fix"] and 'Listen on ":6060"' in step["fix"]
    assert f"pod {shop.namespace}/shy: heap: " in shop.cluster.kiln("status").stdout
