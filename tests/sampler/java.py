"""Runs the Java workloads, and compares Kiln's view of them with async-profiler's."""

import os
import re
import subprocess
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.programs import BUILD, ROOT, wait_for

from sampler.driver import Driver

CLASSES = BUILD / "java"
JDKS = BUILD / "jdk"
SHAPES = ROOT / "tests/workloads/java/Shapes.java"
ASYNC_PROFILER = BUILD / "async-profiler/4.1"
LONG_TERM = (8, 11, 17, 21, 25)
NEW = (26, 27, 28)  # from Debian, as is each for arm64
VERSIONS = (8, 9, 10, 11, 17, 20, 21, 22, 23, 24, 25, *NEW)
METHOD = re.compile(r"(java|javax|jdk|sun|com|Work)\.")

# async-profiler has the JVM describe every instruction; these flags do so from the start.
EXACT = ("-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints")


def versions(*usual: int, since: int = 8) -> list[int]:
    """Those to test: the usual ones, or those that KILN_TEST_JAVA lists, which may be `all`."""
    chosen = os.environ.get("KILN_TEST_JAVA", "").split() or usual
    return [each for each in map(int, VERSIONS if "all" in chosen else chosen) if each >= since]


def java(version: int) -> Path:
    program = JDKS / f"{version}/bin/java"
    if not program.exists():
        pytest.skip(f"needs JDK {version}, which `make jvms` installs")
    return program.resolve()


@contextmanager
def talking_to(*command: object, **options: object) -> Iterator[subprocess.Popen]:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen(command, **pipes, **options) as process:
        try:
            yield process
        finally:
            process.kill()


class Work:
    """A JVM that runs Work.java, with async-profiler at hand."""

    def __init__(self, process: subprocess.Popen, folder: Path) -> None:
        self.process, self.folder = process, folder

    def ask(self, verb: str, operand: object) -> float:
        print(verb, operand, file=self.process.stdin)
        return float(self.process.stdout.readline())

    def start_profiler(self, frequency: int) -> None:
        self.ask("profiler", f"start,loglevel=warn,event=cpu,interval={10**9 // frequency}")

    def stop_profiler(self) -> Counter[str]:
        path = self.folder / "async-profiler.folded"
        self.ask("profiler", f"stop,loglevel=warn,collapsed,dot,file={path}")
        lines = (line.rpartition(" ") for line in path.read_text().splitlines())
        stacks: Counter[str] = Counter()
        for stack, _, count in lines:
            stacks[stack] += int(count)
        return stacks


@contextmanager
def work(version: int, folder: Path, *flags: str) -> Iterator[Work]:
    classes = f"{CLASSES}:{ASYNC_PROFILER}/async-profiler-4.1.jar"
    arguments = [SHAPES, folder, ASYNC_PROFILER / "libasyncProfiler.so"]
    flags += ("--enable-native-access=ALL-UNNAMED",) if version >= 24 else ()
    with talking_to(java(version), "-Xmx256m", *flags, "-cp", classes, "Work", *arguments) as jvm:
        yield Work(jvm, folder)


def self_shares(stacks: Counter[str]) -> dict[str, float]:
    """By the innermost method of the JDK or of Work, since profilers name other frames their own
    ways, as they do lambdas' classes."""
    counts: Counter[str] = Counter()
    for stack, count in stacks.items():
        names = [frame.split(" ")[0] for frame in stack.split(";")]
        if "Work.main" in names:
            methods = [name for name in names if METHOD.match(name) and "$$Lambda" not in name]
            counts[methods[-1]] += count
    return {name: count / counts.total() for name, count in counts.most_common()}


def side_by_side(sampler: Driver, jvm: Work, verb: str, count: int) -> tuple[Counter, Counter]:
    """Kiln's stacks and async-profiler's, of the same seconds, with `count` each in the work."""

    def in_work(stacks: Counter[str]) -> int:
        return sum(n for stack, n in stacks.items() if "Work.main" in stack)

    target = sampler.ask("process", jvm.process.pid, 997)["target"]

    def recognised() -> bool:
        jvm.ask(verb, 20)
        return any(s.target == target and "Work.main" in s.stack for s in sampler.drain())

    wait_for(recognised, "Java frames")
    wait_for(lambda: (sampler.drain(), sampler.status["tables_pending"])[1] == 0, "tables")
    ours: Counter[str] = Counter()
    theirs: Counter[str] = Counter()
    while min(in_work(ours), in_work(theirs)) < count:
        jvm.start_profiler(911)
        sampler.drain()
        for _ in range(3):
            jvm.ask(verb, 20)
            for sample, n in sampler.drain().items():
                if sample.target == target and "Profiler::" not in sample.stack:
                    ours[sample.stack] += n
        theirs += jvm.stop_profiler()
    sampler.ask("remove", target)
    return ours, theirs


def largest_gap(ours: Counter[str], theirs: Counter[str]) -> tuple[float, str]:
    """In points of self share, over the top ten methods of each."""
    a, b = self_shares(ours), self_shares(theirs)
    top = [*a][:10] + [*b][:10]
    return max((100 * abs(a.get(name, 0) - b.get(name, 0)), name) for name in top)


def whole_share(stacks: Counter[str]) -> float:
    """Of stacks that reach their thread's start, with a name for every Java frame."""
    flawed = ("[truncated]", "[unknown Java method]", "[unread frames")
    return 1 - sum(n for s, n in stacks.items() if any(f in s for f in flawed)) / stacks.total()
