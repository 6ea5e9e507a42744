"""What the released collector was sent for the saved stores. Times are seconds after START."""

import base64
import json
from datetime import UTC, datetime

from support.collector import Collector
from support.fake_agent import SECOND, FakeAgent, Series
from support.pprof import pprof_of

START = int(datetime(2026, 3, 1, 9, 50, tzinfo=UTC).timestamp())
HALF, END = 600, 1200
HOUR = 3600
MIB = 2**20
RETENTION = ["--retention", "36500d"]
RUN = "released-run"

WEB_STACKS = {
    ("main;serve;flush@/src/journal.c:7", (("thread", "io"),)): 3 * SECOND,
    "main;serve;flush@/src/socket.c:9": SECOND,
}


def web_pod(number: int, revision: int) -> Series:
    workload = {"workload": "web", "workload_kind": "Deployment", "revision": str(revision)}
    pod = {"pod": f"web-{revision}-{number}", "container": "app", "node": "node-1"}
    return Series({"namespace": "shop", "service": "web", **workload, **pod})


def stream(collector: Collector) -> None:
    """Four pods of shop's web use 0.4 cores each, and are replaced halfway. bank's web uses 0.1,
    and so does the pod that also has an SDK. The last window reports dropped samples."""
    pods = {revision: [web_pod(number, revision) for number in range(4)] for revision in (1, 2)}
    others = {
        Series({"namespace": "bank", "service": "web", "pod": "web-0"}): {"main;audit": SECOND},
        Series({"namespace": "shop", "service": "both", "pod": "both-0"}): {"main;seen": SECOND},
    }
    with FakeAgent(collector.url, run_id=RUN) as agent:
        for time in range(0, END, 10):
            web = dict.fromkeys(pods[1 if time < HALF else 2], WEB_STACKS)
            agent.send_window(START + time, web | others, samples_dropped=7 * (time == END - 10))
        agent.send(goodbye={})


def ingest(collector: Collector, name: str, body: str, start: int, length: int) -> None:
    times = {"from_": START + start, "until": START + start + length}
    collector.call("POST", "/ingest", body=body, name=name, **times)


def push_heap(collector: Collector, pod: str, time: int, size: int) -> None:
    """As Grafana Alloy sends Go's heap profiles: with a time and no duration."""
    file = pprof_of(
        {"main;keep": [size]}, ["inuse_space/bytes"], time_nanos=(START + time) * SECOND
    )
    tags = {"__name__": "memory", "service_name": "relayed", "namespace": "shop", "pod": pod}
    series = {
        "labels": [{"name": name, "value": value} for name, value in tags.items()],
        "samples": [{"rawProfile": base64.b64encode(file).decode()}],
    }
    body, headers = json.dumps({"series": [series]}), {"Content-Type": "application/json"}
    collector.call("POST", "/push.v1.PusherService/Push", body=body, headers=headers)


def push(collector: Collector) -> None:
    """A count is 10 ms."""
    for time in range(5, END, 15):
        ingest(collector, "quick.cpu{namespace=shop,pod=quick-0}", "main;work 300", time, 15)
    # Long enough for the embedded store's files of six hours and of a day.
    for time in range(20 - 5 * HOUR, END, 60):
        ingest(collector, "slow.cpu{namespace=shop,pod=slow-0}", "main;work 3000", time, 60)
    for time in range(0, END, 15):
        ingest(collector, "both.cpu{namespace=shop,pod=both-0}", "main;pushed 150", time, 15)
        held, side = f"main;keep {200 * MIB}", "a" if time < HALF else "b"
        ingest(collector, f"cache.inuse_space{{namespace=shop,pod=cache-{side}}}", held, time, 15)
        restarted = f"restarted.inuse_space{{namespace=shop,__session_id__={side}}}"
        ingest(collector, restarted, held, time, 15)
    for time in range(0, END, 60):
        push_heap(collector, "relayed-0", time, 100 * MIB)
        push_heap(collector, "relayed-1", time + 30, 100 * MIB)


def upload(collector: Collector) -> dict[str, str]:
    """Returns each file's id. The three of CPU time hold a second each."""
    times = {"time_nanos": (START + 100) * SECOND, "duration_nanos": 20 * SECOND}
    files = {
        unit: pprof_of({f"main;in_{unit}": [value]}, [f"cpu/{unit}"], **times)
        for unit, value in {
            "nanoseconds": 10**9,
            "microseconds": 10**6,
            "milliseconds": 1000,
        }.items()
    }
    files["heap"] = pprof_of(
        {"main;keep": [5 * MIB, 64 * MIB]},
        ["alloc_space/bytes", "inuse_space/bytes"],
        time_nanos=times["time_nanos"],
    )
    files["folded"] = b"main;parse 12\nmain;render 30\n"
    labels = {"namespace": "lab", "service": "files"}
    return {name: collector.upload(file, **labels, kind=name)["id"] for name, file in files.items()}
