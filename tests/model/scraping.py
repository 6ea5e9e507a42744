"""Has a collector scrape pods in real time, and then examines it.

    python -m model.scraping STORE FOLDER SEED

The collector scrapes no loopback address, so this needs a network namespace of its own.
"""

import contextlib
import json
import sys
import time
from pathlib import Path
from random import Random

from clickhouse.servers import Server
from support.programs import run, wait_for

from model import feed, grafana, routes, scenarios
from model.clients import Api, parse_time, selector
from model.examiner import Examiner
from model.pods import LARGEST_VALUE, ApiServer, Pod
from model.report import Report, holds, near, same
from model.stores import empty_collector
from model.truth import SECOND, WINDOW, Profile

POD_ADDRESS = "192.0.2.1"
INTERVALS = [1, 2, 3]
TYPES = ["alloc_space", "inuse_space"]
CHECKS = [routes.query, routes.diff, routes.timeline, routes.history, routes.ranking]


class PastExaminer(Examiner):
    """Scrapes go on, so it asks only about time that all pods have reported."""

    def range(self):
        edges = range(self.scenario.start, self.scenario.end + 1, WINDOW)
        return sorted(self.rng.sample(edges, 2))


def listed(api, pod, kind):
    """Oldest first."""
    matchers = [(name, "=", pod.labels[name]) for name in ("namespace", "pod")]
    query = selector([*matchers, ("source", "=", "scrape")])
    rows = api.get("profiles", query=query, type=kind, limit=0, to="now+1m")["profiles"]
    return sorted(rows, key=lambda row: parse_time(row["to"]))


def scraped(api, pod, kind):
    """Only the collector knows to the millisecond when it scraped, so its times are taken once
    they fit the pod's record. The first scrape of allocations is the baseline."""
    rows, profiles = listed(api, pod, kind), []
    first = 1 if kind == "alloc_space" else 0
    for index, row in enumerate(rows, first):
        asked, values = pod.served[kind][index]
        start, end = parse_time(row["from"]), parse_time(row["to"])
        earliest = pod.served[kind][index - 1][0] if index else 0
        holds("a scrape's end", earliest - 1 <= end <= asked + 1, f"{earliest} to {asked}", end)
        if profiles:
            near("a scrape's start", profiles[-1].end, start, 1)
        holds("a scrape's cover", start < end, "some time", row)
        same("a scrape's total", sum(values.values()), row["total"])
        samples = {(stack, ""): value for stack, value in values.items()}
        profiles.append(Profile(pod.labels | {"source": "scrape"}, kind, start, end, samples))
    return profiles


def examine(report, collector, pods, scenario):
    api, rng = Api(collector), Random(scenario.seed)

    def reported(pod):
        lists = [listed(api, pod, kind) for kind in TYPES]
        return all(rows and parse_time(rows[-1]["to"]) > scenario.end for rows in lists)

    # The first pod pushes as well, which counts only until its first scrape.
    for kind in TYPES:
        load = scenarios.Load(kind, {("main;pushed", ""): LARGEST_VALUE // 10})
        span = scenario.start - 1234, scenario.end + SECOND
        scenario.parcels += scenarios.sdk_parcels(pods[0].labels, load, *span, 7 * SECOND, "rpc")
    wait_for(lambda: all(map(reported, pods)), "scrapes", interval=0.5)
    feed.send(collector, scenario, scenario.parcels, rng)

    profiles = scenario.profiles
    with report.checking("scrapes", f"seed {scenario.seed}", api):
        profiles += [p for pod in pods for kind in TYPES for p in scraped(api, pod, kind)]
    if report.found:
        return
    exam = PastExaminer(scenario, profiles, rng, blur=LARGEST_VALUE * 4 * len(pods) / SECOND)
    for check in [*CHECKS, grafana.merge, grafana.series] * 10:
        with report.checking(check.__name__, f"seed {scenario.seed}", api):
            check(exam, api)


def main(store, folder, seed):
    run("ip", "link", "set", "lo", "up")
    run("ip", "address", "add", f"{POD_ADDRESS}/32", "dev", "lo")
    report, scenario = Report(), scenarios.Scenario(seed, f"s{seed}", 0, 0)
    with contextlib.ExitStack() as running:
        pods = []
        for number, interval in enumerate(INTERVALS):
            labels = {"namespace": scenario.namespaces[number // 2], "pod": f"api-{number % 2}"}
            labels |= {"service": "api", "workload": "api", "revision": "1"}
            labels |= {"container": "app", "node": "node-1"}
            pod = Pod(POD_ADDRESS, labels, interval, Random(f"{seed} {number}"))
            pods.append(running.enter_context(pod))
        config = folder / "kubeconfig"
        config.write_text(json.dumps(running.enter_context(ApiServer(pods)).kubeconfig()))
        server = running.enter_context(Server(folder / "ch")) if store == "clickhouse" else None

        scenario.start = int(time.time()) * SECOND // WINDOW * WINDOW - WINDOW
        scenario.end = scenario.start + 3 * WINDOW
        flags = ["--scrape", "--kubeconfig", config]
        collector = running.enter_context(empty_collector(folder / "data", server, *flags))
        examine(report, collector, pods, scenario)
    report.settle()


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
