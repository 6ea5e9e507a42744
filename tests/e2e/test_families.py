"""IPv4, IPv6 and both, on the loopback of a network namespace. `make test-ipv6` has clusters."""

import ctypes
import http.client
import json
from pathlib import Path

import pytest
from clickhouse.servers import Server
from cluster.harness.cluster import CLONE_NEWNET, enter_network
from support.collector import Collector
from support.fake_pods import FakePods
from support.programs import BIN, BUILD, TESTED, kiln, needs_root, run, wait_for

pytestmark = needs_root

WITHOUT_IPV6 = BUILD / "drivers/without_ipv6"
POD_V4, POD_V6 = "127.0.0.9", "fd00::9"


@pytest.fixture(autouse=True)
def network():
    with open("/proc/thread-self/ns/net") as own:
        assert ctypes.CDLL(None).unshare(CLONE_NEWNET) == 0
        try:
            run("ip", "link", "set", "lo", "up")
            run("ip", "address", "add", POD_V6, "dev", "lo", "nodad")
            yield
        finally:
            enter_network(own.fileno())


def on_every_address(folder, *flags, port=7070, prefix=()):
    """As the chart starts it."""
    collector = Collector(folder, "--no-auth", *flags, prefix=prefix)
    collector.address = f":{port}"
    return collector


def websocket_outcome(url, prefix=()):
    """Only a collector that has upgraded the connection can refuse the message."""
    settings = {"url": url, "path": "/api/v1/agent", "send": 1}
    return run(*prefix, TESTED / "drivers/websocket_client", json.dumps(settings)).stdout


def check_clients(host, prefix=()):
    url = f"http://{host}:7070"
    status = run(*prefix, BIN / "kiln", "status", "--collector", url, "-ojson").stdout
    assert json.loads(status)["store"]["engine"] == "embedded"
    assert "closed the connection" in websocket_outcome(url, prefix)


@pytest.mark.parametrize("bindv6only", ["0", "1"])
def test_one_listener_takes_both_families(tmp_path, bindv6only):
    Path("/proc/sys/net/ipv6/bindv6only").write_text(bindv6only)
    with on_every_address(tmp_path):
        for host in ("127.0.0.1", "[::1]", "localhost"):
            check_clients(host)


def test_ipv4_works_where_the_interfaces_have_no_ipv6(tmp_path):
    Path("/proc/sys/net/ipv6/conf/all/disable_ipv6").write_text("1")
    with on_every_address(tmp_path):
        for host in ("127.0.0.1", "localhost"):
            check_clients(host)


def test_ipv4_works_where_the_kernel_has_no_ipv6(tmp_path):
    with on_every_address(tmp_path, prefix=[WITHOUT_IPV6]) as collector:
        assert collector.address == "0.0.0.0:7070"
        for host in ("127.0.0.1", "localhost"):
            check_clients(host, prefix=[WITHOUT_IPV6])


def test_a_push_from_either_address_of_a_pod_gets_its_labels(tmp_path):
    pod = {
        "metadata": {"namespace": "shop", "name": "web", "uid": "1"},
        "status": {"phase": "Running", "podIPs": [{"ip": "fd00:0:0::9"}, {"ip": POD_V4}]},
    }

    def pod_of_push(host, source):
        service = f"app{next(numbers)}"
        connection = http.client.HTTPConnection(host, 7070, source_address=(source, 0))
        connection.request("POST", f"/ingest?name={service}", b"a;b 1")
        assert connection.getresponse().status == 200
        connection.close()
        words = [f'{{service="{service}"}}', "--collector=http://[::1]:7070", "--to=now+1m"]
        (profile,) = json.loads(kiln("list", *words, "-ojson").stdout)["profiles"]
        return profile["labels"].get("pod")

    numbers = iter(range(10**6))
    with (
        FakePods(tmp_path) as pods,
        on_every_address(tmp_path / "data", "--watch-pods", "--kubeconfig", pods.kubeconfig),
    ):
        pods.tell(pod)
        assert wait_for(lambda: pod_of_push("::1", POD_V6), "pod") == "web"
        assert pod_of_push("127.0.0.1", POD_V4) == "web"
        assert pod_of_push("127.0.0.1", "127.0.0.1") is None


def test_collectors_link_over_ipv6(tmp_path):
    def peers(collector):
        collector.url = f"http://[::1]:{collector.address.rpartition(':')[2]}"
        return {
            each["address"] for each in collector.get("status")["collectors"] if not each["error"]
        }

    with Server(tmp_path, "::1") as server:
        flags = [*server.flags, f"--peer-address={POD_V6}"]
        with (
            on_every_address(None, *flags) as first,
            on_every_address(None, *flags, port=7071) as second,
        ):
            both = {f"[{POD_V6}]:7070", f"[{POD_V6}]:7071"}
            wait_for(lambda: peers(first) == peers(second) == both, "links")
