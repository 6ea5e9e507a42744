"""Steps through tests/workloads/steps.c, and saves each instruction's stack with the true one."""

import re
import tempfile
from pathlib import Path

from support.programs import ROOT, run

from replay.debugger import Debugger
from replay.fixture import Fixture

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

# A rule cannot say that the caller's FP is at FP while the frame hangs from another register.
FP_IS_MISSED = re.compile(r"<realigned\+\d+>:\s+(push +%r10|pop +%rbp)")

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


def is_lost_in_loader(gdb):
    """As it binds a symbol. On x86-64 its frame hangs from a register that its callees reuse, and
    on arm64 glibc's call-frame information is wrong."""
    place = gdb.run("python print(gdb.solib_name(gdb.newest_frame().pc()))")
    return "ld-linux-aarch64" in place or "<_dl_fixup>" in gdb.run("x/i $pc")


def step(gdb, callers):
    """Makes one step, and returns the new callers. gdb's own are wrong in some stubs and epilogues,
    so these come from watching calls and returns."""
    this, following = gdb.run("x/2i $pc").splitlines()[:2]
    gdb.run("stepi")
    if is_lost_in_loader(gdb):
        gdb.run(f"tbreak *{callers[0]}")
        gdb.run("continue")
        return callers[1:]
    if re.search(r":\s+(call|bl|blr)\s", this):
        return [int(following.split()[0].rstrip(":"), 16), *callers]
    return callers[1:] if gdb.value("$pc") == callers[0] else callers


def step_through(gdb, fixture, function, limit, below_main):
    """Until the function has returned, or a handler's trampoline is at its system call."""
    gdb.run(f"tbreak *{function}")
    gdb.run("continue")
    callers = gdb.backtrace()[1:]
    if function not in ("handler", "worker"):  # gdb cannot follow main's signed return address
        callers[1:] = below_main
    depth, outside = len(callers), 0
    for _ in range(limit):
        place = gdb.run("x/i $pc").split(None, 2)[2].strip()
        expected = {"addresses": [gdb.value("$pc"), *callers]}
        if not FP_IS_MISSED.match(place):
            fixture.save(f"{function}: {place}", gdb.thread(), expected)
        outside += len(callers) < depth
        if outside == (2 if function == "handler" else 1):
            break
        callers = step(gdb, callers)


def record_build(name, folder, paths=PATHS, path=None):
    source = ROOT / "tests/workloads/steps.c"
    run(*BUILDS[name], *SMALL, f"-I{ROOT}", source, "-o", folder / "steps")
    with (
        Fixture(f"native-{name}", keep=["steps"], path=path) as fixture,
        Debugger(["./steps"], name.partition("-")[0], folder=folder) as gdb,
    ):
        gdb.run("handle SIGUSR1 nostop noprint pass")
        gdb.run("tbreak *main")
        gdb.run("continue")
        below_main = gdb.backtrace()[1:]
        for function, limit in paths:
            if (name, function) != ("arm64-hardened", "handler"):
                step_through(gdb, fixture, function, limit, below_main)


def record():
    for name in BUILDS:
        with tempfile.TemporaryDirectory() as folder:
            record_build(name, Path(folder))
