"""Measures ingest, disk and queries on ClickHouse, beside the embedded store."""

import argparse
import contextlib
import json
import resource
import statistics
import tempfile
import time
from pathlib import Path

from bench_store import HOUR, KEEP, SELECTOR, Data, folder_bytes, ms, timed, usage
from clickhouse.servers import Current, Server
from support.collector import Collector
from support.programs import wait_for
from support.replay import CACHE, HOURS, cached, recordings, replay

ENGINES = {"embedded": None, "clickhouse-18": Server, "clickhouse-current": Current}
FLEET = {"pods": 30, "services": 50, "rate": 200, "novel": 0.01}
REPEATS = 15


class Store(contextlib.ExitStack):
    """A collector on one engine, with its data in a folder."""

    def __init__(self, engine, folder):
        super().__init__()
        self.folder = folder / "data"
        self.server = ENGINES[engine] and self.enter_context(ENGINES[engine](self.folder))
        self.where = [None, *self.server.flags] if self.server else [self.folder]
        self.collector = self.enter_context(Collector(*self.where, *KEEP))

    def cpu(self):
        """The collector's seconds so far, and ClickHouse's."""
        return [usage(each.process.pid)[0] if each else 0 for each in (self.collector, self.server)]

    def await_rollups(self):
        def done():
            store = self.collector.get("status")["store"]
            assert not store["write_error"], store
            return not store.get("rollups_awaited", store.get("partitions_awaiting_rollups"))

        wait_for(done, "roll-ups", timeout=HOURS, interval=2)

    def bytes(self):
        if not self.server:
            return folder_bytes(self.folder)
        return self.collector.get("status")["store"]["bytes"]

    def fill(self, send, profiles):
        """The cost of taking profiles in, with their roll-ups."""
        cpu, size = self.cpu(), self.bytes()
        seconds = timed(lambda: send(collector=self.collector.url))
        self.await_rollups()
        collector, server = (after - before for after, before in zip(self.cpu(), cpu, strict=True))
        return {
            "rate": profiles / seconds,
            "collector": collector / profiles,
            "server": server / profiles,
            "bytes": (self.bytes() - size) / profiles,
        }


def prepared(engine, name, send, profiles):
    """A folder that is filled once, and what filling it cost."""

    def make(folder):
        with Store(engine, folder) as store:
            (folder / "cost").write_text(json.dumps(store.fill(send, profiles)))

    folder = cached(CACHE / "engines" / f"{engine}-{name}", make)
    return folder, json.loads((folder / "cost").read_text())


def describe(cost):
    return (
        f"{cost['rate']:,.0f} profiles a second; CPU time for each "
        f"{cost['collector'] * 1e6:,.0f} us in the collector and"
        f" {cost['server'] * 1e6:,.0f} us in ClickHouse;"
        f" {cost['bytes']:,.0f} B each"
    )


def time_queries(stores, data):
    """For each store, the first request's time, in a new collector, and then each kind's median.

    The stores take turns, since the machine's speed drifts."""
    collectors, plain = [store.collector for store in stores], {"Accept-Encoding": "identity"}
    hour = {"from_": data.start, "to": data.start + HOUR, "query": SELECTOR}
    kinds = {
        "flame graph, 1 h": ("query", hour),
        "flame graph, 5 min": ("query", hour | {"to": data.start + 300}),
        "one pod, 1 h": ("query", hour | {"query": '{pod="service-0-7d9f8c6b5-0-0"}'}),
        "timeline, 1 h": ("timeline", hour),
    }

    def ask_each(path, params):
        return [
            timed(lambda each=each: each.call("GET", path, headers=plain, **params))
            for each in collectors
        ]

    times = {"first flame graph": ask_each("query", hour)}
    for collector in collectors:
        top = collector.get("query", format="top", limit=1, **hour)
        assert top["total"] == data.total(HOUR) and not top["warnings"]
    for name, request in kinds.items():
        turns = [ask_each(*request) for _ in range(REPEATS)]
        times[name] = [statistics.median(each) for each in zip(*turns, strict=True)]
    return times


def sizes(engine, options):
    data, folders = Data(options.pods), []
    for services in (1, 10):
        profiles = services * data.pods * HOUR // 10

        def send(services=services, **where):
            data.replay(HOUR, services, **where)

        folder, cost = prepared(engine, f"{data.pods}x{services}", send, profiles)
        print(f"{engine}, {profiles:,} profiles: {describe(cost)}", flush=True)
        folders.append(folder)
    if options.prepare:
        return
    with Store(engine, folders[0]) as one, Store(engine, folders[1]) as ten:
        times = time_queries([one, ten], data)
    for name, (usual, large) in times.items():
        print(f"    {name}: {ms(usual)}; among ten services {ms(large)}, {large / usual:.2f}x")


def fleet_history(engine, options):
    """Long enough for roll-ups to count, and for the first sight of each stack not to rule."""
    nodes, start = options.pods // 10, (int(time.time()) // HOUR - 3) * HOUR
    shape = FLEET | {"services": FLEET["services"] // 10}

    def send(**where):
        replay(nodes=nodes, from_=start, seconds=HOUR, batch_seconds=10, **shape, **where)

    _, cost = prepared(engine, f"{nodes}-nodes", send, nodes * FLEET["pods"] * HOUR // 10)
    print(f"{engine}, an hour of {nodes} nodes: {describe(cost)}", flush=True)


def fleet_live(engine, options):
    if options.prepare:
        return
    nodes, seconds = options.pods * 5, 40
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with tempfile.TemporaryDirectory(dir=CACHE) as folder, Store(engine, Path(folder)) as store:
        before = store.cpu()
        sent = replay(collector=store.collector.url, nodes=nodes, seconds=seconds, **FLEET)
        cores = [(a - b) / seconds for a, b in zip(store.cpu(), before, strict=True)]
        peak = usage(store.collector.process.pid)[1]
        ranking = store.collector.get("ranking", from_=sent["from"], to=sent["from"] + seconds)
        assert ranking["total"] == sent["total"]
    print(
        f"{engine}, {nodes} nodes in real time: {cores[0]:.2f} cores and {peak:,.0f} MiB for the"
        f" collector, {cores[1]:.2f} cores for ClickHouse; each window stored within"
        f" {sent['longest_wait']:.1f} s of its end",
        flush=True,
    )


def main():
    parts = {part.__name__: part for part in (sizes, fleet_history, fleet_live)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a fifth of the pods and nodes")
    parser.add_argument(
        "--pods", type=int, help="a multiple of 10; the live fleet has 5x as many nodes"
    )
    parser.add_argument("--prepare", action="store_true", help="only fill the stores")
    parser.add_argument("--engine", choices=ENGINES, action="append")
    parser.add_argument("--only", choices=parts, action="append")
    options = parser.parse_args()
    options.pods = options.pods or (20 if options.quick else 100)
    recordings()  # before anything is timed
    for name in options.only or parts:
        for engine in options.engine or ENGINES:
            parts[name](engine, options)


if __name__ == "__main__":
    main()
