"""One tenant cannot take the collector's memory or its workers from another. Each collector runs in
a real memory cgroup, and a test fails if it is ever killed.

TENANCY_SCALE=1 gives the chart's 1Gi and loads to match; SEEDS=1-5 tries more mixes."""

import contextlib
import gzip
import http.client
import os
import select

import pytest
from clickhouse.servers import Server
from support.fake_agent import FakeAgent, Series, window_start
from support.programs import needs_root, wait_for
from tenancy.careless import DEEP_STACKS, JAVA_STACKS, Careless, together
from tenancy.held_workers import held_workers
from tenancy.loads import deep_file, java_like
from tenancy.quiet import Quiet
from tenancy.scenario import beside, flags_for, misbehave
from tenancy.site import (
    MIB,
    TIMEOUT,
    Http10Tenant,
    Refused,
    blocks,
    checksum,
    count_of,
    open_site,
    succeed,
    total,
)
from tenancy.windows import LargeWindow
from websockets.exceptions import ConnectionClosed

pytestmark = [needs_root, pytest.mark.plain, pytest.mark.timeout(3600)]

SCALE = float(os.environ.get("TENANCY_SCALE", 0.25))
FIRST_SEED, _, LAST_SEED = os.environ.get("SEEDS", "1").partition("-")
SEEDS = range(int(FIRST_SEED), int(LAST_SEED or FIRST_SEED) + 1)
# The mix has all of these on both stores. Each by itself on ClickHouse is left to the full size.
STORES = ["embedded", "clickhouse"]
each_store = pytest.mark.parametrize("server", STORES if SCALE == 1 else STORES[:1], indirect=True)


@pytest.fixture(scope="module")
def clickhouse(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("clickhouse")) as running:
        yield running


@pytest.fixture
def server(request):
    wanted = getattr(request, "param", None) == "clickhouse"
    return request.getfixturevalue("clickhouse") if wanted else None


@pytest.fixture
def site(tmp_path, server):
    with open_site(tmp_path, server, scale=SCALE) as opened:
        yield opened


def upload_java(site, share=1):
    stacks = java_like(site.scaled(JAVA_STACKS) // share)
    succeed(site.careless.upload("java", stacks.file))
    return stacks


def is_answered(connection):
    return bool(select.select([connection.sock], [], [], 0)[0])


def act_quietly(site):
    quiet = Quiet(site.quiet)
    quiet.round()
    succeed(site.quiet.upload("file", b"main;f 1\n" * site.scaled(MIB)))
    assert total(site.quiet.ask("file")) == site.scaled(MIB)


@each_store
def test_exports_larger_than_memory_allows_are_whole(site):
    stacks = upload_java(site)
    assert checksum(site.careless.ask("java", format="folded")) == stacks.checksum
    tree = site.careless.ask("java", format="tree", max_nodes=0)
    assert count_of(b'"children":[', tree) == stacks.nodes


@each_store
def test_four_exports_at_once_are_all_whole(site):
    stacks = upload_java(site, share=3)
    sums = together(4, lambda _: checksum(site.careless.ask("java", format="folded")))
    assert sums == [stacks.checksum] * 4


def test_a_streamed_answer_is_the_same_compressed_and_reads_back(site):
    stacks = upload_java(site, share=12)
    asked = site.careless.ask("java", format="folded", headers={"Accept-Encoding": "gzip"})
    text = gzip.decompress(succeed(asked))
    assert len(text) > 8 * MIB and text == succeed(site.careless.ask("java", format="folded"))
    for kind in ("pprof", "kiln", "speedscope"):
        succeed(site.careless.upload(kind, succeed(site.careless.ask("java", format=kind))))
        assert checksum(site.careless.ask(kind, format="folded")) == stacks.checksum


def test_over_http_1_0_a_long_answer_is_whole_and_has_its_length(site):
    stacks = upload_java(site, share=12)
    text = succeed(site.careless.ask("java", format="folded"))
    old = Http10Tenant(site.collector, "careless")
    assert checksum(old.ask("java", format="folded")) == stacks.checksum
    for coding, decode in ("identity", bytes), ("gzip", gzip.decompress):
        asked = old.ask("java", format="folded", headers={"Accept-Encoding": coding})
        with contextlib.closing(asked), asked.getresponse() as response:
            body = response.read()
            assert response.headers["Content-Length"] == str(len(body))
            assert decode(body) == text
    assert len(text) > 8 * MIB and site.metric("kiln_http_requests_abandoned_total") == 0


def test_over_http_1_0_an_answer_that_is_cut_short_is_an_error(site):
    upload_java(site, share=3)
    asked = Http10Tenant(site.collector, "careless").ask("java", format="folded")
    with contextlib.closing(asked), asked.getresponse() as response:
        assert response.status == 200
        site.collector.stop()
        with pytest.raises(http.client.IncompleteRead):
            response.read()


def test_over_http_1_0_an_answer_too_long_to_hold_is_refused(site):
    upload_java(site)
    old = Http10Tenant(site.collector, "careless")
    with pytest.raises(Refused, match="413.*memory limit"):
        succeed(old.ask("java", format="folded"))


@each_store
def test_files_that_expand_a_thousandfold_take_turns_and_are_all_stored(site):
    count = site.scaled(DEEP_STACKS)
    sent = [site.careless.upload("uploaded", deep_file(count))]
    sent += [site.careless.push(name, deep_file(count), format="pprof") for name in ("a", "b")]
    for connection in sent:
        succeed(connection)
    for service in ("uploaded", "a", "b"):
        assert total(site.careless.ask(service, "ranking")) == count


@each_store
def test_wide_queries_are_all_answered_and_give_their_memory_back(site):
    stacks = upload_java(site)
    assert together(8, lambda _: total(site.careless.ask("java"))) == [len(stacks.stacks)] * 8
    site.await_metric("kiln_http_requests_running", 0)
    # The stacks are kept for the next query and the next write, and the rest is an idle collector.
    assert site.memory("RssAnon") < site.scaled(128) + 48


@pytest.mark.parametrize("server", STORES, indirect=True)
def test_a_window_whose_stacks_spelled_out_would_fill_the_memory_is_stored(site):
    window = LargeWindow("deep", seconds=1, count=56_000, depth=1000)
    assert window.deliver(site.collector, window_start(-60))
    assert total(site.careless.ask("deep", "ranking")) == window.total


@pytest.mark.parametrize("server", STORES, indirect=True)
def test_windows_that_cannot_fit_are_refused_and_other_agents_go_on(site):
    start = window_start(-60)
    windows = [LargeWindow(f"w{n}", 4, 990_000, depth=2) for n in range(site.scaled(8))]
    outcomes = together(len(windows), lambda n: windows[n].deliver(site.collector, start))
    stored = [window for window, is_stored in zip(windows, outcomes, strict=True) if is_stored]

    def stored_quietly():
        """As a real agent does, it sends again if there is no room for now."""
        quiet = Series({"namespace": "quiet", "service": "web"})
        with (
            contextlib.suppress(ConnectionClosed),
            FakeAgent(site.collector.url, headers=site.collector.headers) as agent,
        ):
            agent.send_window(start, {quiet: {"main": 7}})
            return True

    wait_for(stored_quietly, "room for a small window")
    everything = site.admin.ask("", "ranking", query="{}")
    assert total(everything) == 7 + sum(window.total for window in stored)


def test_100_queries_of_one_token_are_passed_by_anothers_work(site):
    succeed(site.careless.upload("small", b"main 7"))

    def send():
        return [site.careless.ask("small") for _ in range(100)]

    with held_workers(site.collector, 8, send) as asked:
        site.await_metric("kiln_http_requests_queued", 92)
        act_quietly(site)
        succeed(site.careless.push("own", b"main 1"))
        assert not any(map(is_answered, asked))
    assert list(map(total, asked)) == [7] * 100


def test_a_full_queue_refuses_the_caller_that_filled_it(tmp_path):
    with open_site(tmp_path, None, "--workers", 1, "--max-queued", 2, scale=SCALE) as site:
        succeed(site.careless.upload("small", b"main 7"))
        with held_workers(site.collector, 1, lambda: [site.careless.ask("small")]) as asked:
            for queued in 1, 2:
                asked.append(site.careless.ask("small"))
                site.await_metric("kiln_http_requests_queued", queued)
            act_quietly(site)
            with pytest.raises(Refused, match=r"503.*limit of 2 waiting"):
                succeed(asked.pop())
            assert not any(map(is_answered, asked))
        assert list(map(total, asked)) == [7, 7]


def test_24_waiting_uploads_are_passed_by_anothers_work(site):
    file = deep_file(site.scaled(DEEP_STACKS))
    with contextlib.ExitStack() as stack:
        sent = [site.careless.upload(f"deep{number}", file) for number in range(24)]
        for connection in sent:
            stack.enter_context(contextlib.closing(connection))
        act_quietly(site)
        assert not all(map(is_answered, sent))


def test_two_stalled_bodies_leave_room_for_anothers(site):
    size = site.scaled(255) * MIB
    with site.careless.stalled_body(size), site.careless.stalled_body(size):
        wait_for(lambda: site.metric("kiln_memory_body_bytes") >= size, "a held body", TIMEOUT)
        act_quietly(site)
        succeed(site.careless.push("own", b"main 1"))
    site.await_metric("kiln_memory_body_bytes", 0)


def test_a_client_that_stops_reading_is_cut_off_for_one_that_waits(tmp_path):
    with open_site(tmp_path, None, "--workers", 1, scale=SCALE) as site:
        stacks = upload_java(site, share=3)
        stalled = blocks(site.careless.ask("java", format="folded"))
        next(stalled)
        assert total(site.careless.ask("java")) == len(stacks.stacks)
        site.await_metric("kiln_memory_work_bytes", 0)
        with pytest.raises((http.client.IncompleteRead, ConnectionResetError)):
            list(stalled)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("server", STORES, indirect=True)
def test_a_quiet_tenant_loses_nothing_beside_a_careless_one(tmp_path, server, seed):
    with open_site(tmp_path, server, *flags_for(server, SCALE), scale=SCALE) as site:
        quiet, careless = Quiet(site.quiet), Careless(site)
        quiet.write_history()
        careless.prepare()
        beside(quiet, lambda: misbehave(careless, seed))
        quiet.check_nothing_is_lost()
        assert quiet.rounds and careless.answered
