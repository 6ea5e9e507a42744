"""Measures merges, disk, wire and ingest, beside go tool pprof, bare SQLite and Pyroscope."""

import argparse
import contextlib
import json
import os
import resource
import shutil
import sqlite3
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import requests
from support.collector import Collector
from support.programs import run, wait_for
from support.replay import CACHE, HOURS, cached, replay

HOUR, DAY = 3600, 86400
BUSY_RATE = 49  # samples a second from a pod that uses one core
PERIOD = 10**9 // 49
PODS_PER_NODE = 10
# Nodes that replay the past wait for each other, and answer no ping meanwhile.
KEEP = ("--retention", "3650d", "--ping-interval", "10m")
SELECTOR = '{namespace="bench", service="service-0"}'
REPEATS = 9
ROUNDS = 7


def timed(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def median_time(action, repeats=REPEATS):
    return statistics.median(timed(action) for _ in range(repeats))


def ms(seconds):
    return f"{seconds * 1000:,.1f} ms"


def row(name, figures, target):
    print(f"{name}\n    {figures}\n    target: {target}", flush=True)


def folder_bytes(folder):
    return sum(path.stat().st_size for path in folder.iterdir())


def mean_file_bytes(folder):
    return folder_bytes(folder) / len(list(folder.iterdir()))


class Data:
    """One service's busy pods, from a time that is on no whole minute."""

    def __init__(self, pods):
        self.pods = pods
        self.folder = CACHE / f"{pods}-pods"
        start = (int(time.time()) // DAY - 2) * DAY + 12 * HOUR + 17 * 60 + 20
        plan = cached(self.folder / "plan", lambda new: (new / "start").write_text(str(start)))
        self.start = int((plan / "start").read_text())

    def replay(self, seconds, services=1, **options):
        nodes = services * self.pods // PODS_PER_NODE
        shape = {"nodes": nodes, "pods": PODS_PER_NODE, "rate": BUSY_RATE * PODS_PER_NODE}
        when = {"from_": self.start, "seconds": seconds, "batch_seconds": 10}
        return replay(services=services, **shape, **when, **options)

    def total(self, seconds):
        return self.pods * seconds * BUSY_RATE * PERIOD

    def fill(self, folder, seconds, days=0, **options):
        with Collector(folder, *KEEP) as collector:
            self.replay(seconds, collector=collector.url, **options)

            def rolled_up():
                store = collector.get("status")["store"]
                return not store["partitions_awaiting_rollups"] and store["day_rollups"] == days

            wait_for(rolled_up, "roll-ups", timeout=HOURS, interval=1)

    def hour(self):
        return cached(self.folder / "hour", lambda new: self.fill(new, HOUR))

    def day(self):
        return cached(self.folder / "day", lambda new: self.fill(new, DAY, days=2))

    def tenfold(self):
        def make(new):
            shutil.copytree(self.hour(), new, dirs_exist_ok=True)
            self.fill(new, HOUR, services=9, first_service=1)

        return cached(self.folder / "tenfold", make)

    def files(self, seconds):
        return cached(self.folder / f"pprof-{seconds}", lambda new: self.replay(seconds, pprof=new))


def forget_pages(folder):
    for path in folder.iterdir():
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def time_query(data, folder, seconds, selector=SELECTOR, **params):
    """Cold: a new process, and nothing in the page cache. Warm: the same request again."""
    params |= {"from_": data.start, "to": data.start + seconds}

    def ask():
        plain = {"Accept-Encoding": "identity"}
        collector.request(
            "GET", "query", headers=plain, query=selector, **params
        ).raise_for_status()

    cold = []
    for _ in range(3):
        forget_pages(folder)
        with Collector(folder, *KEEP) as collector:
            cold.append(timed(ask))
    with Collector(folder, *KEEP) as collector:
        top = collector.query(SELECTOR, **params | {"format": "top", "limit": 1})
        assert top["total"] == data.total(seconds) and not top["warnings"]
        return median_time(ask), statistics.median(cold)


def against_pprof(data, options):
    seconds = 1000 // data.pods * 10
    warm, cold = time_query(data, data.hour(), seconds, format="pprof")
    # The binary itself: `go tool` would add its own start-up to the peer's time.
    pprof = run("go", "tool", "-n", "pprof").stdout.strip()
    files = sorted(data.files(seconds).iterdir())
    command = [pprof, "-symbolize=none", "-proto", "-output=/dev/null", *files]
    peer = median_time(lambda: run(*command, timeout=HOURS), 1 if options.quick else 3)
    row(
        f"Merge of {len(files):,} profiles into a pprof file",
        f"warm {ms(warm)}, cold {ms(cold)}; go tool pprof {ms(peer)}:"
        f" {peer / warm:.0f}x faster warm, {peer / cold:.0f}x cold",
        "50x faster",
    )


def time_bare_read(folder):
    """Every 10 s row's bytes, inside SQLite: max() has to read each one, and returns only one."""
    sql = "SELECT max(data) FROM profiles JOIN samples ON id = profiles.samples WHERE level = 0"
    with contextlib.ExitStack() as stack:
        files = [sqlite3.connect(f"file:{p}?immutable=1", uri=True) for p in folder.glob("*.db")]
        for file in files:
            stack.callback(file.close)
        return median_time(lambda: [file.execute(sql).fetchall() for file in files])


class Pyroscope:
    def __init__(self, url, data):
        self.url, self.data = url, data
        self.app = f"kiln-bench-{data.pods}-{data.start}"
        self.session = requests.Session()
        self.session.trust_env = False

    def push(self, path):
        second, pod = path.name.removesuffix(".pb.gz").split("_")
        params = {"name": f"{self.app}{{pod={pod}}}", "from": second, "format": "pprof"}
        reply = self.session.post(f"{self.url}/ingest", params=params, data=path.read_bytes())
        assert reply.ok, reply.text

    def flame_graph(self):
        request = {
            "profileTypeID": "process_cpu:cpu:nanoseconds:cpu:nanoseconds",
            "labelSelector": f'{{service_name="{self.app}"}}',
            "start": self.data.start * 1000,
            "end": (self.data.start + HOUR) * 1000,
            "maxNodes": 8192,
        }
        method = f"{self.url}/querier.v1.QuerierService/SelectMergeStacktraces"
        reply = self.session.post(method, json=request, headers={"Accept-Encoding": "identity"})
        assert reply.ok, reply.text
        return reply.content

    def total(self):
        return int(json.loads(self.flame_graph()).get("flamegraph", {}).get("total", 0))

    def time_hour(self):
        if not self.total():
            files = sorted(self.data.files(HOUR).iterdir())
            with ThreadPoolExecutor(self.data.pods) as pool:
                for first in range(0, len(files), self.data.pods):
                    list(pool.map(self.push, files[first : first + self.data.pods]))
        expected = self.data.total(HOUR)
        wait_for(lambda: self.total() == expected, "equal total from Pyroscope", 600, interval=10)
        return median_time(self.flame_graph, 5)


def in_turns(options, *measures):
    """Each measure's results over several rounds. A virtual machine's speed drifts within a minute,
    so only times that were taken side by side are compared."""
    rounds = [[measure() for measure in measures] for _ in range(1 if options.quick else ROUNDS)]
    return zip(*rounds, strict=True)


def against(times, others, name):
    ratios = [time / other for time, other in zip(times, others, strict=True)]
    return (
        f"{ms(statistics.median(times))}: {statistics.median(ratios):.2f}x {name}"
        f" ({min(ratios):.2f}x to {max(ratios):.2f}x)"
    )


def against_the_hour(name, results, hours):
    """Both hold (warm, cold) for each round."""
    warm, cold = (
        against([result[i] for result in results], [hour[i] for hour in hours], "the hour's")
        for i in (0, 1)
    )
    row(name, f"warm {warm}; cold {cold}", "3x at most")


def flame_graphs(data, options):
    folder, day = data.hour(), data.day()
    most = SELECTOR.replace("}", ', node!="node-0"}')
    days, hours, bare, mosts = in_turns(
        options,
        lambda: time_query(data, day, DAY),
        lambda: time_query(data, folder, HOUR),
        lambda: time_bare_read(folder),
        lambda: time_query(data, folder, HOUR, most),
    )

    def against_bare(results):
        warm, cold = zip(*results, strict=True)
        return f"warm {against(warm, bare, 'the bare read')}; cold {ms(statistics.median(cold))}"

    peer = "no --pyroscope URL was given"
    if options.pyroscope:
        seconds = Pyroscope(options.pyroscope, data).time_hour()
        hour = statistics.median(warm for warm, _ in hours)
        peer = f"Pyroscope {ms(seconds)}: {seconds / hour:.0f}x faster"
    row(
        f"Flame graph of {data.pods} busy pods over 1 h ({data.pods * 360:,} profiles)",
        f"{against_bare(hours)}; bare SQLite read {ms(statistics.median(bare))}; {peer}",
        "10x faster than Pyroscope, and at most 4x the bare read",
    )
    name = "The same without one node's pods, so that no whole-service row answers"
    row(name, against_bare(mosts), "at most 4x the bare read")
    against_the_hour("The same over 24 h", days, hours)


def tenfold(data, options):
    large, usual = data.tenfold(), data.hour()
    times = in_turns(
        options, lambda: time_query(data, large, HOUR), lambda: time_query(data, usual, HOUR)
    )
    against_the_hour("Flame graph over 1 h in a store of ten such services", *times)


def disk(data, options):
    ours = folder_bytes(data.day()) / (data.pods * DAY / 10)
    theirs = mean_file_bytes(data.files(1000 // data.pods * 10))
    figures = f"{ours:,.0f} B; gzipped pprof {theirs:,.0f} B: 1/{theirs / ours:.1f}"
    row("Disk per profile over 24 h, with roll-ups, indexes and stack tables", figures, "1/10")


def wire(data, options):
    """A whole epoch, so that the stack table's share is counted."""
    start = data.start // HOUR * HOUR
    for name, shape in [
        ("10 busy pods of one service", {"pods": 10, "rate": 10 * BUSY_RATE}),
        ("30 pods of 30 services, 200 samples a second", {"pods": 30, "services": 30, "rate": 200}),
    ]:
        with tempfile.TemporaryDirectory() as files, tempfile.TemporaryDirectory() as folder:
            replay(pprof=files, from_=start, seconds=20, **shape)
            theirs = mean_file_bytes(Path(files))
            with Collector(Path(folder), *KEEP) as collector:
                sent = replay(collector=collector.url, from_=start, seconds=HOUR, **shape)
        ours = sent["bytes"] / HOUR / shape["pods"]
        figures = f"{ours:,.0f} B; gzipped pprof {theirs:,.0f} B: 1/{theirs / ours:.1f}"
        row(f"Wire bytes for each pod and second, from a node with {name}", figures, "1/10")


def usage(pid):
    """CPU seconds so far, and the peak resident MiB."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    status = dict(
        line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines()
    )
    ticks = int(fields[11]) + int(fields[12])
    return ticks / os.sysconf("SC_CLK_TCK"), int(status["VmHWM"].split()[0]) / 1024


def fleet(data, options):
    nodes, seconds = (100, 30) if options.quick else (500, options.fleet_seconds)
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    shape = {"nodes": nodes, "pods": 30, "services": 50, "rate": 200, "novel": 0.01}
    with tempfile.TemporaryDirectory(dir=CACHE) as folder, Collector(Path(folder)) as collector:
        sent = replay(collector=collector.url, seconds=seconds, **shape)
        cpu, peak = usage(collector.process.pid)
        ranking = collector.get("ranking", from_=sent["from"], to=sent["from"] + seconds)
        assert ranking["total"] == sent["total"]
    row(
        f"{nodes} nodes of 30 pods in real time for {seconds} s, from an empty store",
        f"{cpu / seconds:.2f} cores, {peak:,.0f} MiB at the peak;"
        f" each window durable within {sent['longest_wait']:.1f} s of its end;"
        f" the nodes sent up to {sent['longest_lag']:.1f} s late",
        "one core and 1,024 MiB, for 500 nodes",
    )


def main():
    every = (against_pprof, flame_graphs, tenfold, disk, wire, fleet)
    parts = {part.__name__: part for part in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a fifth of the pods and nodes")
    parser.add_argument("--pyroscope", metavar="URL", help="a server that takes data days old")
    parser.add_argument("--fleet-seconds", type=int, default=130, help="a multiple of 10")
    parser.add_argument("--only", choices=parts, action="append")
    options = parser.parse_args()
    data = Data(20 if options.quick else 100)
    for name in options.only or parts:
        parts[name](data, options)


if __name__ == "__main__":
    main()
