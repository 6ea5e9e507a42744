"""Java stacks and the JVM's slowdown beside async-profiler's, and the agent's memory with three
runtimes. docs/performance.md gives the method."""

import argparse
import shlex
import statistics
import sys
import tempfile
from pathlib import Path

from bench_agent import after, agent_on, report
from sampler import java
from sampler.driver import Driver
from sampler.real_programs import paused
from support.programs import ROOT

PAIRS = 20
STUDENT_95 = 2.093  # for 19 degrees of freedom


def agreement(version: int, verb: str, folder: Path, count: int) -> None:
    with Driver() as sampler, java.work(version, folder, *java.EXACT) as jvm:
        sampler.ask("start", 997)
        ours, theirs = java.side_by_side(sampler, jvm, verb, count)
    gap, name = java.largest_gap(ours, theirs)
    report(f"Self shares, {verb} on {version}", f"{gap:.1f} points apart at most: {name}", "3")
    whole = f"{java.whole_share(ours):.2%} of {ours.total()}"
    report(f"Whole stacks, {verb} on {version}", whole, "97%")


def interval(ratios: list[float]) -> str:
    margin = STUDENT_95 * statistics.stdev(ratios) / len(ratios) ** 0.5
    return f"{statistics.mean(ratios) - 1:+.2%} ± {margin:.2%}"


def slowdown(folder: Path, seconds: float) -> None:
    """Kiln is switched off by dropping to 1 Hz, so that it keeps what it has learnt."""
    with Driver() as sampler, java.work(21, folder) as jvm:
        sampler.ask("start", 1)
        target = sampler.ask("process", jvm.process.pid, 99)["target"]
        warm = after(10 * seconds)
        while not warm():
            rounds = max(5, round(50 * seconds / jvm.ask("library", 50)))
            sampler.collect()
        sampler.ask("frequency", target, 1)

        def alone() -> float:
            return jvm.ask("library", rounds)

        def with_kiln() -> float:
            sampler.ask("frequency", target, 99)
            taken = alone()
            sampler.ask("frequency", target, 1)
            sampler.drain()
            return taken

        def with_peer() -> float:
            jvm.start_profiler(99)
            taken = alone()
            jvm.stop_profiler()
            return taken

        order = [with_kiln, alone, with_peer]
        times = [{way: way() for way in order[:: -1 if i % 2 else 1]} for i in range(PAIRS)]

    for figure, way, base, goal in (
        ("Slowdown under Kiln", with_kiln, alone, ""),
        ("Slowdown under async-profiler", with_peer, alone, ""),
        ("Kiln against async-profiler", with_kiln, with_peer, "not above 0"),
    ):
        report(figure, interval([pair[way] / pair[base] for pair in times]), goal)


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
    quick = parser.parse_args().quick
    with tempfile.TemporaryDirectory() as name:
        for version in (17, 21):
            for verb in ("library", "javac"):
                agreement(version, verb, Path(name), 1000 if quick else 5000)
        slowdown(Path(name), 0.2 if quick else 0.7)
        memory(Path(name), 10 if quick else 25)


if __name__ == "__main__":
    main()
