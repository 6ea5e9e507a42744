"""Makes up a small fleet and its history from a seed. Each seed has namespaces of its own."""

import random
import time
from dataclasses import dataclass, field

from model.truth import (
    ANON,
    DAY,
    HOUR,
    LONGEST_HOLD,
    MINUTE,
    NANOSECONDS,
    SECOND,
    SNAPSHOTS,
    UNITS,
    WINDOW,
    Profile,
    widen,
)

# Scenarios lie round this midnight, so that roll-ups of every size are built and crossed.
MIDNIGHT = int(time.time() * SECOND) // DAY * DAY - 2 * DAY

STACKS = [
    "main",
    "main;serve",
    "main;serve;parse",
    "main;serve;parse;read",
    "main;serve;render",
    "main;walk;walk;read",
    "main;gc",
]
INTERVALS = [1, 2, 3, 5, 7, 10, 11, 15, 20, 30, 45, 60, 90, 137, 240, 300]
SOURCE_OF = {
    "agent": "ebpf",
    "folded": "push",
    "pprof": "push",
    "rpc": "push",
    "upload": "upload",
}
SDK_WAYS = ["folded", "pprof", "rpc", "rpc", "upload"]
FOLDED_TICK = 10**7  # one sample at 100 Hz

# A stack's usual load: a sum's gain in a second, or what a snapshot holds.
LOADS = {"cpu": 10**7, "alloc_space": 10**5, "inuse_space": 1 << 20, "goroutines": 10}


@dataclass(eq=False)
class Parcel:
    """A profile and how it travels. `run` is an agent's run, and `active` its time in a window."""

    profile: Profile
    way: str
    unit: str
    late: bool = False
    run: str = ""
    active: int = WINDOW


@dataclass
class Scenario:
    seed: int
    name: str
    start: int
    end: int
    parcels: list = field(default_factory=list)

    @property
    def namespaces(self):
        return [f"{self.name}-a", f"{self.name}-b"]

    @property
    def profiles(self):
        return [parcel.profile for parcel in self.parcels]


@dataclass
class Load:
    """What one process does: `levels` for each stack, steadily or not."""

    type: str
    levels: dict
    rng: random.Random | None = None

    def samples(self, length, tick=1):
        samples = {}
        for key, level in self.levels.items():
            value = level if self.type in SNAPSHOTS else level * length // SECOND
            if self.rng:
                value = int(value * self.rng.choice([0, 0.3, 1, 1, 2.5]) * self.rng.uniform(0.8, 1))
            samples[key] = value // tick * tick
        first = next(iter(self.levels))
        return {key: value for key, value in samples.items() if value} or {first: tick}


def random_load(rng, kind, steady, stacks=STACKS, threads=("",)):
    chosen = rng.sample(stacks, rng.randint(1, min(4, len(stacks))))
    levels = {(stack, rng.choice(threads)): LOADS[kind] * rng.randint(1, 60) for stack in chosen}
    return Load(kind, levels, None if steady else rng)


def agent_parcels(labels, load, start, end):
    """One for each window that the time touches."""
    labels = labels | {"source": "ebpf"}
    profiles = (
        Profile(labels, load.type, window, window + WINDOW, load.samples(WINDOW))
        for window in range(*widen(start, end), WINDOW)
    )
    return [Parcel(each, "agent", UNITS[load.type], run=labels["node"]) for each in profiles]


def sdk_parcels(labels, load, start, end, interval, way, unit=None):
    """Profiles back to back. The last is cut short at `end`."""
    unit = unit or UNITS[load.type]
    tick = FOLDED_TICK if (way, load.type) == ("folded", "cpu") else NANOSECONDS.get(unit, 1)
    labels, parcels = labels | {"source": SOURCE_OF[way]}, []
    for since in range(start, end, interval):
        until = min(since + interval, end)
        profile = Profile(labels, load.type, since, until, load.samples(until - since, tick))
        parcels.append(Parcel(profile, way, unit))
    return parcels


def random_interval(rng, length):
    """Whole seconds from 1 to 300, and not so short that a scenario gets large."""
    least = min(max(length // SECOND // 16, 1), 300)
    choices = [each for each in INTERVALS if each >= least][:7]
    return SECOND * rng.choice([*choices, rng.randint(least, choices[-1])])


def random_span(rng):
    """Often across an hour, and sometimes across midnight."""
    length = SECOND * rng.choice([20, 40, 90, 200, 400, 700, 1300])
    hour = MIDNIGHT + rng.randint(-4, 3) * HOUR
    start = hour - rng.randrange(length if rng.random() < 0.6 else HOUR)
    return start, start + length


def lives(rng, start, end):
    """A workload's pods, as (revision, start, end)."""

    def moment():
        return rng.randrange(start + 2 * SECOND, end - 2 * SECOND)

    replicas = rng.randint(1, 2)
    story = rng.choice(["steady", "rollout", "replaced", "scaling", "job"])
    if story == "steady":
        return [("1", start, end)] * replicas
    if story == "scaling":
        return [("1", start, end), ("1", moment(), end), ("1", start, moment())]
    if story == "job":
        first, last = sorted([moment(), moment()])
        return [("1", first, last + SECOND)]
    pods = []
    for _ in range(replicas):
        change = moment()
        successor = rng.choice([change, change, moment()])
        pods += [("1", start, change), ("2" if story == "rollout" else "1", successor, end)]
    return pods


class Author:
    """Writes one scenario. A `plain` one has only agents. In a `clear` one, an agent names
    either all of a container's stacks or none, so that any range gets the same source."""

    def __init__(self, seed, name, span, plain, clear):
        self.rng = rng = random.Random(seed)
        self.scenario = Scenario(seed, name, *(span or random_span(rng)))
        self.plain, self.clear = plain, clear
        self.steady = rng.random() < 0.3
        self.types = rng.choice(
            [
                ["cpu"],
                ["cpu", "inuse_space"],
                ["cpu", "goroutines"],
                ["inuse_space"],
                ["alloc_space", "inuse_space"],
            ]
        )

    def write(self):
        rng, scenario = self.rng, self.scenario
        first, second = scenario.namespaces
        others = rng.sample([(first, "db"), (second, "api")], rng.choice([0, 1, 1, 2]))
        for namespace, service in [(first, "api"), *others]:
            self.workload({"namespace": namespace, "service": service})
        for node in ("node-1", "node-2"):
            self.disturb_agent(node)
        return scenario

    def workload(self, labels):
        rng, scenario = self.rng, self.scenario
        anonymous = not self.plain and rng.random() < 0.15
        reporters = {kind: self.reporters(kind) for kind in self.types}
        for number, (revision, start, end) in enumerate(lives(rng, scenario.start, scenario.end)):
            own = labels | {"workload": labels["service"], "revision": revision}
            pod = own | {"pod": f"{labels['service']}-{number}", "node": f"node-{number % 2 + 1}"}
            for kind, ways in reporters.items():
                if anonymous:
                    self.sdk(own | {"session": f"s{number}"}, kind, start, end, "pprof")
                    continue
                for way, container in ways:
                    where = pod | ({"container": container} if container else {})
                    if way == "agent":
                        self.agent(where, kind, start, end)
                    else:
                        self.sdk(where, kind, start, end, way)

    def reporters(self, kind):
        """(way, container) for each thing that profiles a pod; at most one SDK for each source."""
        rng, found = self.rng, []
        if self.plain or rng.random() < (0.7 if kind == "cpu" else 0.15):
            found += [("agent", name) for name in ["app", "proxy"][: rng.choice([1, 1, 2])]]
        if not self.plain and (not found or rng.random() < 0.5):
            ways = {SOURCE_OF[way]: way for way in rng.sample(SDK_WAYS, rng.choice([1, 1, 2]))}
            found += [(way, rng.choice(["app", None])) for way in ways.values()]
        return found

    def with_gap(self, parcels):
        if len(parcels) > 2 and self.rng.random() < 0.3:
            first = self.rng.randrange(1, len(parcels) - 1)
            del parcels[first : self.rng.randrange(first + 1, len(parcels))]
        return parcels

    def agent(self, labels, kind, start, end):
        rng = self.rng
        threads = ("", "io", "worker") if kind == "cpu" else ("",)
        load = random_load(rng, kind, self.steady, threads=threads)
        unnamed = kind == "cpu" and rng.random() < 0.25
        if unnamed and self.clear:
            load.levels = {
                (f"{ANON};{stack}", thread): v for (stack, thread), v in load.levels.items()
            }
        elif unnamed:
            named = sum(load.levels.values())
            load.levels[f"main;{ANON}", ""] = int(named * rng.choice([0.3, 0.9, 1.1, 9]))
            load.levels[f"main;{ANON};read", ""] = LOADS[kind] // 10
        parcels = self.with_gap(agent_parcels(labels, load, start, end))
        for parcel in parcels:
            if not self.steady and not (unnamed and self.clear) and rng.random() < 0.05:
                parcel.profile.samples = {}
        self.scenario.parcels += parcels

    def sdk(self, labels, kind, start, end, way):
        """A process that may restart, with a pause or while the old one still runs."""
        rng = self.rng
        interval = random_interval(rng, end - start)
        if rng.random() < 0.3:
            start = start // SECOND * SECOND
        if SOURCE_OF[way] == "push" and rng.random() < 0.4:
            labels = {"session": "s"} | labels
        runs = [(start, end)]
        if end - start > 4 * SECOND and rng.random() < 0.3:
            stop = rng.randrange(start + SECOND, end - SECOND)
            again = rng.choice([stop, rng.randrange(start + 1, end - SECOND)])
            runs = [(start, stop), (again, end)]
        instant = kind in SNAPSHOTS and len(runs) == 1 and rng.random() < 0.3

        for number, (since, until) in enumerate(runs):
            own = labels
            if "session" in labels:
                own = labels | {"session": f"{labels['session']}-{number}"}
            unit = rng.choice(list(NANOSECONDS)) if (way, kind) == ("upload", "cpu") else None
            load = random_load(rng, kind, self.steady)
            until = since + max((until - since) // SECOND, 1) * SECOND
            parcels = self.with_gap(sdk_parcels(own, load, since, until, interval, way, unit))
            if instant:
                drop_durations(parcels)
            self.delay_some(parcels)
            self.add_distinct(parcels)

    def add_distinct(self, parcels):
        """Two profiles of one series that start together could be taken for a resend."""

        def key(parcel):
            return parcel.profile.series, parcel.profile.type, parcel.profile.start

        known = set(map(key, self.scenario.parcels))
        self.scenario.parcels += [parcel for parcel in parcels if key(parcel) not in known]

    def delay_some(self, parcels):
        """A snapshot with no duration always keeps a successor that is near enough."""
        if self.rng.random() < 0.6:
            return
        for index, parcel in enumerate(parcels):
            before = parcels[index - 1] if index else None
            if before and before.profile.end is None:
                if parcel.profile.end is not None or before.late:
                    continue
                if parcels[index + 1].profile.start - before.profile.start >= LONGEST_HOLD:
                    continue
            parcel.late = self.rng.random() < 0.3

    def disturb_agent(self, node):
        """The agent may restart within a window, and its last windows may come late."""
        rng, scenario = self.rng, self.scenario
        restart, outage = (
            rng.randrange(scenario.start, scenario.end) // WINDOW * WINDOW
            if rng.random() < 0.4
            else scenario.end + MINUTE
            for _ in range(2)
        )
        for parcel in [each for each in scenario.parcels if each.run == node]:
            profile = parcel.profile
            parcel.late = profile.start >= outage
            if profile.start > restart:
                parcel.run = f"{node}.again"
            elif profile.start == restart and profile.type not in SNAPSHOTS:
                samples = {key: value // 3 for key, value in profile.samples.items()}
                profile.samples = {key: profile.samples[key] - samples[key] for key in samples}
                parcel.active = 7 * SECOND
                rest = Profile(profile.labels, profile.type, profile.start, profile.end, samples)
                again = Parcel(rest, "agent", parcel.unit, parcel.late, f"{node}.again", 3 * SECOND)
                scenario.parcels.append(again)


def drop_durations(parcels):
    for parcel, following in zip(parcels, parcels[1:], strict=False):
        if following.profile.start - parcel.profile.start < LONGEST_HOLD:
            parcel.profile.end = None


def make(seed, prefix="s", span=None, clear=False):
    """One seed in ten has only agents."""
    return Author(seed, f"{prefix}{seed}", span, seed % 10 == 0, clear).write()
