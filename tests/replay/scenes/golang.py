"""Steps through tests/workloads/go_steps, whose runtime gives the outer callers."""

import os
import tempfile
from pathlib import Path

from support.programs import ROOT, run

from replay.debugger import Debugger
from replay.fixture import Fixture
from replay.stepping import return_address, run_to, save_steps

ARCHITECTURES = {"x86_64": "amd64", "arm64": "arm64"}
PATHS = [("main.frames", 150), ("main.clock", 250), ("main.system", 100)]
RETURN = {"x86_64": 0xC3, "arm64": 0xD65F03C0}
UNDISTURBED = {"GODEBUG": "asyncpreemptoff=1", "GOGC": "off"}


def record_build(architecture, folder):
    source = ROOT / "tests/workloads/go_steps/main.go"
    target = {"GOARCH": ARCHITECTURES[architecture], "CGO_ENABLED": "0"}
    run("go", "build", "-trimpath", "-o", folder / "steps", source, env=os.environ | target)
    with (
        Fixture(f"go-{architecture}") as fixture,
        Debugger(["./steps"], architecture, environment=UNDISTURBED, folder=folder) as gdb,
    ):
        gdb.run("set language c")
        # Else the runtime's monitor would preempt a goroutine that seems to run for so long.
        gdb.run(f"set *(unsigned *) 'runtime.retake' = {RETURN[architecture]}")
        for function, limit in PATHS:
            run_to(gdb, function)
            outer = [int(line) for line in gdb.output.read_text().split()]
            callers = [return_address(gdb), *outer]
            save_steps(gdb, fixture, function, callers, limit)


def record():
    for architecture in ARCHITECTURES:
        with tempfile.TemporaryDirectory() as folder:
            record_build(architecture, Path(folder))
