"""What every answer should be, worked out from a list of profiles and nothing else.

Time is cut wherever a profile starts or ends, and each slice is settled on its own. Times are Unix
milliseconds. Values are nanoseconds, bytes or counts.
"""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

SECOND = 1000
WINDOW = 10 * SECOND
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
LONGEST_HOLD = 5 * MINUTE

UNITS = {
    "cpu": "nanoseconds",
    "alloc_space": "bytes",
    "inuse_space": "bytes",
    "goroutines": "count",
}
SNAPSHOTS = {"inuse_space", "goroutines"}
NANOSECONDS = {"nanoseconds": 1, "microseconds": 10**3, "milliseconds": 10**6, "seconds": 10**9}
SOURCES = ["ebpf", "scrape", "push", "upload"]
NAMESPACED = {"service", "workload", "pod", "revision"}
ANON = "[anon]"


@dataclass(eq=False)
class Profile:
    """`samples` maps (folded stack, thread or "") to a value. A snapshot may have no `end`."""

    labels: dict
    type: str
    start: float
    end: float | None
    samples: dict

    @cached_property
    def series(self):
        return tuple(sorted(self.labels.items()))

    @cached_property
    def pod(self):
        if "pod" in self.labels:
            return self.labels["namespace"], self.labels["pod"]
        return self.series

    @cached_property
    def container(self):
        return self.pod, self.labels.get("container")


def widen(start, end):
    return start // WINDOW * WINDOW, -(-end // WINDOW) * WINDOW


@dataclass
class Question:
    """`matchers` are (label, operator, value). `filters` maps show, hide, ... to one pattern."""

    matchers: list
    type: str
    start: int
    end: int
    filters: dict = field(default_factory=dict)

    def names(self, label):
        return any(name == label for name, _, _ in self.matchers)

    @property
    def lists_sources(self):
        tests = [(operator, value) for name, operator, value in self.matchers if name == "source"]
        return any(op == "=" or (op == "=~" and "." not in value) for op, value in tests)

    def selects(self, profile):
        return all(
            matches(profile.labels.get(name, ""), operator, value)
            for name, operator, value in self.matchers
            if name != "thread"
        )

    def passes(self, thread):
        return all(matches(thread, *test) for name, *test in self.matchers if name == "thread")

    def hears(self, profile):
        """False where samples are asked for by their label, and it has none of them."""
        return not self.names("thread") or any(
            self.passes(thread) and value for (_, thread), value in profile.samples.items()
        )

    def keeps(self, stack, thread):
        """What is left of a sample's stack, or None."""
        if not self.passes(thread):
            return None
        frames = stack.split(";")
        for name, pattern in self.filters.items():
            hits = [index for index, frame in enumerate(frames) if pattern in frame]
            if (name in ("show", "show_from") and not hits) or (name == "hide" and hits):
                return None
            if name == "show_from":
                frames = frames[hits[0] :]
            if name == "hide_frames":
                frames = [frame for frame in frames if pattern not in frame]
        return ";".join(frames)


def matches(text, operator, value):
    found = re.fullmatch(value, text) if "~" in operator else text in value.split("|")
    return bool(found) != operator.startswith("!")


@dataclass(slots=True)
class Slice:
    """A stretch of time in which a profile counts. Its values times `weight` are its amount there:
    a part of a sum, or a snapshot's value times milliseconds."""

    profile: Profile
    start: float
    end: float
    weight: float
    by_container: bool


def covers(profiles):
    """(profile, start, end). One with no duration is held until the next of its series."""
    for profile in profiles:
        end = profile.end
        if end is None:
            others = (other.start for other in profiles if other.series == profile.series)
            end = min(start for start in others if start > profile.start)
            assert end - profile.start <= LONGEST_HOLD, "the rules give this snapshot no end"
        yield profile, profile.start, end


def mostly_unnamed(covered, start, end):
    """The containers where over half of what the agent saw in the range ran generated code."""
    lead = Counter()
    for profile, since, _ in covered:
        if profile.labels["source"] == "ebpf" and start <= since < end:
            for (stack, _), value in profile.samples.items():
                lead[profile.container] += value if ANON in stack.split(";") else -value
    return {container for container, value in lead.items() if value > 0}


def compete(one, other, unnamed):
    """A profile of no container is of those that the agent cannot name, if any, or else of any."""
    containers = {one.labels.get("container"), other.labels.get("container")}
    if one.pod != other.pod or one.labels["source"] == other.labels["source"]:
        return False
    needy = {container for pod, container in unnamed if pod == one.pod}
    return len(containers) == 1 or (None in containers and bool(containers & needy or not needy))


def choose(profiles, rank, unnamed, heard):
    """Of the profiles that cover one moment, those that no better source has been taken for.
    Only the series that are `heard` can displace another."""
    taken = []
    for profile in sorted(profiles, key=rank.get):
        better = (other for other in taken if rank[other] < rank[profile] and other.series in heard)
        if not any(compete(other, profile, unnamed) for other in better):
            taken.append(profile)
    return taken


def read(profiles, question, step=None):
    """With a `step`, no slice crosses one."""
    start, end = widen(question.start, question.end)
    selected = [p for p in profiles if p.type == question.type and question.selects(p)]
    covered = list(covers(selected))

    unnamed = mostly_unnamed(covered, start, end)
    rank = {p: SOURCES.index(p.labels["source"]) for p in selected}
    rank |= {p: len(SOURCES) for p in selected if rank[p] == 0 and p.container in unnamed}

    inside = [profile for profile, since, until in covered if since < end and until > start]
    heard = {profile.series for profile in inside if question.hears(profile)}
    with_sdk = {profile.pod for profile in inside if profile.labels["source"] != "ebpf"}

    edges = {start, end, *range(start, end, step or end - start)}
    edges |= {time for _, *times in covered for time in times if start < time < end}
    edges = sorted(edges)
    place = {time: index for index, time in enumerate(edges)}
    present = [[] for _ in edges[1:]]
    for profile, since, until in covered:
        if since < end and until > start:
            for index in range(place[max(since, start)], place[min(until, end)]):
                present[index].append(profile)

    slices = []
    for (since, until), here in zip(pairwise(edges), present, strict=True):
        here = here if question.lists_sources else choose(here, rank, unnamed, heard)
        for profile in here:
            if question.type in SNAPSHOTS:
                parts = sum(other.series == profile.series for other in here)
            else:
                parts = profile.end - profile.start
            by_container = profile.pod not in with_sdk and question.type not in SNAPSHOTS
            slices.append(Slice(profile, since, until, (until - since) / parts, by_container))
    return Reading(question, slices)


@dataclass
class Reading:
    """The slices that answer a question, or some of them. `thread` narrows it to one thread."""

    question: Question
    slices: list
    thread: str | None = None

    @cached_property
    def samples(self):
        """The amount of each stored sample, before the question's filters."""
        weights, amounts = Counter(), Counter()
        for each in self.slices:
            weights[each.profile] += each.weight
        for profile, weight in weights.items():
            for (stack, thread), value in profile.samples.items():
                if self.thread in (None, thread):
                    amounts[stack, thread] += value * weight
        return amounts

    @cached_property
    def amounts(self):
        amounts = Counter()
        for sample, amount in self.samples.items():
            if stack := self.question.keeps(*sample):
                amounts[stack] += amount
        return amounts

    @property
    def amount(self):
        return sum(self.amounts.values())

    @cached_property
    def divisor(self):
        """Turns amounts into values: for snapshots, the time in which anything was held."""
        if self.question.type not in SNAPSHOTS or not self.slices:
            return 1
        return sum(end - start for start, end in {(s.start, s.end) for s in self.slices})

    @property
    def stacks(self):
        return {stack: amount / self.divisor for stack, amount in self.amounts.items()}

    @property
    def total(self):
        return self.amount / self.divisor

    @cached_property
    def pod_time(self):
        """A pod that only an agent profiles counts for as long as its longest container."""
        pods = defaultdict(Counter)
        times = {
            (s.profile.pod, s.by_container and s.profile.container, s.start, s.end)
            for s in self.slices
        }
        for pod, container, start, end in times:
            pods[pod][container] += end - start
        return sum(max(containers.values()) for containers in pods.values())

    def split(self, key):
        parts = defaultdict(list)
        for each in self.slices:
            parts[key(each)].append(each)
        return {name: Reading(self.question, part, self.thread) for name, part in parts.items()}

    def by_step(self, start, step):
        return self.split(lambda each: int((each.start - start) // step))

    def by_label(self, label):
        """Keyed by (namespace, value). The namespace is None where it tells nothing apart."""
        if label == "thread":
            threads = {thread for _, thread in self.samples}
            return {(None, name): Reading(self.question, self.slices, name) for name in threads}

        def key(each):
            labels = each.profile.labels
            return labels["namespace"] if label in NAMESPACED else None, labels.get(label, "")

        return self.split(key)


def functions(stacks):
    """Self and total by name. A recursive function counts once in each stack."""
    own, total = Counter(), Counter()
    for stack, value in stacks.items():
        frames = stack.split(";")
        own[frames[-1]] += value
        for frame in set(frames):
            total[frame] += value
    return {"self": own, "total": total}
