"""Only an agent's profiles are the node's. test_every_route.py hides them from teams, and
tests/cluster/test_agent.py samples them."""

import gzip
import json

import pytest
from support.collector import Collector, Subscriber
from support.every_route import CPU, QUERIER, connect_call
from support.fake_agent import FakeAgent, Series, message_classes, window_start
from support.pprof import pprof_of
from support.programs import kiln, wait_for

KUBELET = '{node_unit="kubelet.service"}'
CLAIM = {"node": "n1", "node_unit": "kubelet.service", "service": "kubelet.service"}
RANGE = {"from_": "now-10m", "to": "now+1m"}


def with_sample_label():
    profile = message_classes("proto/pprof.proto")["pprof.Profile"]()
    profile.ParseFromString(gzip.decompress(pprof_of({"main;posing": [5]})))
    profile.strings.extend([b"node_unit", b"kubelet.service"])
    profile.samples[0].labels.add(name=len(profile.strings) - 2, text=len(profile.strings) - 1)
    return gzip.compress(profile.SerializeToString())


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    """The writer may write anything that a writer can."""
    with Collector(tmp_path_factory.mktemp("units")) as api:
        with FakeAgent(api.url) as agent:
            agent.send_window(window_start(-30), {Series(CLAIM): {"main;sync_pods": 10**9}})
        for tag in ("node_unit", "node.unit"):
            name = f"kubelet.service{{node=n1,{tag}=kubelet.service}}"
            api.call("POST", "/ingest", body=b"main;posing 1\n", name=name)
        api.upload(pprof_of({"main;posing": [5]}), **CLAIM)
        api.upload(with_sample_label(), service="kubelet.service")
        api.call("POST", "/ingest", body=with_sample_label(), name="app", format="pprof")
        wait_for(lambda: "main;sync_pods" in api.stacks(**RANGE), "the agent's window")
        yield api


def test_no_push_upload_or_sample_label_passes_for_a_unit(api):
    assert api.stacks(KUBELET, **RANGE) == {"main;sync_pods": 10**9}
    assert list(api.stacks('{node_unit=""}', **RANGE)) == ["main;posing"]
    assert list(api.stacks('{exported_node_unit="kubelet.service"}', **RANGE)) == ["main;posing"]
    assert api.get("labels", name="node_unit", query='{source!="ebpf"}', **RANGE)["values"] == []

    request = connect_call(profileTypeID=CPU, labelSelector=KUBELET)
    graph = api.call("POST", QUERIER + "SelectMergeStacktraces", **request)["flamegraph"]
    assert ("sync_pods" in graph["names"], "posing" in graph["names"]) == (True, False)
    with api.websocket() as socket:
        Subscriber(socket, KUBELET, window="10m").wait_for({"main;sync_pods": 10**9})


def test_grouping_by_unit_counts_only_the_agents_samples(api):
    words = ["top", "{}", "--by=node_unit", "--to=now+1m", f"--collector={api.url}", "-ojson"]
    groups = json.loads(kiln(*words).stdout)["rows"]
    assert {group["value"]: group["total"] for group in groups}["kubelet.service"] == 10**9
