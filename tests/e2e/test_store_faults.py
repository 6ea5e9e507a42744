"""What the store survives: crashes, a full disk, a corrupt file and many pod names."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import disks
from support.collector import Collector
from support.disks import fill
from support.fake_agent import WINDOW, FakeAgent, Refused, Series, window_start
from support.programs import needs_root, wait_for
from support.resender import Resender, hours_ago

WEB = Series({"namespace": "shop", "service": "web", "pod": "web-0"})


def test_every_acknowledged_window_is_there_once_after_50_kills(collector):
    runs, rng = [Resender(f"run-{number}") for number in range(3)], random.Random(1)

    def connect(each):
        return FakeAgent(collector.url, run_id=each.name)

    in_flight = 0
    with ThreadPoolExecutor(len(runs)) as pool:
        for round in range(50):
            acks = threading.Semaphore(0)
            streams = [pool.submit(each.stream, connect(each), 100, acks.release) for each in runs]
            for _ in range(rng.randrange(1, 40)):
                assert acks.acquire(timeout=120)
            collector.kill()
            for stream in streams:
                stream.result()
            in_flight += sum(len(each.unacknowledged) for each in runs)
            collector.start()
            if round % 10 == 0:
                stored = collector.stacks(from_="now-5d")
                assert all(each.expected().items() <= stored.items() for each in runs)

    assert in_flight > 0, "no kill met a window in flight"
    for each in runs:
        each.stream(connect(each), 0)
    assert not any(each.unacknowledged for each in runs)
    expected = {stack: 1 for each in runs for stack in each.expected()}
    assert collector.stacks(from_="now-5d", to="now+1h") == expected
    assert collector.get("status")["store"]["set_aside"] == []


@pytest.fixture
def small_disk(tmp_path):
    with disks.small_disk(tmp_path, "8m") as disk:
        yield disk


@needs_root
def test_a_full_disk_refuses_writes_answers_reads_and_recovers(small_disk):
    old, late, recent = hours_ago(3), hours_ago(3) + WINDOW, hours_ago(1)
    # Larger than any room that closing a file could free.
    large = {f"main;{random.Random(number).randbytes(500).hex()}": 1 for number in range(2000)}
    with Collector(small_disk / "data") as collector:
        with FakeAgent(collector.url, run_id="run") as agent:
            agent.send_window(old, {WEB: {"main;old": 5}})
        collector.stop()
        fill(small_disk / "ballast")
        collector.start()

        for start in (late, recent):  # into a file that is there, and into a new one
            with FakeAgent(collector.url, run_id="run") as agent:
                with pytest.raises(Refused, match="the disk is full") as refusal:
                    agent.send_window(start, {WEB: large})
                assert not refusal.value.permanent
        upload = collector.request("POST", "profiles", body=b"main 1\n")
        assert upload.status_code == 503 and "the disk is full" in upload.json()["error"]
        assert "the disk is full" in collector.get("status")["store"]["write_error"]
        assert collector.stacks(from_=old) == {"main;old": 5}

        (small_disk / "ballast").unlink()
        with FakeAgent(collector.url, run_id="run") as agent:
            agent.send_window(late, {WEB: large})
            agent.send_window(recent, {WEB: {"main;new": 7}})
        assert collector.stacks(from_=old) == {"main;old": 5, "main;new": 7, **large}
        store = collector.get("status")["store"]
        assert (store["write_error"], store["set_aside"]) == (None, [])


@needs_root
def test_a_disk_that_fills_under_load_loses_no_acknowledged_window(small_disk):
    resender = Resender("run")
    with Collector(small_disk / "data") as collector:
        resender.stream(FakeAgent(collector.url, run_id="run"), 20)
        fill(small_disk / "ballast")
        # The close that follows a refusal can fail a send before the refusal is read.
        for _ in range(50):
            if not resender.refusal:
                resender.stream(FakeAgent(collector.url, run_id="run"), 100)
        assert "the disk is full" in str(resender.refusal)
        assert resender.expected().items() <= collector.stacks(from_="now-5d").items()

        (small_disk / "ballast").unlink()
        resender.stream(FakeAgent(collector.url, run_id="run"), 5)
        assert collector.stacks(from_="now-5d") == resender.expected()


def test_a_corrupt_partition_is_set_aside_and_the_rest_answer(collector):
    with FakeAgent(collector.url) as agent:
        for age in (3, 2, 1):
            agent.send_window(hours_ago(age), {WEB: {f"main;age{age}": age}})
    collector.stop()
    middle = sorted(collector.data_dir.glob("*.db"))[1]
    good = middle.read_bytes()
    middle.write_bytes(good[:8192] + random.Random(1).randbytes(len(good) - 8192))
    collector.start()

    top = collector.query(format="top", from_="now-5h")
    assert top["total"] == 3 + 1
    assert [warning for warning in top["warnings"] if f"{middle.stem}.corrupt" in warning]
    [reported] = collector.get("status")["store"]["set_aside"]
    assert (collector.data_dir / reported["file"]).exists()
    assert collector.metric("kiln_store_partitions_set_aside") == 1

    (collector.data_dir / reported["file"]).unlink()
    wait_for(lambda: not collector.get("status")["store"]["set_aside"], "the report's end")


def test_the_size_limit_deletes_the_oldest_hours_by_itself(tmp_path):
    # Under the limit, windows this large would race the deleting, and some be refused.
    with Collector(tmp_path) as collector, FakeAgent(collector.url) as agent:
        for age in range(6, 0, -1):
            names = random.Random(age).randbytes(300_000).hex()
            samples = {f"age{age};{names[at : at + 1000]}": 1 for at in range(0, 600_000, 1000)}
            agent.send_window(hours_ago(age), {WEB: samples})
    with Collector(tmp_path, "--retention-size", "1Mi") as collector:
        wait_for(lambda: collector.get("status")["store"]["bytes"] <= 1 << 20, "a small store")
        top = collector.query(format="top", from_="now-8h", limit=1)
        assert any("past the retention of 1.0" in warning for warning in top["warnings"])
        assert "age6" not in {stack.partition(";")[0] for stack in collector.stacks(from_="now-8h")}


def peak_mebibytes(collector):
    status = Path(f"/proc/{collector.process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


@pytest.mark.plain
def test_50000_pod_names_in_a_day_leave_memory_bounded_and_show_in_status(collector):
    hours, per_hour = 20, 2500
    with FakeAgent(collector.url) as agent:
        for hour in range(hours):
            agent.new_epoch()
            pods = (f"report-{hour}-{number}" for number in range(per_hour))
            series = [Series({"namespace": "jobs", "service": "report", "pod": p}) for p in pods]
            agent.send_window(hours_ago(hours - hour), {each: {"main": 1} for each in series})

    labels = collector.get("status")["store"]["labels"]
    assert labels[0] == {"name": "pod", "values": 50_000}
    assert collector.stacks('{pod="report-7-7"}', from_="now-1d") == {"main": 1}
    assert collector.stacks(from_="now-1d") == {"main": 50_000}
    assert peak_mebibytes(collector) < 200


@pytest.mark.parametrize(
    "labels, samples, limit",
    [
        ({f"label{number}": "x" for number in range(65)}, {"main": 1}, "64"),
        ({"pod": "x" * 2049}, {"main": 1}, "2048"),
        ({}, {";".join(["f"] * 8193): 1}, "8192 frames"),
        ({}, {("main", tuple((f"l{number}", "x") for number in range(65))): 1}, "64 labels"),
    ],
    ids=["labels", "label value", "depth", "sample labels"],
)
def test_what_is_past_a_limit_is_left_out_of_its_window(collector, labels, samples, limit):
    with FakeAgent(collector.url) as agent:
        agent.send_window(window_start(-60), {Series(labels): samples, WEB: {"main": 2}})
    assert collector.stacks() == {"main": 2}
    [status] = collector.get("status")["agents"]
    assert (status["windows_stored"], status["windows_refused"]) == (1, 0)
    assert limit in status["last_refusal"] and limit in collector.log
