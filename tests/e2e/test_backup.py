"""`kubectl kiln backup` and `kiln-collector restore`."""

import random
import subprocess
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from released import stores
from released.history import HOUR, RETENTION, START
from support.collector import Collector
from support.fake_agent import FakeAgent, Series
from support.programs import BIN, BUILD, kiln, run
from support.resender import Resender, hours_ago

WEB = Series({"namespace": "shop", "service": "web", "pod": "web-0"})


def back_up(collector, file, **options):
    return kiln("backup", file, "--collector", collector.url, **options)


def restore(folder, archive, status=0):
    command = [BIN / "kiln-collector", "restore", "--data-dir", folder]
    result = subprocess.run(command, input=archive, capture_output=True, check=False)
    assert result.returncode == status, result.stderr
    return (result.stdout + result.stderr).decode()


def send_hours(collector, ages, hour=None):
    hour = hour or hours_ago(0)
    with FakeAgent(collector.url) as agent:
        for age in ages:
            agent.send_window(hour - age * HOUR, {WEB: {f"age{age}": 1}})


def test_a_backup_under_load_holds_one_moment(collector, tmp_path):
    resender, acks, done = Resender("run"), threading.Semaphore(0), threading.Event()

    def write():
        while not done.is_set():
            resender.stream(FakeAgent(collector.url, run_id="run"), 50, acks.release)

    def read():
        while not done.is_set():
            collector.stacks(from_="now-5d")

    with ThreadPoolExecutor(2) as pool:
        jobs = [pool.submit(write), pool.submit(read)]
        try:
            for _ in range(130):
                assert acks.acquire(timeout=120)
            acknowledged = len(resender.acknowledged)
            back_up(collector, tmp_path / "kiln.tar")
        finally:
            done.set()
        for job in jobs:
            job.result()

    assert (tmp_path / "kiln.tar").stat().st_mode & 0o777 == 0o600
    restore(tmp_path / "copy", (tmp_path / "kiln.tar").read_bytes())
    with Collector(tmp_path / "copy") as copy:
        stacks = copy.stacks(from_="now-5d")
        held = resender.acknowledged[: len(stacks) // 2]
        assert len(held) >= acknowledged
        assert stacks == {stack: 1 for start in held for stack in resender.stacks(start)}

        # The marks came too, so all of it can be sent again.
        resender.unacknowledged.extend(resender.acknowledged)
        resender.stream(FakeAgent(copy.url, run_id="run"), 0)
        assert copy.stacks(from_="now-5d") == resender.expected()


def test_a_restore_beside_a_collector_replaces_the_past_and_keeps_later_hours(collector, tmp_path):
    hour = hours_ago(0)
    send_hours(collector, [30, 6, 5], hour)
    collector.stop()
    run(BUILD / "drivers/thin", collector.data_dir, 3600)
    collector.start()
    archive = collector.get("backup")
    with Collector(tmp_path / "new") as new:
        send_hours(new, [7, 5, 2], hour)
        assert "Restart the collector" in restore(new.data_dir, archive)
        assert "another is waiting" in restore(new.data_dir, archive, status=1)
        assert new.stacks(from_="now-2d") == {"age7": 1, "age5": 1, "age2": 1}
        new.kill()
        new.start()
        assert new.stacks(from_="now-2d") == {"age30": 1, "age6": 1, "age5": 1, "age2": 1}


def test_the_released_format_is_backed_up_and_tar_reads_it(tmp_path):
    files, notes = stores.load("embedded")
    stores.write_folder(tmp_path / "data", files)
    whole = {"from_": START - 6 * HOUR, "to": START + HOUR}
    with Collector(tmp_path / "data", *RETENTION) as collector:
        back_up(collector, tmp_path / "kiln.tar")
        before = collector.stacks(**whole)
    with tarfile.open(tmp_path / "kiln.tar") as archive:
        assert archive.getnames()[-1] == "contents"
    (tmp_path / "untarred").mkdir()
    run("tar", "-xf", tmp_path / "kiln.tar", "-C", tmp_path / "untarred")
    restore(tmp_path / "restored", (tmp_path / "kiln.tar").read_bytes())
    for folder in ("untarred", "restored"):
        with Collector(tmp_path / folder, *RETENTION) as copy:
            assert copy.stacks(**whole) == before
            assert copy.stacks(id=notes["uploads"]["folded"])["main;parse"] == 12


def test_a_backup_that_is_cut_or_changed_restores_nothing(collector, tmp_path):
    send_hours(collector, [3, 2])
    archive, rng = collector.get("backup"), random.Random(1)
    bad = [b"", b"main 1\n" * 100, archive[:512], archive[: len(archive) // 2], archive[:-1500]]
    for at in [*rng.sample(range(len(archive)), 6), 3, 130, 512, len(archive) - 1500]:
        bad.append(archive[:at] + bytes([archive[at] ^ 1 << rng.randrange(8)]) + archive[at + 1 :])
    for each in bad:
        assert "the backup is not restored" in restore(tmp_path / "copy", each, status=1)
        assert not list((tmp_path / "copy").iterdir())


def test_damage_fails_a_backup_once_and_then_comes_along_as_a_warning(collector, tmp_path):
    with FakeAgent(collector.url) as agent:
        agent.send_window(hours_ago(3), {WEB: {"lost": 1}})
    send_hours(collector, [2])
    collector.stop()
    damaged = min(collector.data_dir.glob("*.db"))
    pages = bytearray(damaged.read_bytes())
    pages[5 * 4096 + 100] ^= 1  # the root of the table `tails`, which only a query reads
    damaged.write_bytes(pages)
    collector.start()

    (tmp_path / "kiln.tar").write_text("earlier")
    back_up(collector, tmp_path / "kiln.tar", status=1)
    assert [file.read_text() for file in tmp_path.glob("kiln.tar*")] == ["earlier"]
    assert "a page fails its checksum" in collector.log

    restore(tmp_path / "copy", collector.get("backup"))
    with Collector(tmp_path / "copy") as copy:
        answer = copy.query(from_="now-5h")
        assert answer["total"] == 1
        assert [each for each in answer["warnings"] if f"{damaged.stem}.corrupt" in each]


@pytest.mark.parametrize(
    ("token", "status"),
    [("admin-token-0123456789", 200), ("team-token-0123456789", 403), ("", 401)],
)
def test_only_a_token_for_all_namespaces_gets_a_backup(tmp_path, token, status):
    (tmp_path / "tokens").write_text("admin-token-0123456789\nteam-token-0123456789 shop\n")
    with Collector(
        tmp_path / "data", "--token-file", tmp_path / "tokens", token=token
    ) as collector:
        assert collector.request("GET", "backup").status_code == status
