"""Keeps 14 days of a fleet in the chart's default volume, and queries one service over all of them.

Services share nothing in the store, so fewer nodes with as many fewer services and bytes are a
scale model of the fleet. Days that are not replayed are copies of the first under other dates.
"""

import argparse
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from bench.bench_store import (
    DAY,
    HOUR,
    KEEP,
    PERIOD,
    forget_pages,
    median_time,
    ms,
    row,
    timed,
    usage,
)
from support.collector import Collector
from support.programs import wait_for
from support.replay import CACHE, HOURS, cached, replay

DAYS, NODES, PODS, RATE = 14, 50, 30, 200
LIMIT = 8 << 30  # the chart's 80% of 10Gi
PROGRAMS = ("Go", "gcc", "Python")


def store_of(collector):
    return collector.get("status")["store"]


def replay_day(folder, nodes, start, seconds):
    shape = {"nodes": nodes, "services": nodes, "pods": PODS, "rate": RATE, "novel": 0.01}
    shape["novel_before"] = start // DAY % (2 * DAYS) * DAY * RATE // 100
    with Collector(folder, *KEEP) as collector:
        replay(collector=collector.url, from_=start, seconds=seconds, batch_seconds=10, **shape)
        wait_for(
            lambda: not store_of(collector)["partitions_awaiting_rollups"], "roll-ups", HOURS, 1
        )
    # A new process builds the roll-ups' files at once.
    with Collector(folder, *KEEP):
        wait_for(lambda: seconds < DAY or list(folder.glob("*Tday-*.db")), "a day", HOURS, 1)


def date_of(start):
    return time.strftime("%F", time.gmtime(start))


def copy_day(source, folder, start, seconds):
    """Rows hold their times from their file's start, so a file's name alone says its day."""
    for file in source.glob("*.db"):
        hour = file.name[11:13]
        last = 24 if hour == "da" else int(hour) + (6 if "+6h" in file.name else 1)
        stretch, tag, edition = file.name[10:].rsplit("-", 2)
        if last * HOUR <= seconds:
            tag = f"{int(tag, 16) ^ (start // DAY):08x}"
            shutil.copy(file, folder / f"{date_of(start)}{stretch}-{tag}-{edition}")


def thin(folder, limit):
    """The CPU seconds that it took, and the peak MiB."""
    with Collector(folder, *KEEP, "--retention-size", limit) as collector:
        wait_for(lambda: store_of(collector)["bytes"] <= 0.9 * limit, "room", HOURS, 0.5)
        return usage(collector.process.pid)


def fill(folder, options, limit, first, end):
    def replay_first(new):
        replay_day(new, options.nodes, first, DAY)

    source = cached(CACHE / f"day-of-{options.nodes}-nodes", replay_first)
    hours = sum(file.stat().st_size for file in source.glob("*T??-*.db"))
    rollups = sum(file.stat().st_size for file in source.glob("*.db")) - hours
    row(
        "Disk for each node and day, with nothing thinned",
        f"{hours / options.nodes / 1e6:.0f} MB in hours,"
        f" {rollups / options.nodes / 1e6:.0f} MB in roll-ups' files",
        "none",
    )
    cpu = peak = 0
    for start in range(first, end, DAY):
        seconds = min(DAY, end - start)
        if options.replay_all and start > first:
            with tempfile.TemporaryDirectory(dir=CACHE) as other:
                replay_day(Path(other), options.nodes, start, seconds)
                copy_day(Path(other), folder, start, seconds)
        else:
            copy_day(source, folder, start, seconds)
        used, held = thin(folder, limit)
        cpu, peak = cpu + used, max(peak, held)
    return cpu, peak


def describe_files(folder):
    kinds = {"*Tday+thin-*.db": "days", "*+6h+thin-*.db": "quarters of a day"}
    sizes = {name: [f.stat().st_size for f in folder.glob(kind)] for kind, name in kinds.items()}
    return "; ".join(
        f"{len(each)} thinned {name} of {statistics.mean(each) / 1e6:.1f} MB"
        for name, each in sizes.items()
        if each
    )


def time_service(folder, flags, number, first, end):
    params = {"query": f'{{service="service-{number}"}}', "from_": first, "to": end}

    def ask():
        plain = {"Accept-Encoding": "identity"}
        collector.request("GET", "query", headers=plain, **params).raise_for_status()

    forget_pages(folder)
    with Collector(folder, *flags) as collector:
        before = usage(collector.process.pid)[0]
        cold = timed(ask)
        between = usage(collector.process.pid)[0]
        warm = median_time(ask, 5)
        after = usage(collector.process.pid)[0]
    row(
        f"Flame graph of a {PROGRAMS[number]} service of {PODS} pods over all of it",
        f"warm {ms(warm)}, cold {ms(cold)};"
        f" CPU time {ms((after - between) / 5)} and {ms(between - before)}",
        "under 1,000 ms",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=NODES, help="and as many services")
    parser.add_argument("--replay-all", action="store_true", help="copy no day")
    parser.add_argument("--quick", action="store_const", const=3, dest="nodes", help="3 nodes")
    options = parser.parse_args()
    limit, end = LIMIT * options.nodes // NODES, int(time.time()) // HOUR * HOUR
    first = end // DAY * DAY - DAYS * DAY
    flags = (*KEEP, "--retention-size", limit)

    CACHE.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as path:
        folder = Path(path)
        cpu, peak = fill(folder, options, limit, first, end)
        with Collector(folder, *flags) as collector:
            ranking, store = collector.get("ranking", from_=first, to=end), store_of(collector)
        total = options.nodes * RATE * (end - first) * PERIOD
        assert abs(ranking["total"] - total) < PERIOD, (ranking["total"], total)
        row(
            f"{(end - first) / DAY:.1f} days of {options.nodes} nodes of {PODS} pods",
            f"{store['bytes'] / 1e6:,.0f} MB, with every sample; {describe_files(folder)};"
            f" {ranking['warnings'][0]}; the status expects {store['days_that_fit']} days to fit;"
            f" thinning took {cpu:.0f} s of CPU time, and {peak:.0f} MiB at the peak",
            f"{limit / 1e6:,.0f} MB",
        )
        for number in range(min(options.nodes, len(PROGRAMS))):
            time_service(folder, flags, number, first, end)


if __name__ == "__main__":
    main()
