"""Steps through tests/workloads/node/tour.js on each Node.js, down a chain of calls and up again.

V8 prints its own stack for the chain's end. Each instruction's stack must be a start of that, with
the same lines, and its depth must only rise and then only fall. Cases are saved where SP, FP or the
depth has just changed. KILN_TEST_NODE='24 arm64/sid' picks some."""

import json
import os
from dataclasses import replace

from runtimes.nodejs import EARLY_22, NODES, SYSTEM, WORKLOADS, node

from replay.debugger import Debugger
from replay.fixture import REGISTERS, Fixture, Follower, check, runtime_frames

# Each has the name of its fixture, and whether it has Maglev.
BUILDS = {
    SYSTEM: ("20-x86_64", False),
    EARLY_22: ("22-x86_64", True),
    "24": ("24-x86_64", True),
    "25": ("25-x86_64", True),
    "26": ("26-x86_64", True),
    "arm64/trixie": ("20-arm64", False),
    "arm64/sid": ("24-arm64", True),
}
FLAGS = ["--allow-natives-syntax", "--single-threaded", "--no-lazy-feedback-allocation"]
FLAGS += ["--baseline-batch-compilation-threshold=1000000"]
PLACE_REGISTERS = {"x86_64": ("rip", "rsp", "rbp"), "arm64": ("pc", "sp", "x29")}
INLINED = {"inMaglev", "inTurbofan"}


def debugger(build, has_maglev):
    arm64 = build.startswith("arm64")
    root = (NODES / build).resolve()
    tier = "OptimizeMaglevOnNextCall" if has_maglev else "OptimizeFunctionOnNextCall"
    command = [root / "usr/bin/node" if arm64 else node(build), *FLAGS, *["--maglev"][:has_maglev]]
    command += ["-e", "eval(fs.readFileSync('tour.js', 'utf8'))", tier]
    gdb = Debugger(command, "arm64" if arm64 else "x86_64", root, folder=WORKLOADS, dwarf=False)
    gdb.run("set demangle-style none")
    gdb.run("set breakpoint pending on")
    gdb.run("tbreak kill")
    gdb.run("continue")
    return gdb


def steps(gdb):
    """Yields the thread and its next instruction, until it is back."""
    start = thread = gdb.thread()
    pc = PLACE_REGISTERS[gdb.architecture][0]
    look = f"python kiln_registers({REGISTERS[gdb.architecture]}); gdb.execute('x/i $pc')"
    while True:
        registers, instruction = gdb.run(look).split("\n", 1)
        moved = thread is not start
        thread = replace(start, registers=json.loads(registers))
        if moved and thread.registers[pc] == start.registers[pc]:
            return
        yield thread, instruction.rpartition(":\t")[2].split()
        gdb.run("stepi")


def expected_at(trace, frames):
    """The leaf may be at any line. So may the round's own function when it is at its start."""
    *callers, leaf = trace[: max(len(frames), 1)]
    return {"frames": [*callers, leaf.partition(":")[0]]}


def is_hill(depths):
    top = depths.index(max(depths))
    return depths == sorted(depths[:top]) + sorted(depths[top:], reverse=True)


def tour(gdb, fixture):
    """Returns the instructions at which Kiln is wrong."""
    trace = gdb.output.read_text().splitlines()[-1].split(";")[::-1]
    depths, faults, last, seen, inlined = [], [], None, set(), set()
    with Follower(gdb.thread()) as follower:
        for thread, instruction in steps(gdb):
            result = follower.walk(thread)
            frames = [*runtime_frames(result["frames"])]
            inlined |= {frame["name"] for frame in frames if frame["kind"] == "inlined"}
            depth, title = (
                sum(frame["kind"] != "inlined" for frame in frames),
                " ".join(instruction),
            )
            expected = expected_at(trace, frames)
            state = (len(frames), *map(thread.registers.get, PLACE_REGISTERS[gdb.architecture][1:]))
            try:
                check(title, expected, result)
                assert is_hill([*depths, depth]), f"{title}: {depth} frames after {depths[-1]}"
            except AssertionError as fault:
                faults.append(f"{fault}\n{gdb.run('x/2i $pc')}")
            else:
                depths.append(depth)
                if state != last and (len(frames), instruction[0]) not in seen:
                    fixture.save(title, thread, expected)
                    seen.add((len(frames), instruction[0]))
            last = state
    print(f"{fixture.path.name}: {len(depths)} steps are right, and {len(seen)} are saved")
    assert faults or (inlined, max(depths)) == (INLINED, len(trace) - len(INLINED))
    return faults


def record():
    for build in os.environ.get("KILN_TEST_NODE", "").split() or BUILDS:
        name, has_maglev = BUILDS[build]
        with Fixture(f"node-{name}") as fixture, debugger(build, has_maglev) as gdb:
            faults = tour(gdb, fixture)
            assert not faults, "\n".join(faults)
