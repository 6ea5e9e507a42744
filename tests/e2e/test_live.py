"""Subscriptions on a real collector. What takes many seconds of clock, such as audits and pruning,
is in tests/unit/collector/test_feed.c."""

import json
import random
import socket
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack

import pytest
from support.collector import TIMEOUT, Collector, Subscriber
from support.fake_agent import FakeAgent, Series, window_start
from support.programs import ROOT, wait_for
from websockets.exceptions import ConnectionClosed

LONG = {"window": "30m"}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with Collector(tmp_path_factory.mktemp("data"), "--ping-interval", "1s") as collector:
        # It takes 15 s to count as silent, which pass while the other tests run.
        with FakeAgent(collector.url, node="laptop") as agent:
            recorded = Series({"service": "recorded", "node": "laptop"})
            agent.send_window(window_start(-5), {recorded: {"f": 1}})
            agent.send(goodbye={})
            wait_for(lambda: collector.get("status")["agents"][0]["finished"], "goodbye")
        with FakeAgent(collector.url, node="lost-node") as agent:
            stranded = Series({"service": "stranded", "node": "lost-node"})
            drained = Series({"service": "drained", "node": "lost-node"})
            agent.send_window(window_start(-120), {drained: {"f": 1}})
            agent.send_window(window_start(), {stranded: {"f": 1}})
        with FakeAgent(collector.url, node="lost-next") as agent:
            also = Series({"service": "also-stranded", "node": "lost-next"})
            agent.send_window(window_start(), {also: {"f": 1}})
        yield collector


@pytest.fixture
def service(request):
    """A name that no other test on the shared collector uses."""
    return request.node.name


def send(collector, labels, stacks, **type):
    with FakeAgent(collector.url) as agent:
        agent.send_window(window_start(-10), {Series(labels, **type): stacks})


def ask(socket, **message):
    socket.send(json.dumps(message))
    return json.loads(socket.recv(TIMEOUT))


def random_stack(rng):
    frames = rng.choices(["a", "b", "c", "d@d.c:1", "d@d.c:2", "gc"], k=rng.randint(1, 5))
    return ";".join(frames), (("thread", rng.choice(["io", "worker"])),)


def test_deltas_applied_to_a_snapshot_equal_a_fresh_query(collector):
    """Subscribers join at random points of three agents' streams, which hold stored, unsealed, late
    and resent windows, and the collector has older ones from before a restart."""
    rng = random.Random(4)
    topics = [
        ("{}", {}),
        ('{service="s0"}', {}),
        ('{pod=~"p[01].*", thread="io"}', {}),
        ('{service!="s1"}', {"hide": "gc", "hide_frames": ["b"]}),
        ('{thread!="io"}', {"show_from": "c"}),
    ]
    pods = [
        [Series({"service": f"s{i}", "pod": f"p{node}{i}"}) for i in range(2)] for node in range(3)
    ]

    def samples(node):
        return {s: {random_stack(rng): rng.randint(1, 99) for _ in range(5)} for s in pods[node]}

    start = window_start(-120)
    with FakeAgent(collector.url) as agent:
        agent.send_window(start - 10, samples(0))
    with FakeAgent(collector.url) as agent:
        agent.send_window(start + 50, {Series({"service": "s0", "pod": "p0-gone"}): {"a": 7}})
    collector.stop()
    collector.start()

    with ExitStack() as stack:
        agents = [stack.enter_context(FakeAgent(collector.url, node=f"n{i}")) for i in range(3)]
        turns = [node for node in range(3) for _ in range(60)]
        rng.shuffle(turns)
        joins, clocks, subscribers = set(rng.sample(range(len(turns)), 20)), [start] * 3, []
        for turn, node in enumerate(turns):
            batch = samples(node)
            agents[node].send_second(clocks[node], batch)
            if clocks[node] % 10 == 9:
                window = agents[node].receive_ack()
                agents[node].close()
                again = FakeAgent(collector.url, f"n{node}", agents[node].run_id)
                agents[node] = stack.enter_context(again)
                again.send_window(window, batch)
            clocks[node] += 1
            if turn in joins:
                query, filters = topics[len(subscribers) % len(topics)]
                live = stack.enter_context(collector.websocket())
                window = f"{1800 + len(subscribers)}s"
                subscribers.append(
                    (Subscriber(live, query, window=window, **filters), query, filters)
                )
                time.sleep(0.05)

        for subscriber, query, filters in subscribers:
            expected = collector.stacks(query, **filters)
            assert len(expected) > 10
            subscriber.wait_for(expected)


def test_unsealed_seconds_appear_at_once_and_slide_out(api, service):
    with FakeAgent(api.url) as agent, api.websocket() as short, api.websocket() as long:
        query = f'{{service="{service}"}}'
        sliding = Subscriber(short, query, window="1s")
        assert "no cpu samples" in sliding.message["warnings"][0]
        lasting = Subscriber(long, query, **LONG)
        agent.send_second(
            int(time.time()) - 1, {Series({"service": service}): {"f": 5}}, seal=False
        )
        while not lasting.receive()["total"]:
            pass
        assert lasting.stacks() == {"f": 5}
        assert api.query(query)["total"] == 0
        while sliding.message["from"] < lasting.message["to"]:
            sliding.receive()
        assert sliding.stacks() == {}


def test_equal_subscriptions_share_one_computation(collector):
    def counts():
        live = collector.get("status")["live"]
        return live["subscriptions"], live["computations"]

    send(collector, {"service": "web", "pod": "a"}, {"main;f": 3})
    with collector.websocket() as first, collector.websocket() as second:
        Subscriber(first, '{service="web", pod="a"}', window="600s")
        for id, members in [("x", {}), ("y", {"mode": "snapshots"}), ("z", {"by": "line"})]:
            request = {"op": "subscribe", "id": id, "query": '{pod="a",service="web"}'}
            second.send(json.dumps(request | {"window": "10m"} | members))
        totals = {}
        while len(totals) < 3:
            message = json.loads(second.recv(TIMEOUT))
            totals[message["id"]] = message["total"]
        assert (totals, counts()) == ({"x": 3, "y": 3, "z": 3}, (4, 2))

        second.send(json.dumps({"op": "unsubscribe", "id": "z"}))
        while json.loads(second.recv(TIMEOUT)) != {"op": "unsubscribed", "id": "z"}:
            pass
        assert counts() == (3, 1)
    wait_for(lambda: counts() == (0, 0), "end of the subscriptions")


def test_snapshots_mode_sends_what_a_query_would(api, service):
    send(api, {"service": service}, {"main;a;b": 3, "main;c": 5, "main;d": 1})
    for view, members in [
        ({"max_nodes": 3}, ["frames", "nodes"]),
        ({"format": "top"}, ["functions"]),
    ]:
        query = f'{{service="{service}"}}'
        expected = api.query(query, **view)
        with api.websocket() as live:
            first = ask(live, op="subscribe", id="a", query=query, mode="snapshots", **LONG, **view)
            for message in (first, json.loads(live.recv(TIMEOUT))):
                assert (message["op"], message["total"]) == ("snapshot", 9)
                assert [message[name] for name in members] == [expected[name] for name in members]


def test_a_snapshot_type_is_averaged(api, service):
    heap = Series({"service": service}, "inuse_space", "bytes", snapshot=True)
    with FakeAgent(api.url) as agent, api.websocket() as live:
        agent.send_window(window_start(-40), {heap: {"cache": 100}})
        agent.send_window(window_start(-20), {heap: {"cache": 300}})
        subscriber = Subscriber(live, f'{{service="{service}"}}', type="inuse_space", **LONG)
        assert (subscriber.stacks(), subscriber.message["unit"]) == ({"cache": 200}, "bytes")


def test_small_counts_survive_being_spread_over_windows(api, service):
    start, stacks = window_start(-300), {"main;once": 1, "main;twice": 2, "main;often": 45}
    body = "".join(f"{stack} {count}\n" for stack, count in stacks.items())
    name = f"{service}.alloc_objects"
    api.call("POST", "/ingest", body=body, name=name, from_=start + 3, until=start + 123)
    with api.websocket() as live:
        subscriber = Subscriber(live, f'{{service="{service}"}}', type="alloc_objects", **LONG)
        assert subscriber.stacks() == stacks


def test_an_upload_reaches_an_open_subscription(api, service):
    with FakeAgent(api.url) as agent:
        agent.send_window(window_start(-300), {Series({"service": f"{service}-0"}): {"f": 4}})
    file = api.query(f'{{service="{service}-0"}}', format="pprof", from_=window_start(-330))
    with api.websocket() as live:
        subscriber = Subscriber(live, f'{{service="{service}"}}', **LONG)
        api.upload(file, service=service)
        subscriber.wait_for({"f": 4})


def test_a_slow_client_gets_a_snapshot_and_holds_up_nobody(collector):
    """Each delta names megabytes of new functions, far more than the sockets hold."""
    host, port = collector.address.split(":")
    narrow = socket.socket()
    narrow.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
    narrow.connect((host, int(port)))
    web, expected = Series({"service": "web"}), Counter()
    with (
        collector.websocket(sock=narrow, max_queue=0) as stalled,
        collector.websocket() as reading,
        FakeAgent(collector.url) as agent,
    ):
        slow, fast = Subscriber(stalled, **LONG), Subscriber(reading, **LONG)
        window = window_start(-900)
        while collector.metric("kiln_live_skipped_total") < 1 or len(expected) < 6000:
            stacks = {f"{window}_{i}_{'x' * 500}": 1 for i in range(2000)}
            agent.send_window(window := window + 10, {web: stacks})
            expected.update(stacks)
            fast.wait_for(expected)

        while slow.receive()["op"] == "delta":
            pass
        slow.wait_for(expected)


def test_a_quiet_socket_is_pinged(api):
    host, port = api.address.split(":")
    with socket.create_connection((host, port), TIMEOUT) as raw, raw.makefile("rb") as reader:
        raw.sendall(
            b"GET /api/v1/live HTTP/1.1\r\nHost: localhost\r\nConnection: keep-alive, Upgrade\r\n"
            b"Upgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
            b"Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n"
        )
        headers = list(iter(reader.readline, b"\r\n"))
        assert b"Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n" in headers
        assert reader.read(1) == b"\x89"


@pytest.mark.parametrize(
    ("members", "part"),
    [
        ({"op": "watch"}, "op: expected"),
        ({"id": 7}, "id: expected a string"),
        ({"query": "{service=}"}, "query: "),
        ({"query": '{timestamp>"now-1h"}'}, "no id or timestamp"),
        ({"query": {"service": "web"}}, "expected a string"),
        ({"window": "2h"}, "1s to 1h"),
        ({"window": "1.5s"}, "whole seconds"),
        ({"windw": "1m"}, 'unknown parameter "windw"'),
    ],
)
def test_a_bad_message_gets_its_cause_and_the_socket_stays(api, members, part):
    with api.websocket() as live:
        error = ask(live, **{"op": "subscribe", "id": "a"} | members)
        assert (error["op"], error["code"], part in error["error"]) == ("error", "usage", True)
        for text in ("", "[1]", "{"):
            live.send(text)
            assert "one JSON object" in json.loads(live.recv(TIMEOUT))["error"]
        live.send(['{"op":', '"ping"}'])
        assert json.loads(live.recv(TIMEOUT)) == {"op": "pong"}


def test_limits_on_a_socket_are_named(api):
    with api.websocket(max_queue=None) as live:
        for id in range(129):
            live.send(json.dumps({"op": "subscribe", "id": str(id), "type": "none"}))
        while (message := json.loads(live.recv(TIMEOUT)))["op"] != "error":
            pass
        assert (message["id"], "limit of 128" in message["error"]) == ("128", True)
        live.send("x" * 65537)
        with pytest.raises(ConnectionClosed, match="1009.*65536 bytes"):
            while live.recv(TIMEOUT):
                pass


def test_the_limit_on_different_subscriptions_is_named(collector):
    with ExitStack() as stack:
        for group in range(10):
            live = stack.enter_context(collector.websocket(max_queue=None))
            for id in range(100):
                live.send(json.dumps({"op": "subscribe", "id": str(id), "type": f"t{group}_{id}"}))
        wait_for(lambda: collector.metric("kiln_live_computations") == 1000, "subscriptions")
        with collector.websocket() as last:
            assert "limit of 1000" in ask(last, op="subscribe", id="new")["error"]
            assert ask(last, op="subscribe", id="shared", type="t0_0")["op"] == "snapshot"


def test_the_documented_client_follows_a_change(api, service):
    address = api.url.replace("http", "ws")
    command = [
        sys.executable,
        ROOT / "docs/examples/live_top.py",
        address,
        f'{{service="{service}"}}',
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env={}) as client:
        try:
            assert client.stdout.readline() == "[]\n"
            send(api, {"service": service}, {"main;a": 3, "main;b": 5, "gc;a": 4})
            assert "[('a', 7), ('b', 5)]\n" in client.stdout
        finally:
            client.terminate()


def test_a_silent_agent_is_reported_to_those_who_miss_its_samples(api):
    stranded = '{service="stranded"}'
    [warning] = wait_for(lambda: api.query(stranded)["warnings"], "warning")
    assert "the agent on lost-node has been silent since" in warning
    after_its_data = api.query(stranded, from_=window_start(0))
    assert (after_its_data["total"], after_its_data["warnings"][0]) == (0, warning)
    assert warning not in api.query('{service="elsewhere"}')["warnings"]
    assert warning not in api.query(stranded, type="inuse_space")["warnings"]
    api.upload(b"f 1\n", service="uploaded", node="lost-node")
    assert api.query('{service="uploaded"}')["warnings"] == []
    with api.websocket() as live:
        assert warning in Subscriber(live, stranded, **LONG).message["warnings"]


def test_each_silent_agent_is_named(api):
    wait_for(lambda: len(api.query('{service=~".*stranded"}')["warnings"]) == 2, "two warnings")


@pytest.mark.parametrize("ended", ["recorded", "drained"])
def test_what_ended_before_its_agent_went_silent_gets_no_warning(api, ended):
    wait_for(lambda: api.query('{service="stranded"}')["warnings"], "silence of a later agent")
    answer = api.query(f'{{service="{ended}"}}')
    assert (answer["total"], answer["warnings"]) == (1, [])
