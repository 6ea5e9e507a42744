"""Which pod a push is taken to be from. tests/cluster/test_pushing.py has real pods and tokens."""

import http.client
import itertools
import json
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from urllib.parse import urlencode

import pytest
from support.collector import Collector
from support.fake_agent import SECOND, FakeAgent, Series, window_start
from support.fake_pods import FakePods
from support.programs import wait_for

NUMBERS = itertools.count()
HOSTS = itertools.count(2)  # apart, since waiting for a pod uses up any amount of NUMBERS
UNPLACED = {"source": "push"}
WEB = {"service": "storefront", "workload": "web", "workloadKind": "Deployment", "revision": "4"}


def new_address():
    return f"127.0.0.{next(HOSTS)}"


def pod(name, *addresses, namespace="shop", target=WEB, started=-3600, phase="Running", **spec):
    metadata = {"namespace": namespace, "name": name, "uid": f"uid-{next(NUMBERS)}"}
    if target:
        metadata["annotations"] = {"kiln.dev/target": json.dumps(target)}
    start = datetime.fromtimestamp(window_start(started), UTC).isoformat()
    return {
        "metadata": metadata,
        "spec": {"nodeName": "n1", "containers": [{"name": "app", "image": "web:1.2"}], **spec},
        "status": {"phase": phase, "podIPs": [{"ip": ip} for ip in addresses], "startTime": start},
    }


class Site:
    def __init__(self, api, pods):
        self.api, self.pods = api, pods

    def send(self, address, name, token="all", headers=None, **params):
        host, port = self.api.address.split(":")
        connection = http.client.HTTPConnection(host, int(port), source_address=(address, 0))
        try:
            url = "/ingest?" + urlencode({"name": name, **params})
            connection.request("POST", url, b"a;b 1", {"X-Kiln-Token": token, **(headers or {})})
            answer = connection.getresponse()
            return answer.status, answer.read().decode()
        finally:
            connection.close()

    def labels(self, address="127.0.0.1", tags="", **options):
        """Pushes under a new name, which stays its service, and returns the other labels."""
        service = f"app{next(NUMBERS)}"
        assert self.send(address, f"{service}{{{tags}}}", **options) == (200, "")
        query = f'{{service="{service}"}}'
        (profile,) = self.api.get("profiles", query=query, from_="now-2h", to="now+1m")["profiles"]
        return {name: value for name, value in profile["labels"].items() if name != "service"}

    def tell(self, *pods, change="MODIFIED"):
        """Returns once the collector has heard."""
        for each in pods:
            self.pods.tell(each, change)
        address = new_address()
        self.pods.tell(pod(f"mark-{address}", address))
        wait_for(lambda: "pod" in self.labels(address), "pod", interval=0.01)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pods")
    (folder / "tokens").write_text("all\nbank bank\nboth bank shop\n")
    with FakePods(folder) as pods:
        flags = ["--token-file", folder / "tokens", "--watch-pods", "--kubeconfig", pods.kubeconfig]
        with Collector(folder / "data", *flags, token="all") as api:
            yield Site(api, pods)


@pytest.fixture(scope="module")
def web(site):
    address = new_address()
    site.tell(pod("web-1", address, "fd00:0:0::A"))
    return address


def test_a_push_gets_its_pods_labels_and_keeps_its_service_and_session(site, web):
    assert site.labels(web, "__session_id__=7,region=eu") == {
        "namespace": "shop",
        "pod": "web-1",
        "node": "n1",
        "container": "app",
        "image": "web:1.2",
        "version": "1.2",
        "workload": "web",
        "workload_kind": "Deployment",
        "revision": "4",
        "session": "7",
        "region": "eu",
        "source": "push",
    }


def test_a_push_is_not_added_to_the_agents_samples_and_is_found_by_its_own_name(site, web):
    start = window_start(-300)
    labels = {"namespace": "shop", "pod": "web-1", "container": "app", "workload": "web"}
    with FakeAgent(site.api.url, headers=site.api.headers) as agent:
        series = Series(labels | {"service": "storefront", "source": "ebpf"})
        agent.send_window(start, {series: {"main;work": SECOND}})
    assert site.send(web, "checkout", **{"from": start, "until": start + 10}) == (200, "")
    span = {"from_": start, "to": start + 10}
    assert site.api.stacks('{workload="web"}', **span) == {"main;work": SECOND}
    assert site.api.stacks('{service="checkout"}', **span) == {"a;b": 10**7}


def test_a_tag_wins_unless_it_would_hide_the_workload(site, web):
    labels = site.labels(web, "version=mine,revision=abc")
    assert (labels["version"], labels["revision"], labels["exported_revision"]) == (
        "mine",
        "4",
        "abc",
    )


def test_a_push_with_no_service_takes_its_pods(site, web):
    assert site.send(web, "unknown_service") == (200, "")
    assert site.api.stacks('{service="storefront", source="push"}', to="now+1m") == {"a;b": 10**7}


def test_a_pod_counts_only_where_the_token_may_write(site, web):
    assert site.labels(web, token="both")["pod"] == "web-1"
    assert site.labels(web, token="bank") == UNPLACED | {"namespace": "bank"}
    assert site.send(web, "x{namespace=shop,pod=web-1}", token="bank")[0] == 403


def test_tags_that_name_another_pod_are_believed(site, web):
    site.tell(pod("db-0", new_address(), namespace="bank", target={"workload": "db"}))
    assert site.labels(web, "namespace=bank,pod=db-0")["workload"] == "db"
    assert site.labels(web, "pod=db-0", token="bank")["workload"] == "db"
    assert site.labels(web, "namespace=bank") == UNPLACED | {"namespace": "bank"}
    assert site.labels(web, "pod=elsewhere") == UNPLACED | {"pod": "elsewhere"}
    assert site.labels(web, "pod=web-1")["namespace"] == "shop"


@pytest.mark.parametrize(
    "headers",
    [
        {"X-Forwarded-For": "127.0.1.1"},
        {"X-Forwarded-For": "fd00::a, 127.0.1.1"},
        {"Forwarded": "for=unknown"},
        {"Via": "1.1 squid"},
        {"X-Alloy-Id": "7"},
    ],
)
def test_a_proxy_or_a_relay_is_not_taken_for_the_sender(site, web, headers):
    assert site.labels(web, headers=headers) == UNPLACED


def test_a_proxy_may_name_its_client_in_either_family(site, web):
    for client in (web, f"::ffff:{web}", "fd00::a"):
        assert site.labels(headers={"X-Forwarded-For": client})["pod"] == "web-1"


def test_a_nodes_address_and_the_collectors_own_name_no_pod(site):
    node = new_address()
    site.tell(pod("daemon", node, hostNetwork=True), pod("collector", "127.0.0.1"))
    assert site.labels(node) == site.labels("127.0.0.1") == UNPLACED


def test_an_address_that_changed_hands_names_the_pod_that_had_it_then(site):
    address = new_address()
    old, new = pod("old", address), pod("new", address, started=-60)
    site.tell(old, new, pod("done", address, started=-30, phase="Succeeded"))
    assert site.labels(address)["pod"] == "new"
    site.tell(old, change="DELETED")
    assert site.labels(address, **{"from": "now-10m", "until": "now-9m"})["pod"] == "old"
    assert site.labels(address, **{"from": "now-90m", "until": "now-89m"}) == UNPLACED

    site.tell(new, change="DELETED")
    assert site.labels(address, **{"from": "now-15s", "until": "now"})["pod"] == "new"
    assert site.labels(address) == UNPLACED


def test_a_name_that_is_used_again_gives_each_push_its_own_revision(site):
    site.tell(pod("db-1", target={"revision": "a"}))
    site.tell(pod("db-1", target={"revision": "b"}, started=-60))
    tags = "namespace=shop,pod=db-1"
    assert site.labels(tags=tags)["revision"] == "b"
    assert site.labels(tags=tags, **{"from": "now-5m", "until": "now-4m"})["revision"] == "a"


def test_a_push_waits_for_a_pod_that_the_watch_has_yet_to_tell_of(site):
    with ThreadPoolExecutor() as pool:
        labels = pool.submit(site.labels, headers={"X-Forwarded-For": "192.0.2.7"})
        time.sleep(0.1)
        site.pods.tell(pod("quick", "192.0.2.7"))
        assert labels.result()["pod"] == "quick"


def test_a_pod_that_is_not_profiled_has_the_workload_that_its_owner_implies(site):
    address = new_address()
    plain = pod("api-5d8-x", address, target=None)
    plain["metadata"]["labels"] = {"pod-template-hash": "5d8"}
    owner = {"kind": "ReplicaSet", "name": "api-5d8", "controller": True}
    plain["metadata"]["ownerReferences"] = [owner]
    site.tell(plain)
    expected = {"workload": "api", "workload_kind": "Deployment", "revision": "5d8"}
    assert site.labels(address).items() >= expected.items()


def test_the_container_is_named_only_where_it_can_be_known(site):
    app, proxy = {"name": "app", "image": "a:1"}, {"name": "proxy", "image": "p:2"}
    set_up = app | {"env": [{"name": "PYROSCOPE_SERVER_ADDRESS"}]}
    for spec, tags, expected in [
        ({"containers": [proxy, app]}, "", (None, None)),
        ({"containers": [proxy, app]}, "container=app", ("app", "a:1")),
        ({"containers": [proxy, set_up]}, "", ("app", "a:1")),
        ({"containers": [app], "initContainers": [proxy]}, "", ("app", "a:1")),
        (
            {"containers": [app], "initContainers": [proxy | {"restartPolicy": "Always"}]},
            "",
            (None, None),
        ),
    ]:
        address = new_address()
        site.tell(pod(f"two-{address}", address, **spec))
        labels = site.labels(address, tags)
        assert (labels.get("container"), labels.get("image")) == expected


def test_the_memory_of_hosts_that_are_no_pods_is_added(site):
    start = window_start(-120)
    for address in (new_address(), new_address()):
        assert (
            site.send(address, "vm.inuse_space", **{"from": start, "until": start + 10})[0] == 200
        )
    assert site.api.stacks('{service="vm"}', from_=start, to=start + 10) == {"a;b": 2}


def test_a_snapshot_does_not_reach_back_before_its_pod(site):
    address, new = new_address(), pod("young", started=-60)
    new["status"]["podIP"] = address
    site.tell(new)
    assert site.send(address, "young.inuse_space", **{"from": "now-5m", "until": "now"})[0] == 200
    (profile,) = site.api.get("profiles", query='{pod="young"}', type="inuse_space")["profiles"]
    assert datetime.fromisoformat(profile["from"]) == datetime.fromisoformat(
        new["status"]["startTime"]
    )


def test_too_many_labels_with_the_pods_are_refused(site, web):
    tags = ",".join(f"t{number}=1" for number in range(60))
    status, text = site.send(web, f"crowded{{{tags}}}")
    assert (status // 100, "send fewer tags" in text) == (4, True)


def test_a_push_is_kept_with_a_warning_where_pods_cannot_be_watched(tmp_path):
    with (
        FakePods(tmp_path, status=403) as pods,
        Collector(tmp_path / "data", "--watch-pods", "--kubeconfig", pods.kubeconfig) as api,
    ):
        wait_for(lambda: "cannot watch" in api.log, "refusal")
        assert b"cannot watch pods" in api.call("POST", "/ingest", body=b"a;b 1", name="blind")
        assert api.stacks('{service="blind"}', to="now+1m") == {"a;b": 10**7}
