"""Sends parcels to a collector, each in its own way."""

import base64
import gzip
import json
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from support.fake_agent import FakeAgent, Series, Table
from support.pprof import pprof_of

from model.scenarios import FOLDED_TICK
from model.truth import ANON, NANOSECONDS, SECOND, SNAPSHOTS

MILLISECOND = 10**6
JIT_FRAME = 5
FAMILIES = {
    "cpu": "process_cpu",
    "alloc_space": "memory",
    "inuse_space": "memory",
    "goroutines": "goroutine",
}


class TableWithUnnamedCode(Table):
    """Gives generated code no function, as the agent does."""

    def frame(self, text):
        if text != ANON:
            return super().frame(text)
        place = {"binary": self.string(ANON), "build_id": 0, "offset": 0x1000}
        return self.intern("frame", function=0, line=0, kind=JIT_FRAME, **place)


def stream(collector, name, run, parcels):
    windows = defaultdict(list)
    for parcel in parcels:
        windows[parcel.profile.start // SECOND].append(parcel)
    known = {}
    node = parcels[0].profile.labels["node"]
    with FakeAgent(collector.url, node, f"{name}.{run}", collector.headers) as agent:
        agent.table = TableWithUnnamedCode()
        for start, here in sorted(windows.items()):
            samples, active = {}, []
            for parcel in here:
                profile = parcel.profile
                labels = {name: value for name, value in profile.series if name != "source"}
                series = Series(labels, profile.type, parcel.unit, profile.type in SNAPSHOTS)
                samples[known.setdefault((profile.series, profile.type), series)] = {
                    (stack, (("thread", thread),) if thread else ()): value
                    for (stack, thread), value in profile.samples.items()
                }
                active.append(parcel.active)
            batch = agent.batch(start + 9, samples)
            batch.seal.series.extend(agent.series[series] for series in samples)
            batch.seal.active_ms.extend(active)
            agent.send(batch=batch)
        for start in sorted(windows):
            assert agent.receive_ack() == start
        agent.send(goodbye={})


def stacks_of(profile, tick):
    stacks = Counter()
    for (stack, _), value in profile.samples.items():
        assert value % tick == 0
        stacks[stack] += value // tick
    return stacks


def pprof_file(parcel, timed=True):
    """The same bytes each time."""
    profile = parcel.profile
    stacks = stacks_of(profile, NANOSECONDS.get(parcel.unit, 1))
    times = {
        "time_nanos": profile.start * MILLISECOND,
        "duration_nanos": ((profile.end or profile.start) - profile.start) * MILLISECOND,
    }
    values = {stack: [value] for stack, value in stacks.items()}
    file = pprof_of(values, [f"{profile.type}/{parcel.unit}"], **(times if timed else {}))
    return gzip.compress(gzip.decompress(file), 1, mtime=0)


def tags(profile):
    """The labels as an SDK sends them."""
    names = {"service": "service_name", "session": "__session_id__"}
    return {names.get(name, name): value for name, value in profile.series if name != "source"}


def ingest(collector, parcel):
    profile = parcel.profile
    params = {"from_": profile.start, "until": profile.end}
    name = profile.labels["service"]
    if parcel.way == "folded":
        stacks = stacks_of(profile, FOLDED_TICK if profile.type == "cpu" else 1)
        body = "".join(f"{stack} {value}\n" for stack, value in stacks.items()).encode()
        name += f".{profile.type}"
    else:
        body = pprof_file(parcel, timed=False)
        params["format"] = "pprof"
    pairs = ",".join(f"{tag}={value}" for tag, value in tags(profile).items())
    collector.call("POST", "/ingest", body=body, name=f"{name}{{{pairs}}}", **params)


def push(collector, parcels):
    series = []
    for parcel in parcels:
        labels = tags(parcel.profile) | {"__name__": FAMILIES[parcel.profile.type]}
        series.append(
            {
                "labels": [{"name": name, "value": value} for name, value in labels.items()],
                "samples": [{"rawProfile": base64.b64encode(pprof_file(parcel)).decode()}],
            }
        )
    body, headers = json.dumps({"series": series}), {"Content-Type": "application/json"}
    collector.call("POST", "/push.v1.PusherService/Push", body=body, headers=headers)


def upload(collector, parcel):
    labels = {name: value for name, value in parcel.profile.series if name != "source"}
    collector.upload(pprof_file(parcel), **labels)


def send(collector, scenario, parcels, rng):
    """Returns once all are stored. Pushes and uploads go side by side, in no order."""
    runs, calls, jobs = defaultdict(list), [], []
    for parcel in parcels:
        if parcel.way == "agent":
            runs[parcel.run].append(parcel)
        elif parcel.way == "rpc":
            calls.append(parcel)
        else:
            jobs.append(partial(upload if parcel.way == "upload" else ingest, collector, parcel))
    rng.shuffle(calls)
    while calls:
        size = rng.randint(1, 20)
        jobs.append(partial(push, collector, calls[:size]))
        del calls[:size]
    jobs += [partial(stream, collector, scenario.name, *run) for run in runs.items()]
    rng.shuffle(jobs)
    with ThreadPoolExecutor(8) as pool:
        for job in [pool.submit(job) for job in jobs]:
            job.result()


def some_to_resend(parcels, rng):
    """A third of the pushes and uploads, and each agent's windows from some time on."""
    since = rng.choice(parcels).profile.start
    return [
        parcel
        for parcel in parcels
        if (parcel.profile.start >= since if parcel.way == "agent" else rng.random() < 0.3)
    ]


def send_late_and_again(collector, scenario, rng):
    again = set(some_to_resend(scenario.parcels, rng))
    send(collector, scenario, [p for p in scenario.parcels if p.late or p in again], rng)
