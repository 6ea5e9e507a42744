"""Makes up questions about a scenario, and says how far rounding may move their answers."""

from collections import Counter
from dataclasses import dataclass
from random import Random

from model import truth
from model.scenarios import Scenario
from model.truth import DAY, HOUR, MINUTE, NANOSECONDS, SECOND, WINDOW, Question

GROUPS = [None, "service", "pod", "revision", "workload", "namespace", "container", "source"]
PATTERNS = ["serve", "parse", "re", "walk", "gc"]


@dataclass
class Examiner:
    """`profiles` are those that the collector has been sent. Where their times are known only to
    the millisecond, `blur` is how much of a stack's value that can move."""

    scenario: Scenario
    profiles: list
    rng: Random
    blur: float = 0

    def range(self):
        rng, start, end = self.rng, self.scenario.start, self.scenario.end
        kind = rng.choice(["part", "part", "part", "brief", "whole", "round"])
        if kind == "whole":
            return start - rng.randrange(MINUTE), end + WINDOW + rng.randrange(MINUTE)
        if kind == "round":
            size = rng.choice([MINUTE, 10 * MINUTE, HOUR, 6 * HOUR, DAY])
            first, last = sorted(rng.randrange(start, end) // size * size for _ in range(2))
            return first, last + size
        first = rng.randrange(start - WINDOW, end)
        return first, first + rng.randint(1, WINDOW if kind == "brief" else end - start)

    def everything(self):
        return [("namespace", "=", "|".join(self.scenario.namespaces))]

    def matchers(self, sample):
        rng, labels = self.rng, sample.labels
        matchers = rng.choice([self.everything(), [("namespace", "=", labels["namespace"])]])
        names = ["service", "pod", "revision", "container", "source", "node"]
        for name in rng.sample(names, rng.choice([0, 0, 0, 1, 1, 2])):
            if name in labels:
                operator = rng.choice(["=", "=", "=", "!=", "=~"])
                value = f".*{labels[name][-1]}" if operator == "=~" else labels[name]
                matchers.append((name, operator, value))
        return matchers

    def question(self, filters=True, kind=None):
        rng = self.rng
        sample = rng.choice([p for p in self.profiles if kind in (None, p.type)])
        question = Question(self.matchers(sample), sample.type, *self.range())
        if filters and rng.random() < 0.3:
            names = rng.choice(
                [["show"], ["hide"], ["show", "hide"], ["show_from"], ["hide_frames"]]
            )
            question.filters = {name: rng.choice(PATTERNS) for name in names}
        return question

    def group(self, question):
        return self.rng.choice(GROUPS + (["thread"] if question.type == "cpu" else []))

    def step(self, question):
        """Any multiple of 10 s that gives at most about 150 points."""
        least = (question.end - question.start) // WINDOW // 150 + 1
        usual = [each for each in (1, 2, 3, 6, 12, 30, 60, 360, 2160, 8640) if each >= least]
        return WINDOW * self.rng.choice([*usual[:4], self.rng.randint(least, 12 * least)])

    def read(self, question, step=None):
        return truth.read(self.profiles, question, step)

    def slacks(self, reading, unit=1):
        """One unit for each stored stack that a stack of the answer is made of."""
        slacks = Counter()
        for sample in reading.samples:
            if stack := reading.question.keeps(*sample):
                slacks[stack] += unit + self.blur
        return slacks

    def slack(self, reading, unit=1):
        return sum(self.slacks(reading, unit).values())

    def finest_unit(self, reading):
        """The finest of the units that the reading's profiles came in."""
        used = {each.profile for each in reading.slices}
        units = (NANOSECONDS.get(p.unit, 1) for p in self.scenario.parcels if p.profile in used)
        return min(units, default=1)

    def seconds_slack(self, reading):
        """A millisecond at each end of each pod's time."""
        return 2 * len({each.profile.pod for each in reading.slices}) / SECOND


def unit_of(answer):
    """The size of the answer's unit in the model's."""
    return NANOSECONDS.get(answer.get("unit"), 1)
