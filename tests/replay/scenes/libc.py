"""The paths of tests/workloads/steps.c that depend on the C library: static, and musl."""

import signal
import tempfile
from pathlib import Path

from replay.scenes.native import ARM, X86, ask_gdb, record_build
from replay.stepping import return_address, run_to, step

BUILDS = {
    "x86_64-static": [X86, "-O2", "-static"],
    "arm64-static": [ARM, "-O2", "-static"],
    "x86_64-musl": ["musl-gcc", "-O2", "-Wl,-z,now"],
    "x86_64-musl-static": ["musl-gcc", "-O2", "-static"],
}
PATHS = [("library", 50), ("handler", 20), ("handler", 20), ("worker", 20), ("spawn", 30)]


def step_to(gdb, function, callers):
    while gdb.value("$pc") != gdb.value(f"&{function}"):
        callers = step(gdb, callers)
    return callers


def watch_musl(gdb, function, below_main):
    """musl has no call-frame information, so gdb cannot say who called it."""
    if function == "main":
        if gdb.value("$pc != &_start"):  # it is in the loader
            run_to(gdb, "_start")
        return step_to(gdb, "main", [])
    if function == "worker":
        run_to(gdb, "start")
        return step_to(gdb, "worker", [return_address(gdb)])
    if function != "handler":
        run_to(gdb, function)
        return [return_address(gdb), *below_main]
    run_to(gdb, "signalled")
    callers = [return_address(gdb), *below_main]
    gdb.run("handle SIGUSR1 stop pass")
    while gdb.value("$_siginfo.si_signo") != signal.SIGUSR1:
        callers = step(gdb, callers)
    interrupted = gdb.value("$pc")
    gdb.run("stepi")
    return [return_address(gdb), interrupted, *callers]


def record_one(name, folder):
    reach = watch_musl if "musl" in name else ask_gdb
    # The shared musl has no symbol for where its threads start.
    paths = [path for path in PATHS if (name, path[0]) != ("x86_64-musl", "worker")]
    record_build(f"libc-{name}", BUILDS[name], paths, folder, reach)


def record():
    for name in BUILDS:
        with tempfile.TemporaryDirectory() as folder:
            record_one(name, Path(folder))
