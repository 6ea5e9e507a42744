"""Data as real clusters give it: gaps, spikes, long intervals, snapshots, and files.

Each service is in the namespace `shop`, and `bank` has a busier one of the same name.
"""

from support.collector import Collector
from support.fake_agent import SECOND, FakeAgent, Series, window_start
from support.pprof import pprof_of

MIB = 2**20
HOUR = 3600
START = window_start(-4 * HOUR) // HOUR * HOUR
LONG_NAME = "com.example.warehouse.inventory.reservation.ReservationCoordinatorImpl.reserveAll"

# The 10 s of one window. `walk` calls itself, and `parse` has a namesake and a longer neighbour.
CODE = {
    "main;parse@json.c:10": 1 * SECOND,
    "main;parse@json.c:20;walk@tree.c:5;walk@tree.c:7": 2 * SECOND,
    "main;parse@json.c:20;walk@tree.c:5;walk@tree.c:5;read": 1 * SECOND,
    "main;parse_header@http.c:3": 3 * SECOND,
    "main;reload;parse@yaml.c:8": 1 * SECOND,
    f"main;walk@tree.c:7;{LONG_NAME}": 2 * SECOND,
}


def push(collector: Collector, labels: dict[str, str], file: bytes, start: int, end: int) -> None:
    pairs = ",".join(f"{name}={value}" for name, value in labels.items() if name != "service")
    name = f"{labels['service']}{{{pairs}}}"
    collector.call("POST", "/ingest", body=file, name=name, format="pprof", from_=start, until=end)


def push_cpu(collector: Collector, labels: dict[str, str], start: int, end: int) -> None:
    """Half a core."""
    push(collector, labels, pprof_of({"main;work": [(end - start) * SECOND // 2]}), start, end)


def pod(service: str, name: str = "a", namespace: str = "shop") -> dict[str, str]:
    return {"service": service, "namespace": namespace, "pod": f"{service}-{name}"}


def send_windows(collector: Collector) -> None:
    """`spike` has one window at ten minutes, and `code` the first. The three pods of `gaps` use
    half a core each, in the first minute of every ten."""
    gaps = [Series(pod("gaps", name)) for name in "abc"]
    other = Series(pod("gaps", namespace="bank"))
    once = {0: {Series(pod("code")): CODE}, 600: {Series(pod("spike")): {"main;burst": 5 * SECOND}}}
    with FakeAgent(collector.url, headers=collector.headers) as agent:
        for time in (ten + second for ten in range(0, HOUR, 600) for second in range(0, 60, 10)):
            samples = {series: {"main;work": 5 * SECOND} for series in gaps}
            samples |= {other: {"main;audit": 9 * SECOND}} | once.get(time, {})
            agent.send_window(START + time, samples)


def fill(collector: Collector) -> None:
    """For ten minutes `scraped` is profiled for 10 s in each 30, `pushed` sends each 60 s off the
    clock's beat, and `heap` holds 100 MiB and then 300. `recorded` is one file of three hours, and
    `undated` one with no time."""
    send_windows(collector)
    for time in range(START, START + 600, 30):
        push_cpu(collector, pod("scraped"), time, time + 10)
    for time in range(START + 7, START + 607, 60):
        push_cpu(collector, pod("pushed"), time, time + 60)
    for time in range(START, START + 600, 60):
        held = (100 if time < START + 300 else 300) * MIB
        heap = pprof_of({"main;cache": [held]}, ["inuse_space/bytes"])
        push(collector, pod("heap"), heap, time, time + 60)
    times = {"time_nanos": START * SECOND, "duration_nanos": 3 * HOUR * SECOND}
    recording = pprof_of({"main;work": [2700 * SECOND]}, **times)
    collector.upload(recording, service="recorded", namespace="shop")
    collector.upload(b"main;a 30\nmain;b 12\n", service="undated", namespace="shop")
