"""Collectors that share a real ClickHouse answer as one. tests/cluster/test_replicas.py has them
share scrapes."""

import contextlib
import hmac
import queue
import threading
import time

import pytest
from clickhouse.servers import Server
from support.collector import TIMEOUT, Collector, Subscriber
from support.fake_agent import FakeAgent, Series, message_classes, window_start
from support.programs import kiln, needs_program, run, wait_for
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.server import serve

ADMIN, TEAM = "admin-secret", "team-secret"


class Site:
    def __init__(self, folder, server):
        self.folder, self.server = folder, server
        (folder / "tokens").write_text(f"{ADMIN}\n{TEAM} shop\n")
        (folder / ADMIN).write_text(ADMIN)

    def collector(self, *flags):
        access = ["--token-file", self.folder / "tokens"]
        access += ["--peer-token-file", self.folder / ADMIN]
        return Collector(None, *self.server.flags, *access, *flags, token=ADMIN)


def await_links(*collectors):
    def linked():
        return all(c.metric('kiln_peers{state="up"}') == len(collectors) - 1 for c in collectors)

    wait_for(linked, "links")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fleet")
    with Server(folder / "clickhouse") as server:
        yield Site(folder, server)


@pytest.fixture(scope="module")
def pair(site):
    with site.collector() as first, site.collector() as second:
        await_links(first, second)
        yield first, second


def agent_of(collector, **options):
    return FakeAgent(collector.url, headers=collector.headers, **options)


@contextlib.contextmanager
def subscribed(collector, query, token=ADMIN, **members):
    with collector.websocket(additional_headers={"X-Kiln-Token": token}) as socket:
        yield Subscriber(socket, query, window="5m", **members)


def stream(agent, samples):
    """Sends a second whose window is never sealed, so the store never has it."""
    batch = agent.batch(0, samples)
    batch.second = int(time.time())
    agent.send(batch=batch)


def rises_to(subscriber, stacks):
    """Fails as soon as anything counts more than it should in the end."""
    for _ in range(60):
        assert all(value <= stacks.get(stack, 0) for stack, value in subscriber.stacks().items())
        if subscriber.stacks() == stacks:
            return
        subscriber.receive()
    assert subscriber.stacks() == stacks


def own_report(collector):
    """What it tells other collectors, as JSON."""
    classes = message_classes("proto/peer.proto")
    with collector.websocket("/api/v1/peer") as socket:
        socket.send(classes["kiln.PeerPoll"](want_status=True).SerializeToString())
        return classes["kiln.PeerReply"].FromString(socket.recv(TIMEOUT)).status_json


def shared_part(status):
    return {name: value for name, value in status.items() if name not in ("now", "store", "live")}


@pytest.fixture(scope="module")
def quiet_node(site, pair):
    """Its agent and its collector are lost together. Asked for first, so that the 15 s of silence
    pass while other tests run."""
    with site.collector() as third:
        await_links(*pair, third)
        with agent_of(third, node="lost") as agent:
            series = Series({"service": "quiet", "node": "lost"})
            agent.send_window(window_start(-10), {series: {"main": 1}})
            wait_for(lambda: "lost" in own_report(pair[0]), "news of the agent")
            third.kill()
    return third.address


def test_a_collector_that_died_is_named_in_the_status(pair, quiet_node):
    first, second = pair
    errors = {each["address"]: each["error"] for each in first.get("status")["collectors"]}
    assert errors.pop(quiet_node)
    assert errors == {first.address: None, second.address: None}
    printed = kiln("status", "--collector", second.url, env={"KILN_TOKEN": ADMIN}).stdout
    assert f"{quiet_node} does not answer" in printed


def test_seconds_that_are_not_stored_reach_other_collectors_and_keep_to_namespaces(pair):
    first, second = pair
    shop, bank = (Series({"service": "live", "namespace": name}) for name in ("shop", "bank"))
    with (
        subscribed(second, '{service="live"}') as admin,
        subscribed(second, '{service="live"}', TEAM) as team,
        agent_of(first) as agent,
    ):
        samples = {shop: {("main;sell", (("thread", "a"),)): 3}, bank: {"main;secret": 4}}
        stream(agent, samples)
        rises_to(admin, {"main;sell": 3, "main;secret": 4})
        rises_to(team, {"main;sell": 3})
        assert "secret" not in team.names
        with subscribed(second, '{service="live", thread="a"}') as late:
            rises_to(late, {"main;sell": 3})
    assert first.query('{service="live"}', to="now+1m")["total"] == 0


def test_an_agent_that_resends_elsewhere_counts_once(pair):
    first, second = pair
    series, query = Series({"service": "moved"}), '{service="moved"}'
    with subscribed(first, query) as here, subscribed(second, query) as there:
        start = window_start()
        with agent_of(first, node="mover") as agent:
            agent.send_second(start, {series: {"main;a": 5, "main;b": 1}})
            for subscriber in (here, there):
                rises_to(subscriber, {"main;a": 5, "main;b": 1})

        whole = {"main;a": 7, "main;b": 1, "main;c": 2}
        for collector in (second, first):
            with agent_of(collector, node="mover", run_id=agent.run_id) as again:
                again.send_second(start + 1, {series: whole}, seal=True)
                assert again.receive_ack() == start
            for subscriber in (here, there):
                rises_to(subscriber, whole)

        for collector in pair:
            assert collector.stacks(query, to="now+1m") == whole
            with subscribed(collector, query, by="line") as late:
                rises_to(late, whole)
                late.receive()
                assert late.stacks() == whole


def test_pushes_and_late_windows_reach_other_collectors(pair):
    first, second = pair
    start = window_start(-120)
    with subscribed(second, '{service="late"}') as subscriber, agent_of(first) as agent:
        agent.send_window(start, {Series({"service": "late"}): {"main;old": 6}})
        rises_to(subscriber, {"main;old": 6})
        push = {"name": "late.cpu", "from": start - 20, "until": start - 10, "sampleRate": 10**9}
        first.call("POST", "/ingest", body=b"main;pushed 2\n", **push)
        rises_to(subscriber, {"main;old": 6, "main;pushed": 2})


def test_samples_that_nobody_watches_are_not_sent(pair):
    first, second = pair
    stacks = {f"main;function_with_a_long_name_{i}": 1 for i in range(5000)}
    with subscribed(second, '{service="small"}') as subscriber, agent_of(first) as agent:
        before = first.metric("kiln_peer_sent_bytes_total")
        samples = {Series({"service": "big"}): stacks, Series({"service": "small"}): {"main": 1}}
        stream(agent, samples)
        rises_to(subscriber, {"main": 1})
        assert first.metric("kiln_peer_sent_bytes_total") - before < 20_000


def test_the_status_is_the_same_on_each_and_follows_an_agent(site, pair):
    first, second = pair
    series = Series({"service": "status"})
    targets = [{"namespace": name, "pod": f"in-{name}"} for name in ("shop", "bank")]

    def entries(collector, token=ADMIN):
        agents = collector.get("status", headers={"X-Kiln-Token": token})["agents"]
        return [agent for agent in agents if agent["node"] == "wanderer"]

    with agent_of(first, node="wanderer") as agent:
        agent.send_status({"kernel": "old"})
        agent.send_window(window_start(-60), {series: {"main": 1}})
    with agent_of(second, node="wanderer", run_id=agent.run_id) as agent:
        agent.send_status({"kernel": "new", "targets": targets})
        agent.send_window(window_start(-40), {series: {"main": 1}})
        (entry,) = entries(first)
        assert (entry["connected"], entry["windows_stored"]) == (True, 2)
        assert entry["status"]["kernel"] == "new"
        wait_for(
            lambda: shared_part(first.get("status")) == shared_part(second.get("status")), "accord"
        )
        assert entries(first, TEAM)[0]["status"]["targets"] == targets[:1]
        assert "collectors" not in first.get("status", headers={"X-Kiln-Token": TEAM})
        words = ["targets", "-A", "-ojson", "--collector", first.url]
        assert "in-bank" in kiln(*words, env={"KILN_TOKEN": ADMIN}).stdout


def test_only_a_token_for_all_namespaces_may_ask_as_a_collector(pair):
    with pytest.raises(InvalidStatus, match="403"):
        pair[0].websocket("/api/v1/peer", additional_headers={"X-Kiln-Token": TEAM}).__enter__()


def test_whoever_gets_a_dead_collectors_address_gets_nothing_to_use(site):
    flags, heard = ["--peer-group", "heirs"], queue.SimpleQueue()

    def stand_in(socket):
        socket.send(b"0" * 80)
        messages = []
        with contextlib.suppress(ConnectionClosed):
            messages.append(socket.recv())
        heard.put((socket.request.headers, messages))

    with site.collector(*flags) as survivor, site.collector(*flags) as dead:
        await_links(survivor, dead)
        host, port = dead.address.split(":")
        dead.kill()
        with serve(stand_in, host, int(port)) as server:
            threading.Thread(target=server.serve_forever).start()
            headers, messages = heard.get(timeout=TIMEOUT)
        assert ADMIN not in str(headers) and not messages

        dead.start()
        await_links(survivor, dead)
        ticket = {"X-Kiln-Peer": headers["X-Kiln-Peer"]}
        for collector in (survivor, dead):
            with pytest.raises(InvalidStatus, match="401"):
                collector.websocket("/api/v1/peer", additional_headers=ticket).__enter__()


def test_a_ticket_for_a_running_collector_opens_nothing_without_its_secret(site, pair):
    """The ticket is made as proto/peer.proto says."""
    target = pair[0]
    listed = f"peer_group = concat(unhex('FF'), 'secret', unhex('FF'), '{target.address}')"
    secret = site.server.sql(f"SELECT argMax(address, version) FROM kiln.collectors WHERE {listed}")
    number = "ab" * 32
    proof = hmac.new(secret.encode(), f"ticket {number}".encode(), "sha256").hexdigest()
    ticket = {"X-Kiln-Peer": number + proof}
    assert target.session.get(f"{target.url}/api/v1/status", headers=ticket).status_code == 401

    poll = message_classes("proto/peer.proto")["kiln.PeerPoll"](want_status=True)
    greetings = set()
    for reflect in (False, True):
        with target.websocket("/api/v1/peer", additional_headers=ticket) as socket:
            greetings.add(greeting := socket.recv(TIMEOUT))
            socket.send(greeting[64:] if reflect else poll.SerializeToString())
            with pytest.raises(ConnectionClosed, match="not from that collector"):
                socket.recv(TIMEOUT)
    assert len(greetings) == 2 and secret not in target.log


@needs_program("openssl")
def test_a_group_keeps_to_itself_and_checks_certificates(site, pair):
    cert, key = site.folder / "cert", site.folder / "key"
    curve = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    subject = ["-subj", "/CN=kiln", "-addext", "subjectAltName=IP:127.0.0.1,DNS:localhost"]
    run("openssl", "req", "-x509", *curve, *subject, "-keyout", key, "-out", cert)
    flags = ["--tls-cert-file", cert, "--tls-key-file", key, "--peer-ca-file", cert]
    flags += ["--peer-group", "it's \\ other"]
    with (
        site.collector(*flags, "--peer-server-name", "localhost") as right,
        site.collector(*flags, "--peer-server-name", "other.test") as wrong,
    ):
        right.session.verify = wrong.session.verify = str(cert)

        def errors(collector):
            return {c["address"]: c["error"] for c in collector.get("status")["collectors"]}

        wait_for(lambda: errors(right) == {right.address: None, wrong.address: None}, "link")
        wait_for(lambda: "certificate" in (errors(wrong).get(right.address) or ""), "rejection")


def test_a_crowded_collector_sends_an_agent_away_once_there_is_another(site):
    flags = ["--peer-balance", "--peer-group", "balanced"]
    with site.collector(*flags) as crowded, contextlib.ExitStack() as stack:
        agents = [stack.enter_context(agent_of(crowded, node=f"n{i}")) for i in range(8)]
        stack.enter_context(site.collector(*flags))
        with pytest.raises(ConnectionClosed, match="fewer agents"):
            wait_for(lambda: agents[0].send_status({}), "close")
        wait_for(lambda: crowded.metric("kiln_ingest_agents") == 7, "the others to stay")


def test_every_collector_warns_of_an_agent_that_was_lost_with_its_collector(site, pair, quiet_node):
    def warnings(collector):
        return collector.query('{service="quiet"}')["warnings"]

    with site.collector() as newcomer:
        (warning,) = wait_for(lambda: warnings(pair[0]), "warning")
        assert "the agent on lost has been silent" in warning
        wait_for(lambda: warnings(pair[1]) == warnings(newcomer) == warnings(pair[0]), "accord")
