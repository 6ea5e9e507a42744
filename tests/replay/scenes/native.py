"""Steps through tests/workloads/steps.c, and saves each instruction's stack with the true one."""

import tempfile
from pathlib import Path

from support.programs import ROOT, run

from replay.debugger import Debugger
from replay.fixture import Fixture
from replay.stepping import run_to, save_steps

X86, ARM = "x86_64-linux-gnu-gcc", "aarch64-linux-gnu-gcc"
BUILDS = {
    "x86_64": [X86, "-O2", "-fomit-frame-pointer"],
    "x86_64-hardened": [X86, "-O1", "-fno-omit-frame-pointer", "-fcf-protection", "-Wl,-z,ibtplt"],
    "x86_64-clang": ["clang", "-O2", "-no-pie"],
    "arm64": [ARM, "-O2", "-fomit-frame-pointer"],
    "arm64-hardened": [ARM, "-O1", "-mbranch-protection=standard"],
    "arm64-small": [ARM, "-Os", "-no-pie", "-fstack-clash-protection"],
}
SMALL = ["-Wl,-z,noseparate-code,-z,max-page-size=4096,-z,lazy"]

# Where to start, in the order in which the program gets there, and how many steps to save at most.
PATHS = [
    ("frames", 400),
    ("library", 140),
    ("library", 100),
    ("clock_reading", 0),
    ("clock_reading", 150),
    ("handler", 40),
    ("handler", 40),
    ("worker", 60),
]


def ask_gdb(gdb, function, below_main):
    """Runs to the function, and returns its callers."""
    run_to(gdb, function)
    callers = gdb.backtrace()[1:]
    if function not in ("main", "handler", "worker"):  # gdb cannot follow a signed return address
        callers[1:] = below_main
    return callers


def record_build(name, compiler, paths, folder, reach=ask_gdb):
    """`name` is "SCENE-ARCHITECTURE[-VARIANT]"."""
    source = ROOT / "tests/workloads/steps.c"
    run(*compiler, *SMALL, f"-I{ROOT}", source, "-o", folder / "steps")
    with (
        Fixture(name, keep=[] if "-static" in compiler else ["steps"]) as fixture,
        Debugger(["./steps"], name.split("-")[1], folder=folder) as gdb,
    ):
        gdb.run("handle SIGUSR1 nostop noprint pass")
        below_main = reach(gdb, "main", [])
        for function, limit in paths:
            callers = reach(gdb, function, below_main)
            # A handler's trampoline is saved up to its system call.
            save_steps(gdb, fixture, function, callers, limit, 2 if function == "handler" else 1)


def record():
    for name, compiler in BUILDS.items():
        paths = [path for path in PATHS if (name, path[0]) != ("arm64-hardened", "handler")]
        with tempfile.TemporaryDirectory() as folder:
            record_build(f"native-{name}", compiler, paths, Path(folder))
