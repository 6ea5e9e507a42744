"""Runs the .NET workloads, and checks Kiln's stacks against the runtime's own."""

import os
import re
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.programs import BUILD, wait_for

from sampler.java import talking_to

DOTNETS = BUILD / "dotnet"
PROGRAMS = DOTNETS / "programs"
VERSIONS = ("8", "9", "10")
FIRST_RELEASES = ("8.0.0", "10.0.0")
FREQUENCY = 999

# No test needs the diagnostics port, and a root that is read-only has none.
ENVIRONMENT = {"DOTNET_EnableDiagnostics": "0", "DOTNET_CLI_TELEMETRY_OPTOUT": "1"}
OPTIMISED = {"DOTNET_TieredCompilation": "0"}
STUB = re.compile(r"\[\.NET stub]|\[?IL_STUB_\w+]?|Kiln\.Shapes\.qsort")


def versions(*usual: str) -> list[str]:
    """Those to test: the usual ones, or those that KILN_TEST_DOTNET lists, which may be `all`."""
    chosen = os.environ.get("KILN_TEST_DOTNET", "").split() or usual
    return [*VERSIONS, *FIRST_RELEASES] if "all" in chosen else list(chosen)


def home(version: str) -> Path:
    folder = DOTNETS / version / "lib/dotnet"
    if not (folder / "dotnet").exists():
        pytest.skip(f"needs .NET {version}, which `make dotnets` installs")
    return folder.resolve()


def command(version: str, program: str) -> list[Path]:
    return [home(version) / "dotnet", PROGRAMS / f"{program}.dll"]


def methods_of(stack: str) -> list[str]:
    """Its .NET frames, as `name:line`, less those that the runtime's traces leave out."""
    found = (re.fullmatch(r"(.+) (?:\.|\w+\.cs):(\d+)", frame) for frame in stack.split(";"))
    return [f"{it[1]}:{it[2]}" for it in found if it and not STUB.fullmatch(it[1])]


def has_trace(stack: str, trace: list[str]) -> bool:
    """Whether it is whole, and starts with the trace. The last frame may be at any line, as may one
    for which the runtime has none: .NET 8 loses those beyond a dynamic method."""
    wanted = [re.sub(":0$", ":", frame) for frame in trace[:-1]] + [trace[-1].rstrip("0123456789")]
    found = methods_of(stack)
    pairs = zip(wanted, found, strict=False)
    same = all(one in (other, other.rstrip("0123456789")) for one, other in pairs)
    return same and len(found) >= len(wanted) and not stack.startswith("[truncated]")


class Shapes:
    def __init__(self, sampler, process, first):
        """Sampling starts once the `first` shape is running, if there is one."""
        self.sampler, self.process = sampler, process
        self.has_lines = False
        self.first_trace = first and self.start(first)
        self.target = sampler.ask("process", process.pid, FREQUENCY)["target"]

    def start(self, shape):
        """Returns the runtime's trace of it, which has a frame or two for a call of C."""
        print(shape, file=self.process.stdin)
        assert (line := self.process.stdout.readline()), "the program has ended"
        frames = line.strip().split(";")
        self.has_lines = bool(re.search(r"Kiln\.Shapes\.Stay:[1-9]", line))
        return [frame for frame in frames if not STUB.fullmatch(frame.rpartition(":")[0])]

    def in_stay(self, sample):
        return sample.target == self.target and "Kiln.Shapes.Stay" in sample.stack

    def stack(self):
        """The commonest, once the shape's files have been read. Its callers never change."""
        named = r"Kiln\.Shapes\.Stay [^;]*:[1-9]" if self.has_lines else ""  # a PDB comes later
        self.sampler.gather(1, lambda s: self.in_stay(s) and re.search(named, s.stack))
        wait_for(
            lambda: (self.sampler.drain(), self.sampler.status["tables_pending"])[1] == 0, "tables"
        )
        self.sampler.drain()
        stacks = Counter()
        for sample, count in self.sampler.gather(30, self.in_stay).items():
            stacks[sample.user_stack] += count
        return stacks.most_common(1)[0][0]

    def check(self, shape):
        trace, stack = self.start(shape), self.stack()
        assert has_trace(stack, trace), f"{shape}: {trace}\n{methods_of(stack)}\n{stack[:40]}"
        return stack


@contextmanager
def shapes(sampler, *command, first=None, **variables):
    with talking_to(*command, env=ENVIRONMENT | variables) as process:
        yield Shapes(sampler, process, first)
