"""What the scenarios cannot reach: the present, and profiles that state no time."""

import time
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest
from support.collector import Subscriber
from support.pprof import pprof_of

from model import feed, scenarios
from model.clients import Api
from model.grafana import TYPE_IDS
from model.truth import ANON, MINUTE, SECOND, WINDOW

NANOSECONDS = 10**9
HALF_A_CORE = scenarios.Load("cpu", {("main", ""): NANOSECONDS // 2})
POD = {"namespace": "shop", "service": "web", "node": "node-1"}


@pytest.fixture
def collector(new_collector):
    with new_collector() as running:
        yield running


def send(collector, parcels):
    feed.send(collector, scenarios.Scenario(1, "edges", 0, 0), parcels, Random(1))


@pytest.mark.parametrize("pods", [1, 4])
def test_a_steady_sum_is_steady_up_to_the_present(collector, pods):
    """Each pod pushes every 5 minutes, and none is due for another two."""
    now, interval = int(time.time()) * SECOND, 5 * MINUTE
    for number in range(pods):
        end, labels = now - (50 + 37 * number) * SECOND, POD | {"pod": f"web-{number}"}
        span = end - 3 * interval, end
        send(collector, scenarios.sdk_parcels(labels, HALF_A_CORE, *span, interval, "rpc"))

    cores = pytest.approx(pods / 2)
    for since in ("now-4m", "now-10m"):
        assert collector.get("ranking", from_=since)["rows"][0]["rate"] == cores
        for step in ("10s", "1m", "5m"):
            points = collector.get("timeline", from_=since, step=step)["lines"][0]["points"]
            known = [point for point in points if point is not None]
            assert points[0] and known == [cores] * len(known)

    request = {"profileTypeID": TYPE_IDS["cpu"], "labelSelector": "{}", "step": 15}
    answer = Api(collector).querier(
        "SelectSeries", start=now - interval, end=now + MINUTE, **request
    )
    for point in answer["series"][0]["points"]:
        assert point["value"] / (15 * NANOSECONDS) == cores


def test_equal_pushes_with_no_time_all_count(collector):
    def push(_):
        collector.call("POST", "/ingest", body=b"main 100", name="job.cpu")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(push, range(80)))
    assert collector.get("query")["total"] == 80 * NANOSECONDS


def test_an_empty_push_is_time_in_which_the_pod_was_idle(collector):
    start = int(time.time()) - 3000
    for since, body in ((start, b"main 6000"), (start + 60, b"")):
        collector.call("POST", "/ingest", body=body, name="job.cpu", from_=since, until=since + 60)
    assert collector.get("ranking")["rows"][0]["rate_per_pod"] == pytest.approx(0.5)


def test_a_file_with_no_time_covers_all_of_its_duration(collector):
    hour = 3600 * NANOSECONDS
    collector.upload(pprof_of({"main": [hour]}, ["cpu/nanoseconds"], duration_nanos=hour))
    points = collector.get("timeline", from_="now-30m", to="now-10m")["lines"][0]["points"]
    assert points == [pytest.approx(1)] * len(points)


def test_only_a_selector_that_lists_sources_adds_them_up(collector):
    end = int(time.time()) * SECOND // WINDOW * WINDOW - 20 * MINUTE
    labels, span = POD | {"pod": "web-0"}, (end - MINUTE, end)
    send(collector, scenarios.agent_parcels(labels, HALF_A_CORE, *span))
    send(collector, scenarios.sdk_parcels(labels, HALF_A_CORE, *span, MINUTE, "rpc"))
    expected = {'!="upload"': 30, '=~".*"': 30, '="ebpf|push"': 60, '=~"ebpf|push"': 60}
    for matcher, seconds in expected.items():
        total = collector.get("query", query=f"{{source{matcher}}}")["total"]
        assert total == seconds * NANOSECONDS


def test_a_filtered_live_view_gets_the_sdks_samples_back_from_an_agent_with_no_names(collector):
    end = int(time.time()) * SECOND // WINDOW * WINDOW - 2 * MINUTE
    labels, span = POD | {"pod": "web-0"}, (end - MINUTE, end)
    unnamed = scenarios.Load("cpu", {(ANON, ""): NANOSECONDS // 2})
    send(collector, scenarios.sdk_parcels(labels, HALF_A_CORE, *span, MINUTE, "rpc"))
    send(collector, scenarios.agent_parcels(labels, unnamed, *span))
    with collector.websocket(max_queue=None) as socket:
        view = Subscriber(socket, "{}", window="10m", show="main")
        for _ in range(60):
            if view.message["total"] == 30 * NANOSECONDS:
                break
            view.receive()
    assert view.stacks() == {"main": 30 * NANOSECONDS}
