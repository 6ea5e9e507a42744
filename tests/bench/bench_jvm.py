"""Java stacks and the JVM's slowdown beside async-profiler's, and the agent's memory with three
runtimes. docs/performance.md gives the method."""

import argparse
import random
import shlex
import statistics
import sys
import tempfile
from collections import Counter
from pathlib import Path

from bench_agent import after, agent_on, report
from sampler import java
from sampler.driver import Driver
from sampler.real_programs import paused
from support.programs import ROOT

PAIRS = 20
STUDENT_95 = 2.093  # for 19 degrees of freedom
SLICE_SECONDS = 0.02
PERIOD_SECONDS = 1 / 99


def agreement(version: int, verb: str, folder: Path, count: int) -> None:
    with Driver() as sampler, java.work(version, folder, *java.EXACT) as jvm:
        sampler.ask("start", 997)
        ours, theirs = java.side_by_side(sampler, jvm, verb, count)
    gap, name = java.largest_gap(ours, theirs)
    report(f"Self shares, {verb} on {version}", f"{gap:.1f} points apart at most: {name}", "3")
    whole = f"{java.whole_share(ours):.2%} of {ours.total()}"
    report(f"Whole stacks, {verb} on {version}", whole, "99%")


def interval(ratios: list[float]) -> str:
    margin = STUDENT_95 * statistics.stdev(ratios) / len(ratios) ** 0.5
    return f"{statistics.mean(ratios) - 1:+.2%} ± {margin:.2%}"


class Slices:
    """Times one JVM on short slices of fixed work, since a machine's speed drifts within a second.
    Kiln is switched off by dropping to 1 Hz, so that it keeps what it has learnt."""

    def __init__(self, sampler: Driver, jvm: java.Work, warm_up: float) -> None:
        self.sampler, self.jvm = sampler, jvm
        self.random = random.Random(1)
        self.target = sampler.ask("process", jvm.process.pid, 99)["target"]
        jvm.start_profiler(99)  # its first start changes how the JVM compiles
        jvm.stop_profiler()
        warm = after(warm_up)
        while not warm():
            self.round_seconds = jvm.ask("library", 50) / 50
            sampler.collect()
        sampler.ask("frequency", self.target, 1)
        sampler.drain()
        self.samples, self.seconds = Counter(), Counter()

    def rounds(self, seconds: float) -> int:
        return max(1, round(seconds / self.round_seconds))

    def run(self, profiler: str) -> float:
        """An untimed lead-in of random length absorbs the switch, and puts the first sample
        anywhere in its period."""
        lead_in = self.jvm.ask(
            "library", self.rounds(PERIOD_SECONDS * self.random.uniform(0.3, 1.3))
        )
        taken = self.jvm.ask("library", self.rounds(SLICE_SECONDS))
        # A timer that has just started is half a sample short, on average.
        self.seconds[profiler] += lead_in + taken - PERIOD_SECONDS / 2
        return taken

    def alone(self) -> float:
        return self.run("none")

    def under_kiln(self, frequency: int) -> float:
        self.sampler.ask("frequency", self.target, frequency)
        taken = self.run(f"Kiln at {frequency} Hz")
        self.sampler.ask("frequency", self.target, 1)
        return taken

    def under_peer(self) -> float:
        self.jvm.start_profiler(99)
        taken = self.run("async-profiler")
        stacks = self.jvm.stop_profiler()
        self.samples["async-profiler"] += sum(n for s, n in stacks.items() if "Work.library" in s)
        return taken

    def pair(self, turns: int) -> dict[str, list[float]]:
        """Each way's times. A turn takes the ways in a random order, and then backwards."""
        ways = {
            "alone": self.alone,
            "alone again": self.alone,
            "kiln": lambda: self.under_kiln(99),
            "fast kiln": lambda: self.under_kiln(999),
            "peer": self.under_peer,
        }
        times = {name: [] for name in ways}
        for _ in range(turns):
            order = self.random.sample(list(ways), len(ways))
            for name in order + order[::-1]:
                times[name].append(ways[name]())
        for sample, count in self.sampler.drain().items():
            if "Work.library" in sample.stack:
                self.samples[f"Kiln at {round(1e9 / sample.weight)} Hz"] += count
        return times


def typical_ratio(times: list[float], bases: list[float]) -> float:
    """The median of neighbours' ratios, which passes over those that a change of speed split."""
    return statistics.median(time / base for time, base in zip(times, bases, strict=True))


def slowdown(folder: Path, warm_up: float, turns: int) -> None:
    with Driver() as sampler, java.work(21, folder) as jvm:
        sampler.ask("start", 1)
        slices = Slices(sampler, jvm, warm_up)
        pairs = [slices.pair(turns) for _ in range(PAIRS)]

    for figure, way, base, goal in (
        ("Slowdown under Kiln", "kiln", "alone", ""),
        ("Slowdown under async-profiler", "peer", "alone", ""),
        ("Kiln against async-profiler", "kiln", "peer", "not above 0"),
        ("Control: alone against alone", "alone again", "alone", "0"),
        ("Control: Kiln at 999 Hz", "fast kiln", "alone", ""),
    ):
        report(figure, interval([typical_ratio(pair[way], pair[base]) for pair in pairs]), goal)
    totals = [sum(pair["kiln"]) / sum(pair["peer"]) for pair in pairs]
    report("Kiln against async-profiler, by total time", interval(totals), "not above 0")
    for profiler in ("Kiln at 99 Hz", "async-profiler"):
        rate = slices.samples[profiler] / slices.seconds[profiler]
        report(f"Samples a second, {profiler}", f"{rate:.0f}", "99")


def memory(folder: Path, seconds: float) -> None:
    jvm = [java.java(21), "-cp", java.CLASSES, "Work", java.SHAPES, folder]
    python = [
        sys.executable,
        "-c",
        "import ast, inspect\nwhile 1: ast.unparse(ast.parse(inspect.getsource(ast)))",
    ]
    node = ["node", "--perf-basic-prof", "--interpreted-frames-native-stack"]
    jvm, python, node = (shlex.join(map(str, words)) for words in (jvm, python, node))
    script = (
        f"cd {folder}; echo javac 999999 | {jvm} & {python} & "
        f"sleep 999 | {node} {ROOT}/tests/workloads/node/shapes.js"
    )
    with paused(script) as shell, agent_on(shell, 99, folder) as agent:
        anonymous, maps = agent.peak_memory(after(seconds))
        runtimes = ", ".join(sorted(agent.stop()["runtimes"]))
    value = f"{anonymous + maps:.0f} MiB, of which {maps:.0f} in BPF maps; runtimes: {runtimes}"
    report("Memory with a JVM, Python and Node", value, "128 MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--only-stacks", action="store_true", help="leave out time and memory")
    options = parser.parse_args()
    quick = options.quick
    with tempfile.TemporaryDirectory() as name:
        for version in java.versions(*java.LONG_TERM, java.NEW[-1]):
            for verb in ("library", "javac"):
                agreement(version, verb, Path(name), 1000 if quick else 5000)
        if options.only_stacks:
            return
        slowdown(Path(name), 2 if quick else 10, 1 if quick else 20)
        memory(Path(name), 10 if quick else 25)


if __name__ == "__main__":
    main()
