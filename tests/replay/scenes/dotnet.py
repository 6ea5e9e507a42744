"""Steps through tests/workloads/dotnet/Tour.cs as the scene for Java does, against the runtime's
own trace: once with unoptimised, replaced and precompiled code, and once optimised."""

import tempfile

from sampler.dotnet import DOTNETS, ENVIRONMENT, OPTIMISED, VERSIONS, command, versions

from replay.debugger import Debugger
from replay.fixture import Fixture
from replay.scenes.hotspot import run_to, tour

# With no calls counted, no method changes its tier during a tour.
MODES = {
    "first tier": {"DOTNET_TC_CallCounting": "0", "DOTNET_TieredPGO": "0"},
    "optimised": OPTIMISED,
}
COMMON = ENVIRONMENT | {"DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1"}
COMMON |= {"DOTNET_gcServer": "0", "DOTNET_gcConcurrent": "0", "DOTNET_GCHeapHardLimit": "10000000"}


def reach_end_of_chain(gdb):
    run_to(gdb, "getpgrp")
    run_to(gdb, "getppid")
    return gdb.output.read_text().splitlines()[-1].split(";")


def record_runtime(name, architecture, program):
    with Fixture(f"dotnet-{name}-{architecture}") as fixture, tempfile.TemporaryDirectory() as home:
        for mode, variables in MODES.items():
            environment = COMMON | variables | {"HOME": home}
            with Debugger(program, architecture, environment=environment, dwarf=False) as gdb:
                gdb.run("set breakpoint pending on")
                gdb.run("handle SIG34 SIGSEGV nostop noprint pass")
                # No breakpoint can be written into generated code, to return to.
                faults = tour(gdb, fixture, mode, reach_end_of_chain, natives=True)
                assert not faults, "\n".join(faults)


def record():
    for version in versions(*VERSIONS):
        record_runtime(version, "x86_64", command(version, "Tour"))
        if version == "10":
            record_runtime(version, "arm64", [DOTNETS / "arm64/program"])
