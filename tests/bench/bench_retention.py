"""Keeps 14 days of a fleet in the chart's default volume, and queries all of them.

One hour of three nodes is replayed. All other hours are copies of its file, each with stacks never
seen before, and with new pods and binaries each day. A collector thins those to somewhat more than
three nodes' part of the limit. Each file is then widened to the whole fleet, and a collector with
the real limit thins the rest and takes the last minutes from all nodes.

The store is kept under build/bench-store, so a second run only times the queries. The collector's
clock is set to the store's end, just before a midnight, when the most is not yet rolled up.
"""

import argparse
import calendar
import contextlib
import os
import shutil
import statistics
import struct
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.bench_store import DAY, HOUR, KEEP, PERIOD, forget_pages, ms, row, timed, usage
from support.collector import Collector
from support.programs import BUILD, run, wait_for
from support.replay import CACHE, HOURS, cached, replay

DAYS, PODS, RATE = 14, 30, 200
PROGRAMS = ("Go", "gcc", "Python")  # a node and a service for each
WIDTH = 17  # times that
LIMIT, VOLUME = 8 << 30, 10 << 30  # the chart's
FIRST_NEW_LINE = 1_000_000  # as in tests/drivers/renew.c
LAST_SECONDS = 600
BY_THE_HOUR, BY_THE_DAY = 24 * HOUR, 7 * DAY  # the ages from which copies start out so thinned
ROUNDS = 3


def store_of(collector):
    return collector.get("status")["store"]


def send(collector, nodes, start, seconds):
    shape = {"nodes": nodes, "services": nodes, "pods": PODS, "rate": RATE, "batch_seconds": 10}
    new = {"novel": 0.01, "novel_before": FIRST_NEW_LINE}
    replay(collector=collector.url, from_=start, seconds=seconds, **shape, **new)


def replay_hour(folder):
    with Collector(folder, *KEEP) as collector:
        send(collector, len(PROGRAMS), (int(time.time()) // DAY - 1) * DAY, HOUR)
        wait_for(
            lambda: not store_of(collector)["partitions_awaiting_rollups"], "roll-ups", HOURS, 1
        )


def last_hour(folder):
    name = max(file.name[:13] for file in folder.glob("*T23-*.db"))
    return calendar.timegm(time.strptime(name, "%Y-%m-%dT%H"))


@contextlib.contextmanager
def collect(folder, limit, now):
    with tempfile.NamedTemporaryFile() as skipped:
        skipped.write(struct.pack("q", int((now - time.time()) * 1e6)))
        skipped.flush()
        clock = f"LD_PRELOAD={BUILD}/drivers/skipping_clock.so", f"KILN_SKIP_FILE={skipped.name}"
        flags = "--memory-limit", "1Gi", "--ping-interval", "10m", "--retention-size", limit
        with Collector(folder, *flags, prefix=("env", *clock)) as collector:
            yield collector


def copy_day(hour, thinned, folder, midnight, end, new):
    """Rows hold their times from their file's start, so a file's name alone says its time."""
    with tempfile.TemporaryDirectory(dir=CACHE) as day:
        shutil.copy(hour / "format-version", day)
        for start in range(midnight, min(midnight + DAY, end), HOUR):
            (file,) = (thinned if end - start >= BY_THE_HOUR else hour).glob("*.db")
            name = f"{time.strftime('%FT%H', time.gmtime(start))}-{start // HOUR:08x}-1.db"
            made = shutil.copy(file, Path(day) / name)
            later = (end - start) // HOUR, start // DAY, new
            run(BUILD / "drivers/renew", made, *later, timeout=HOURS)
        if end - midnight >= BY_THE_DAY:
            run(BUILD / "drivers/thin", day, DAY, timeout=HOURS)
        shutil.copytree(day, folder, dirs_exist_ok=True, copy_function=os.replace)


def copy_days(hour, folder, end, new):
    with tempfile.TemporaryDirectory(dir=CACHE) as path, ThreadPoolExecutor(2) as pool:
        thinned = shutil.copytree(hour, Path(path), dirs_exist_ok=True)
        run(BUILD / "drivers/thin", thinned, HOUR, timeout=HOURS)
        days = range((end // DAY - DAYS) * DAY, end, DAY)
        list(pool.map(lambda midnight: copy_day(hour, thinned, folder, midnight, end, new), days))


def disk_bytes(folder):
    total = 0
    for file in folder.iterdir():
        with contextlib.suppress(FileNotFoundError):
            total += file.stat().st_blocks * 512
    return total


def upkeep_time(collector):
    for task in Path(f"/proc/{collector.process.pid}/task").iterdir():
        with contextlib.suppress(OSError):
            if (task / "comm").read_text() == "maintenance\n":
                return int((task / "schedstat").read_text().split()[0]) / 1e9
    return 0


def settle(collector, limit):
    """Until the collector has nothing left to do. The most that its folder took meanwhile."""
    most = 0
    while True:
        before = upkeep_time(collector)
        for _ in range(10):
            most = max(most, disk_bytes(collector.data_dir))
            time.sleep(0.5)
        is_writing = any(collector.data_dir.glob("*.tmp"))
        is_idle = upkeep_time(collector) - before < 0.2 and not is_writing
        if is_idle and store_of(collector)["bytes"] <= 0.9 * limit:
            return most


def make_model(folder, new):
    hour = cached(CACHE / "hour-of-3-nodes", replay_hour)
    end = (int(time.time()) // DAY + 3650) * DAY - HOUR  # the clock can only be moved on
    copy_days(hour, folder, end, new)
    limit = int(1.08 * LIMIT / WIDTH)
    with collect(folder, limit, end) as collector:
        settle(collector, limit)


def mb(count):
    return f"{count / 1e6:,.0f} MB"


def fill(folder, width, limit, new):
    model = cached(CACHE / f"{DAYS}-days-of-new-{new}", lambda made: make_model(made, new))
    shutil.copy(model / "format-version", folder)

    def widen(file):
        run(BUILD / "drivers/widen", shutil.copy(file, folder), width, timeout=HOURS)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(widen, model.glob("*.db")))
    end, before = last_hour(folder) + DAY, disk_bytes(folder)
    with collect(folder, limit, end) as collector:
        most = settle(collector, limit)
        send(collector, width * len(PROGRAMS), end, LAST_SECONDS)
        cpu, peak = usage(collector.process.pid)
        steps = collector.metric("kiln_store_thinnings_total")
    with collect(folder, limit, end + LAST_SECONDS + 60) as collector:
        most = max(most, settle(collector, limit))
    row(
        "The collector's own thinning, roll-ups and ingest",
        f"{mb(before)} to {mb(disk_bytes(folder))} in {steps:.0f} steps, and {mb(most)} at most;"
        f" {cpu:.0f} s of CPU time, {peak:.0f} MiB at the peak",
        f"{mb(VOLUME * limit / LIMIT)}, and 1,024 MiB",
    )


def check_all(folder, limit, nodes, now):
    first = (now // DAY - DAYS) * DAY
    with collect(folder, limit, now) as collector:
        began = time.perf_counter()
        ranking = collector.get("ranking", from_=first, to=now)
        took, store = time.perf_counter() - began, store_of(collector)
    total = nodes * RATE * (now - first) * PERIOD
    assert abs(ranking["total"] - total) < PERIOD, (ranking["total"], total)
    row(
        f"{(now - first) / DAY:.2f} days of {nodes} nodes of {PODS} pods",
        f"{mb(store['bytes'])}, with every sample; {'; '.join(ranking['warnings'])};"
        f" the status expects {store['days_that_fit']} days to fit, and"
        f" {store['days_that_fit_unthinned']} unthinned; ranking all services took {ms(took)}",
        mb(limit),
    )


def cpu_time(collector):
    return usage(collector.process.pid)[0] - upkeep_time(collector)


def time_flame_graph(folder, limit, now, number):
    """Cold: a new process, and nothing in the page cache. Warm: the same request again."""
    params = {"query": f'{{service="service-{number}"}}', "from_": now - DAYS * DAY, "to": now}
    answers = []

    def ask():
        plain = {"Accept-Encoding": "identity"}
        answers.append(collector.request("GET", "query", headers=plain, **params))

    def measure():
        before = cpu_time(collector)
        return timed(ask), cpu_time(collector) - before

    rounds = []
    for _ in range(ROUNDS):
        forget_pages(folder)
        with collect(folder, limit, now) as collector:
            rounds.append((*measure(), *measure(), usage(collector.process.pid)[1]))
            total = collector.get("ranking", **params)["total"]  # from the rows' own totals
    assert all(abs(answer.json()["total"] / total - 1) < 1e-9 for answer in answers)
    cold, cold_cpu, warm, warm_cpu, peak = map(statistics.median, zip(*rounds, strict=True))
    row(
        f"Flame graph of a {PROGRAMS[number]} service of {PODS} pods over the last {DAYS} days",
        f"warm {ms(warm)}, cold {ms(cold)}; CPU time {ms(warm_cpu)} and {ms(cold_cpu)};"
        f" {peak:.0f} MiB at the peak",
        "under 1,000 ms",
    )


def check_outlook(folder, limit, now):
    """Nothing is sent, so files are only replaced, and links to them do for a copy."""
    with tempfile.TemporaryDirectory(dir=CACHE) as path:
        shutil.copytree(folder, path, dirs_exist_ok=True, copy_function=os.link)
        with collect(Path(path), limit, now) as collector:
            expected = store_of(collector)["days_that_fit"]
            settle(collector, limit)
            store = store_of(collector)
    oldest = calendar.timegm(time.strptime(store["namespaces"][0]["oldest"], "%Y-%m-%dT%H:%M:%SZ"))
    row(
        f"Days that fit once the limit is lowered to {mb(limit)}",
        f"{(now - oldest) / DAY:.1f} were kept, in {mb(store['bytes'])}",
        f"{expected}, as the status said before",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="3 nodes, and their part of the limit")
    parser.add_argument("--outlook", action="store_true", help="also check the days that fit")
    parser.add_argument(
        "--new", choices=("calls", "lines"), default="calls", help="what a new stack's leaf has"
    )
    options = parser.parse_args()
    width = 1 if options.quick else WIDTH
    nodes, limit = width * len(PROGRAMS), LIMIT * width // WIDTH
    name = f"{DAYS}-days-of-new-{options.new}-on-{nodes}-nodes"
    folder = cached(CACHE / name, lambda made: fill(made, width, limit, options.new))

    now = last_hour(folder) + LAST_SECONDS
    check_all(folder, limit, nodes, now)
    for number in range(len(PROGRAMS)):
        time_flame_graph(folder, limit, now, number)
    if options.outlook:
        check_outlook(folder, limit * 3 // 10, now)


if __name__ == "__main__":
    main()
