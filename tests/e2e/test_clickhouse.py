"""Collectors on a real ClickHouse: starting, credentials, outages and migration."""

import contextlib
import random
import re
import shutil
import signal
import subprocess
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from clickhouse.servers import Server, Shards
from support.collector import Collector
from support.fake_agent import WINDOW, FakeAgent, Refused, Series
from support.programs import BIN, ROOT, free_port, run, wait_for
from support.resender import HOUR, Resender, hours_ago

WEB = Series({"namespace": "shop", "service": "web", "pod": "web-0", "node": "node-1"})
HEAP = Series(WEB.labels, "inuse_space", "bytes", snapshot=True)
PAST = {"from_": "now-5d", "to": "now+1h"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("clickhouse"))
    server.config["tcp_port"] = free_port()
    server.users["profiles"]["capped"] = {"max_result_rows": 600, "result_overflow_mode": "break"}
    server.users["users"]["capped"] = server.users["users"]["default"] | {"profile": "capped"}
    with server:
        yield server


@pytest.fixture
def database():
    return f"test_{uuid.uuid4().hex}"


@pytest.fixture
def flags(server, database):
    return [*server.flags, "--clickhouse-database", database]


def refusal(*flags, status=1):
    return run(BIN / "kiln-collector", "--listen", "127.0.0.1:0", *flags, status=status).stderr


def start_together(stack, count, flags):
    collectors = [Collector(None, *flags) for _ in range(count)]
    for collector in collectors:
        stack.push(collector)
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(Collector.start, collectors))


def send(collector, start, samples, run_id=None):
    with FakeAgent(collector.url, run_id=run_id) as agent:
        agent.send_window(start, samples)


def failure(collector):
    reply = collector.request("GET", "query", query="{}", **PAST)
    assert reply.status_code == 503, reply.text
    return reply.text


def test_collectors_that_start_at_once_share_one_store_and_its_rollups(flags):
    start = hours_ago(2)
    with contextlib.ExitStack() as stack:
        collectors = start_together(stack, 4, flags)
        for collector in collectors:
            assert "cannot store" not in collector.log
            send(collector, start, {WEB: {"main;resent": 1}}, run_id="same")
        send(collectors[0], start, {WEB: {"main;other": 2}})

        def rolled_up():
            for collector in collectors:
                assert collector.stacks(**PAST) == {"main;resent": 1, "main;other": 2}
            return not collectors[0].get("status")["store"]["rollups_awaited"]

        wait_for(rolled_up, "roll-ups", interval=1)
        assert rolled_up()


def test_acknowledged_windows_are_there_once_after_collectors_and_clickhouse_are_killed(
    server, flags
):
    runs, rng = [Resender(f"run-{number}") for number in range(3)], random.Random(1)
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(len(runs)) as pool:
        collectors = start_together(stack, 2, flags)
        in_flight = 0
        for round in range(6):
            collector = collectors[round % 2]
            victim = collector if round % 3 < 2 else server
            acks = threading.Semaphore(0)
            streams = [
                pool.submit(
                    each.stream, FakeAgent(collector.url, run_id=each.name), 200, acks.release
                )
                for each in runs
            ]
            for _ in range(rng.randrange(1, 40)):
                assert acks.acquire(timeout=120)
            victim.kill()
            for stream in streams:
                stream.result()
            in_flight += sum(len(each.unacknowledged) for each in runs)
            victim.start()
            stored = collectors[0].stacks(**PAST)
            assert all(each.expected().items() <= stored.items() for each in runs)

        assert in_flight > 0, "no kill met a window in flight"
        for each in runs:
            each.stream(FakeAgent(collectors[0].url, run_id=each.name), 0)
            assert not each.unacknowledged
        expected = {stack: 1 for each in runs for stack in each.expected()}
        assert all(collector.stacks(**PAST) == expected for collector in collectors)


def test_while_clickhouse_is_away_nothing_is_acknowledged_and_queries_name_the_cause(server, flags):
    server.kill()
    with Collector(None, *flags) as collector:
        try:
            with pytest.raises(Refused, match="cannot connect") as refused:
                send(collector, hours_ago(1), {WEB: {"main": 1}}, run_id="run")
            assert not refused.value.permanent
            assert f"ClickHouse at {server.url}: cannot connect" in failure(collector)
            assert "cannot connect" in collector.get("status")["store"]["write_error"]
            assert collector.metric("kiln_store_writable") == 0
        finally:
            server.start()
        send(collector, hours_ago(1), {WEB: {"main": 1}}, run_id="run")
        assert collector.stacks(**PAST) == {"main": 1}
        assert collector.get("status")["store"]["write_error"] is None


def test_a_collector_goes_on_in_a_database_that_another_made_anew(server, flags, database):
    sent = []

    def all_are_named():
        sent.append(hours_ago(2) + len(sent) * WINDOW)
        send(collector, sent[-1], {WEB: {"main": 1}})
        return collector.stacks(**PAST) == {"main": len(sent)}

    with Collector(None, *flags) as collector:
        assert all_are_named()
        collector.process.send_signal(signal.SIGSTOP)
        try:
            server.sql(f"DROP DATABASE {database}")
            with Collector(None, *flags):
                sent.clear()
        finally:
            collector.process.send_signal(signal.SIGCONT)
        wait_for(all_are_named, "names", interval=0.5)


def test_a_cap_in_the_users_profile_gives_an_error_and_no_smaller_total(flags):
    with Collector(None, *flags, "--clickhouse-user", "capped") as collector:
        collector.upload("".join(f"main;f{n} 1\n" for n in range(3000)).encode())
        assert "Limit for result exceeded" in failure(collector)


@pytest.mark.plain
def test_a_large_answer_is_refused_below_the_memory_limit(flags):
    with Collector(None, *flags) as writer:
        writer.upload("".join(f"{n}{'f' * 4000} 1\n" for n in range(16_000)).encode())
    with Collector(None, *flags, "--memory-limit", "48Mi") as reader:
        assert "memory limit of 48 MiB" in reader.request("GET", "query", **PAST).text
        status = Path(f"/proc/{reader.process.pid}/status").read_text()
        peak, files = (int(re.search(rf"{n}:\s*(\d+)", status)[1]) for n in ("VmHWM", "RssFile"))
        assert peak - files < 48 << 10


def test_an_address_that_is_not_the_http_interface_is_refused(server, collector):
    native = f"http://127.0.0.1:{server.config['tcp_port']}"
    assert f"You must use port {server.port}" in refusal("--clickhouse", native)
    assert "does not answer as ClickHouse's" in refusal("--clickhouse", collector.url)


def test_a_missing_shard_is_an_error(tmp_path):
    start = hours_ago(1)
    pods = {Series({"service": "web", "pod": str(n)}): {"main": 1} for n in range(40)}
    with Shards(tmp_path) as shards, contextlib.ExitStack() as stack:
        first, second = start_together(stack, 2, shards.flags)
        send(first, start, pods, run_id="run")
        send(second, start, pods, run_id="run")
        assert first.stacks(**PAST) == {"main": 40}
        assert all(int(s.sql("SELECT count() FROM kiln.profiles_local")) for s in shards.servers)
        assert "made with --clickhouse-cluster" in refusal("--clickhouse", shards.url)

        shards.servers[1].kill()
        assert "All connection tries failed" in failure(first)
        with pytest.raises(Refused):
            send(first, start + WINDOW, pods, run_id="run")
        shards.servers[1].start()
        ready = "SELECT count() FROM system.replicas WHERE is_readonly OR absolute_delay"
        wait_for(lambda: shards.servers[1].sql(ready) == "0", "shard that is up to date")
        send(second, start + WINDOW, pods, run_id="run")
        assert first.stacks(**PAST) == {"main": 80}


def test_a_replica_answers_and_takes_writes_when_the_other_is_lost(tmp_path):
    with Shards(tmp_path, replicas=True) as cluster:
        lost, left = cluster.servers
        with Collector(None, *cluster.flags) as collector:
            send(collector, hours_ago(1), {WEB: {"before": 1}})
        with Collector(None, *left.flags, *cluster.flags[2:]) as collector:
            wait_for(lambda: collector.stacks(**PAST) == {"before": 1}, "replicated rows")
            lost.kill()
            send(collector, hours_ago(1), {WEB: {"after": 2}})
            assert collector.stacks(**PAST) == {"before": 1, "after": 2}


def test_a_newer_schema_or_an_unknown_cluster_is_refused(server, flags, database):
    assert "not found" in refusal(*flags, "--clickhouse-cluster", "nowhere")
    with Collector(None, *flags):
        server.sql(f"INSERT INTO {database}.facts VALUES ('schema', 2)")
    assert "has schema 2, and this Kiln knows only 1" in refusal(*flags)


def test_tls_and_a_password_from_a_file_that_may_change(tmp_path):
    cert, key, file = tmp_path / "cert.pem", tmp_path / "key.pem", tmp_path / "password"
    subject = ["-subj", "/CN=clickhouse", "-addext", "subjectAltName=IP:127.0.0.1"]
    new_key = ["-newkey", "rsa:2048", "-nodes", "-keyout", key]
    run("openssl", "req", "-x509", *new_key, *subject, "-out", cert)
    password = "pä ss:&word'"

    with Server(tmp_path / "clickhouse", password=password, tls=(cert, key)) as server:
        flags = ["--clickhouse", server.tls_url, "--clickhouse-password-file", file]
        assert str(file) in refusal(*flags)
        file.write_text(password, encoding="utf-16")
        assert "one line of UTF-8" in refusal(*flags)
        file.write_text("incorrect")
        assert "self-signed" in refusal(*flags)
        flags += ["--clickhouse-ca-file", cert]
        assert "Wrong password" in refusal(*flags)

        file.write_bytes(f"\ufeff{password}\r\n".encode())
        with Collector(None, *flags, "--verbose") as collector:
            assert collector.stacks(collector.upload(b"main 3")["query"]) == {"main": 3}
            file.write_text("incorrect")
            assert "Wrong password" in collector.request("GET", "query", query="{}").text
            assert password not in collector.log and "incorrect" not in collector.log


@pytest.mark.parametrize(
    "wrong, message",
    [
        (["--clickhouse", "http://me:secret@127.0.0.1:1"], "have flags of their own"),
        (["--clickhouse", "127.0.0.1:1"], "expected a URL"),
        (["--clickhouse-database", "a`b"], "expected letters"),
        (["--clickhouse-cluster", "a'b"], "expected letters"),
        (["--clickhouse", "http://127.0.0.1:99999"], "--clickhouse: not a URL"),
        (["--clickhouse-user", "kiln\n"], "no line break"),
        (["--data-dir", "/nonexistent"], "exclude each other"),
        (["--retention-size", "1Gi"], "does not apply"),
        (["migrate"], "needs --data-dir"),
    ],
)
def test_wrong_flags_are_refused(server, wrong, message):
    printed = refusal(*server.flags, *wrong, status=2)
    assert message in printed and "secret" not in printed


def answers(collector, **when):
    """What a user sees of each type, but for ids."""
    seen = []
    for type in ("cpu", "inuse_space"):
        for selector in ("{}", '{thread="io"}', '{source="upload"}'):
            listed = collector.get("profiles", query=selector, type=type, limit=1000, **when)
            top = collector.query(selector, format="top", type=type, **when)
            seen += [
                collector.stacks(selector, type=type, **when),
                (top["total"], top["warnings"], top.get("pod_seconds")),
                sorted((p["from"], p["to"], p["total"]) for p in listed["profiles"]),
            ]
    return seen


def test_migrate_copies_everything_and_goes_on_where_it_was_killed(
    server, flags, database, tmp_path
):
    folder, hours, when = tmp_path / "data", 12, {"from_": hours_ago(20), "to": hours_ago(-2)}
    starts = range(hours_ago(0), 0, -HOUR)
    with Collector(folder) as collector, FakeAgent(collector.url) as agent:
        for hour in range(hours, 1, -1):
            stacks = {f"main;f@f.c:{hour}": hour, ("main;g", (("thread", "io"),)): 1}
            agent.send_window(starts[hour], {WEB: stacks, HEAP: stacks}, samples_dropped=1)
            agent.send_window(starts[hour] + HOUR // 2, {WEB: {}, HEAP: {"main": hour}})
        collector.upload(b"main;uploaded 5", service="web")
        before = answers(collector, **when)
    assert "dropped 11 samples" in str(before)

    command = [BIN / "kiln-collector", "migrate", "--data-dir", folder, *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as first:
        assert first.stdout.readline().endswith(" 1 profile\n")
        first.kill()
    lines = run(*command).stdout.splitlines()
    assert lines[0].endswith("copied earlier") and lines[-2].startswith("100%")
    assert lines[-1].startswith(f"Hours in ClickHouse: {hours} of {hours}.")

    server.sql(f"ALTER TABLE {database}.facts DROP PARTITION tuple()")
    assert "copied earlier" not in run(*command).stdout
    with Collector(None, *flags) as collector:
        assert answers(collector, **when) == before


def test_migrate_names_what_it_cannot_copy(flags, tmp_path):
    migrate = [BIN / "kiln-collector", "migrate", *flags, "--data-dir"]
    assert "holds no store" in run(*migrate, tmp_path / "typo", status=1).stderr
    folder = shutil.copytree(ROOT / "tests/fixtures/store-v2", tmp_path / "data")
    run("gunzip", *folder.iterdir())
    (folder / "2025-02-01T00-00000000.db").write_text("not a database" * 100)
    assert "not copied: its file is corrupt" in run(*migrate, folder, status=1).stdout

    keep = ["--retention", "36500d"]
    with Collector(folder, *keep) as old, Collector(None, *flags, *keep) as new:
        when = {"from_": "2025-02-02T00:00:00Z", "to": "2025-04-01T00:00:00Z"}
        assert new.stacks(**when) == old.stacks(**when) != {}
