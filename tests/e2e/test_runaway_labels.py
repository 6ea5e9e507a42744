"""A label with ever more values is dropped, and nothing else changes. On both stores."""

import contextlib
import json
import time
import uuid

import pytest
from clickhouse.servers import Server
from support.collector import Collector
from support.fake_agent import SECOND, FakeAgent, Series, window_start
from support.pprof import pprof_of
from support.programs import wait_for

LIMIT = 20
DROPPED = "[dropped]"
HEAP = ("alloc_space/bytes", "inuse_space/bytes")
SHOP = '{namespace="shop"}'


@pytest.fixture(autouse=True)
def one_day():
    """The count of series starts again at midnight, UTC."""
    wait_for(lambda: time.time() % 86400 < 86400 - 180, "a new day", timeout=300, interval=1)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("clickhouse")) as running:
        yield running


@pytest.fixture(params=["embedded", "clickhouse"])
def store(request, tmp_path):
    """Gives the first arguments of a collector, for a new store each time."""
    if request.param == "embedded":
        return lambda: [tmp_path / uuid.uuid4().hex]
    flags = request.getfixturevalue("server").flags
    return lambda: [None, *flags, "--clickhouse-database", f"test_{uuid.uuid4().hex}"]


def push(collector, file, start, end, **labels):
    pairs = ",".join(f"{name}={value}" for name, value in ({"namespace": "shop"} | labels).items())
    options = {"name": f"web{{{pairs}}}", "from_": start, "until": end, "format": "pprof"}
    return collector.request("POST", "/ingest", body=file, **options)


def values(collector, label, selector=SHOP):
    return collector.get("labels", query=selector, name=label, from_="now-9h")["values"]


def send_fleet(collector, label, start):
    """The first node stops just short of the limit."""
    send_node(collector, "first", [{label: f"v{number}"} for number in range(3)], start)
    send_node(collector, "second", [{label: f"v{number}"} for number in range(3, 10)], start)


def send_node(collector, run, senders, start):
    """Each does the same work. The agent sees their CPU time for 20 s, and their SDKs for 40 s."""
    web = {"namespace": "shop", "service": "web"}
    containers = [web | own | {"container": name} for own in senders for name in ("app", "proxy")]
    with FakeAgent(collector.url, run_id=run) as agent:
        samples = {Series(labels): {"main;agent": SECOND} for labels in containers}
        for window in (start, start + 10):
            agent.send_window(window, samples)
    for own in senders:
        for at in (start, start + 20):
            assert push(collector, pprof_of({"main;sdk": [SECOND]}), at, at + 20, **own).ok
            assert push(collector, pprof_of({"main": [8, 100]}, HEAP), at, at + 20, **own).ok
        times = {"time_nanos": start * SECOND}
        collector.upload(pprof_of({"main": [7]}, ["goroutines/count"], **times), **web, **own)


def answers(collector, start):
    found = {}
    for kind in ("cpu", "alloc_space", "inuse_space", "goroutines"):
        asked = {"query": SHOP, "type": kind, "from_": start, "to": start + 40}
        routes = ("timeline", {"step": "10s"}), ("ranking", {}), ("query", {"format": "top"})
        for route, options in routes:
            text = collector.request("GET", route, **asked, **options).text
            answer = json.loads(text, parse_float=lambda digits: float(f"{float(digits):.6g}"))
            found[kind, route] = answer | {"warnings": None}
    return found


@pytest.mark.parametrize("label", ["pod", "request"])
def test_every_number_is_as_it_would_be_with_no_limit(store, label):
    start = window_start(-900)
    with Collector(*store()) as free, Collector(*store(), "--max-series", LIMIT) as limited:
        send_fleet(free, label, start)
        expected = answers(free, start)
        assert expected["inuse_space", "query"]["total"] == 1000

        # The second time, every profile is one that is sent again.
        for _ in range(2):
            send_fleet(limited, label, start)
            assert answers(limited, start) == expected
            assert values(limited, label)[0] == DROPPED
            assert values(limited, "container") == ["app", "proxy"]
            limited.stop()
            limited.start()


def test_pods_without_names_that_have_yet_to_report_go_on_as_they_did(store):
    """Each pushes every five minutes, and holds 100 bytes and allocates one a second."""
    file, now = pprof_of({"main": [300, 100]}, HEAP), window_start()
    with Collector(*store(), "--max-series", LIMIT) as collector:
        for number in range(30):
            for end in (now - number - 300, now - number):
                assert push(collector, file, end - 300, end, pod=f"p{number}").ok
        asked = {"query": SHOP, "from_": now - 500, "to": now + 600}
        assert collector.get("query", type="inuse_space", **asked)["total"] == 3000
        (row,) = collector.get("ranking", type="alloc_space", **asked)["rows"]
        assert row["rate"] == pytest.approx(30)


def test_the_limit_holds_across_hours_and_restarts_and_names_the_label(store):
    file, start = pprof_of({"main": [1]}), window_start(-8 * 3600)
    with Collector(*store(), "--max-series", LIMIT) as collector:
        for number in range(3 * LIMIT):
            if number % 15 == 14:
                collector.stop()
                collector.start()
            at = start + number * 400
            reply = push(collector, file, at, at + 10, request=f"r{number:02}", zone=number % 2)
            assert ('label "request"' in reply.text) == (number >= LIMIT), reply.text
        assert values(collector, "request") == [DROPPED, *(f"r{n:02}" for n in range(LIMIT))]
        assert values(collector, "zone") == ["0", "1"]

        for selector, total in (("{}", 3 * LIMIT), ('{request="r50"}', 0)):
            top = collector.query(selector, format="top", from_="now-9h")
            assert top["total"] == total
            assert 'namespace "shop"' in top["warnings"][0] and '"request"' in top["warnings"][0]

        assert not push(collector, file, start, start + 10, namespace="bank", request="new").text
        bank = collector.query('{namespace="bank", request="new"}', format="top", from_="now-9h")
        assert (bank["total"], bank["warnings"]) == (1, [])

        instant = push(collector, pprof_of({"main": [1, 1]}, HEAP), start, start, request="new")
        assert instant.status_code == 413 and "states no duration" in instant.text


def test_ever_more_types_are_refused_and_cost_a_node_nothing_else(store):
    shop = {"namespace": "shop"}
    samples = {Series(shop, f"type_{number}", "count"): {"main": 1} for number in range(2 * LIMIT)}
    samples[Series({"namespace": "bank"})] = {"main": 5}
    with Collector(*store(), "--max-series", LIMIT) as collector, FakeAgent(collector.url) as agent:
        agent.send_window(window_start(-60), samples)
        assert len(collector.get("types", query=SHOP)["types"]) == LIMIT
        assert collector.stacks('{namespace="bank"}') == {"main": 5}
        assert "ever more profile types" in collector.get("status")["agents"][0]["last_refusal"]
        file = pprof_of({"main": [1]}, ["another/count"])
        assert (
            collector.request("POST", "profiles", file, label="namespace=shop").status_code == 413
        )


def test_refused_series_warn_only_their_own_namespace(store):
    shop, bank = ({"namespace": name, "node": "node-1"} for name in ("shop", "bank"))
    samples = {Series(shop): {"main": 1}, Series(bank): {"main": 5}}
    samples |= {Series(shop, f"type_{number}", "count"): {"main": 1} for number in range(2 * LIMIT)}
    with Collector(*store(), "--max-series", LIMIT) as collector, FakeAgent(collector.url) as agent:
        agent.send_window(window_start(-60), samples)
        answer = collector.query('{namespace="bank"}')
        assert (answer["total"], answer["warnings"]) == (5, [])
        (warning,) = collector.query(SHOP, type="cpu")["warnings"]
        assert 'namespace "shop" was past a limit' in warning and "totals are too low" in warning


def test_collectors_on_one_clickhouse_share_the_limit(server):
    flags = [*server.flags, "--clickhouse-database", "shared", "--max-series", LIMIT]
    file, start = pprof_of({"main": [1]}), window_start(-60)
    with contextlib.ExitStack() as stack:
        collectors = [stack.enter_context(Collector(None, *flags)) for _ in range(3)]
        for number in range(3 * LIMIT):
            assert push(collectors[number % 3], file, start, start + 10, request=number).ok
        assert LIMIT < len(values(collectors[0], "request")) <= 1.5 * LIMIT
        assert collectors[1].stacks(SHOP) == {"main": 3 * LIMIT}


def test_only_the_runaway_sample_label_is_dropped(store):
    web, start = Series({"service": "web"}), window_start(-3600) // 3600 * 3600

    def send(collector, window, numbers):
        def labels(number):
            return ("endpoint", f"/{number % 4}"), ("request_id", str(number))

        with FakeAgent(collector.url) as agent:
            agent.send_window(window, {web: {("main", labels(number)): 1 for number in numbers}})

    with Collector(*store()) as collector:
        send(collector, start, range(101_000))
        collector.stop()
        collector.start()
        send(collector, start + 10, range(101_000, 102_000))

        ranking = collector.get("ranking", group_by="endpoint", from_="now-3h")
        assert {row["value"]: row["total"] for row in ranking["rows"]} == {
            f"/{number}": 25_500 for number in range(4)
        }
        (warning,) = ranking["warnings"]
        assert f'label "request_id" are {DROPPED}' in warning
        assert collector.stacks('{request_id="7", endpoint="/3"}', from_="now-3h") == {"main": 1}
        lost = collector.query('{request_id="100999"}', format="top", from_="now-3h")
        assert lost["total"] == 0 and warning in lost["warnings"]
