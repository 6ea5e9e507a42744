"""The size limit in a real collector, and rewrites that meet a kill or a full disk."""

import contextlib
import os
import random
import time

from released import stores
from released.history import HOUR, RETENTION, START
from support.collector import Collector
from support.disks import fill, small_disk
from support.fake_agent import WINDOW, FakeAgent, Series, window_start
from support.programs import kiln, needs_root, wait_for
from support.resender import hours_ago

MIB = 1 << 20
QUIET = Series({"namespace": "quiet", "service": "web", "pod": "web-0"})
BUSY = Series({"namespace": "busy", "service": "web", "pod": "web-0"})


def names(seed, count):
    rng = random.Random(seed)
    return {rng.randbytes(500).hex(): 1 for _ in range(count)}


def store_of(collector):
    return collector.get("status")["store"]


def folder_bytes(folder):
    """Of the files in use."""
    total = 0
    for path in folder.glob("*.db*"):
        with contextlib.suppress(FileNotFoundError):
            total += path.stat().st_size
    return total


def test_endless_new_names_cost_another_namespace_nothing(tmp_path):
    with Collector(tmp_path, "--retention-size", "8Mi") as collector:
        with FakeAgent(collector.url) as agent:
            for age in range(12, 0, -1):
                agent.send_window(hours_ago(age), {QUIET: {f"age{age}": 1}})
        refusals, seed = 0, 0
        while refusals < 5:
            seed += 1
            file = "".join(f"{name} 1\n" for name in names(seed, 300))
            answer = collector.request("POST", "profiles", body=file, label="namespace=noisy")
            if not answer.ok:
                assert (answer.status_code, "over its share" in answer.text) == (413, True)
                refusals += 1
            collector.upload(f"upload{seed} 1\n".encode(), namespace="quiet", service="ci")
            assert folder_bytes(tmp_path) <= 8 * MIB

        quiet = '{namespace="quiet", service="%s"}'
        assert collector.stacks(quiet % "web", from_="now-1d") == {
            f"age{age}": 1 for age in range(1, 13)
        }
        assert collector.query(quiet % "ci", from_="now-1d", to="now+1m")["total"] == seed
        assert store_of(collector)["write_error"] is None
        assert collector.metric("kiln_store_over_share_total") == refusals


def send_a_busy_day(folder):
    """About 8 MiB, nearly all of it the same names in each hour. Returns what each pod sent."""
    midnight, stacks = hours_ago(72) // 86400 * 86400, names(1, 500)
    with Collector(folder) as collector, FakeAgent(collector.url) as agent:
        for hour in range(24):
            agent.send_window(midnight + hour * HOUR, {BUSY: stacks, QUIET: {"first": 1}})
            agent.send_window(midnight + hour * HOUR + WINDOW, {QUIET: {"second": 1}})
        wait_for(lambda: not store_of(collector)["partitions_awaiting_rollups"], "roll-ups")
    return midnight, {"busy": dict.fromkeys(stacks, 24), "quiet": {"first": 24, "second": 24}}


def by_namespace(collector):
    return {n: collector.stacks(f'{{namespace="{n}"}}', from_="now-6d") for n in ("busy", "quiet")}


def kill_at_a_change(collector, changes, is_done):
    """Once the folder's list of files has changed that often. False if the work ended first."""
    seen, looked = set(), time.monotonic()
    while len(seen) <= changes:
        seen.add(frozenset(os.listdir(collector.data_dir)))
        if time.monotonic() > looked + 1:
            looked = time.monotonic()
            if is_done():
                return False
        time.sleep(0.0005)
    collector.kill()
    return True


def test_thinning_survives_kills_and_keeps_every_total(tmp_path):
    midnight, sent = send_a_busy_day(tmp_path)
    rng, kills = random.Random(1), 0
    with Collector(tmp_path, "--retention-size", "5Mi") as collector:

        def fits():
            return store_of(collector)["bytes"] <= 4.5 * MIB

        while kills < 15 and kill_at_a_change(collector, rng.randrange(2, 150), fits):
            kills += 1
            collector.start()
            assert by_namespace(collector) == sent
        wait_for(fits, "room", timeout=500)
        assert by_namespace(collector) == sent
        assert store_of(collector)["set_aside"] == []

        first = {"from_": midnight, "to": midnight + WINDOW}
        assert collector.stacks('{namespace="quiet"}', **first) == {"first": 1}
        remote = ["--collector", collector.url]
        top = kiln("top", '{namespace="busy"}', "--since", "6d", *remote)
        assert "is thinned to save space: its resolution is" in top.stderr
        assert "Thinned:    busy before " in kiln("status", *remote).stdout


def fill_without_rollups(disk):
    """Those would be deleted first, and give room."""
    for pattern in ("*+6h-*", "*Tday-*"):
        for path in (disk / "data").glob(pattern):
            path.unlink()
    fill(disk / "ballast")


@needs_root
def test_a_lower_limit_on_a_full_disk_takes_only_from_the_namespace_over_its_share(tmp_path):
    with small_disk(tmp_path, "16m") as disk:
        midnight, sent = send_a_busy_day(disk / "data")
        with Collector(disk / "data"):
            wait_for((disk / "data/spare").exists, "the spare")
        fill_without_rollups(disk)
        with Collector(disk / "data", "--retention-size", "5Mi") as collector:
            wait_for(lambda: store_of(collector)["bytes"] <= 4.5 * MIB, "room", timeout=500)
            assert by_namespace(collector)["quiet"] == sent["quiet"]
            assert collector.query('{namespace="quiet"}', from_=midnight)["warnings"] == []
            later = {"from_": midnight + 6 * HOUR, "to": midnight + 24 * HOUR}
            assert collector.query('{namespace="busy"}', **later)["total"] >= 500 * 12
            collector.upload(b"main 1\n", namespace="quiet")


@needs_root
def test_a_full_disk_with_no_spare_first_loses_a_file_of_that_namespace_alone(tmp_path):
    with small_disk(tmp_path, "16m") as disk:
        midnight, sent = send_a_busy_day(disk / "data")
        with Collector(disk / "data") as collector, FakeAgent(collector.url) as agent:
            agent.send_window(midnight + 30 * HOUR, {BUSY: names(2, 2000)})
        (disk / "data/spare").unlink(missing_ok=True)
        fill_without_rollups(disk)
        with Collector(disk / "data", "--retention-size", "5Mi") as collector:
            wait_for(lambda: store_of(collector)["bytes"] <= 4.5 * MIB, "room", timeout=500)
            assert by_namespace(collector)["quiet"] == sent["quiet"]


@needs_root
def test_a_full_disk_stops_no_thinning_for_good_and_loses_nothing(tmp_path):
    with small_disk(tmp_path, "16m") as disk:
        _, sent = send_a_busy_day(disk / "data")
        size = folder_bytes(disk / "data")
        fill(disk / "ballast")
        with Collector(disk / "data", "--retention-size", size * 100 // 91) as collector:
            wait_for(
                lambda: (
                    "cannot thin" in collector.log or store_of(collector)["bytes"] < 0.98 * size
                ),
                "a try",
            )
            assert by_namespace(collector) == sent
        (disk / "ballast").unlink()
        with Collector(disk / "data", "--retention-size", "5Mi") as collector:
            wait_for(lambda: store_of(collector)["bytes"] <= 4.5 * MIB, "room", timeout=500)
            assert by_namespace(collector) == sent


def released_answers(collector):
    whole = {"from_": START - 6 * HOUR, "to": START + HOUR}
    listed = collector.get("profiles", limit=0, **whole)["profiles"]
    return collector.stacks(**whole), {each["id"]: each["total"] for each in listed}


def write_anew(collector):
    with FakeAgent(collector.url) as agent:
        agent.send_window(window_start(-60), {QUIET: {"new": 1}})


def test_the_released_format_is_upgraded_through_kills(tmp_path):
    stores.write_folder(tmp_path / "data", stores.load("embedded")[0])
    rng = random.Random(1)
    with Collector(tmp_path / "data", *RETENTION) as collector:

        def upgraded():
            return not store_of(collector)["files_to_upgrade"]

        before = released_answers(collector)
        write_anew(collector)
        for _ in range(15):
            if kill_at_a_change(collector, rng.randrange(1, 20), upgraded):
                collector.start()
                assert released_answers(collector) == before
            elif upgraded():
                break
        wait_for(upgraded, "the upgrade")
        assert released_answers(collector) == before


@needs_root
def test_the_released_format_answers_on_a_full_disk_and_is_upgraded_once_there_is_room(tmp_path):
    with small_disk(tmp_path, "16m") as disk:
        stores.write_folder(disk / "data", stores.load("embedded")[0])
        with Collector(disk / "data", *RETENTION) as collector:
            before = released_answers(collector)
        (disk / "data/format-version").write_text("3\n")
        fill(disk / "ballast")
        with Collector(disk / "data", *RETENTION) as collector:
            wait_for(lambda: "cannot rewrite a file of format 2" in collector.log, "a try")
            assert released_answers(collector) == before
        (disk / "ballast").unlink()
        with Collector(disk / "data", *RETENTION) as collector:
            wait_for(lambda: not store_of(collector)["files_to_upgrade"], "the upgrade")
            assert released_answers(collector) == before
            assert store_of(collector)["set_aside"] == []
