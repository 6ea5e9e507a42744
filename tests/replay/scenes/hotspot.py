"""Steps through tests/workloads/java/Tour.java on each JVM, up a chain of calls and down again.

The JVM prints its own stack for the chain's end. Each instruction's stack must be a start of that,
with the same lines, and its depth must only fall and then only rise. So a frame that is missed or
made up at any one instruction fails the recording. Cases are saved where SP, FP or the depth
has just changed."""

import json
import re
import shlex
from dataclasses import replace

from sampler.java import CLASSES, JDKS, LONG_TERM, NEW, versions

from replay.debugger import Debugger
from replay.fixture import REGISTERS, Fixture, Follower, check, runtime_frames

FLAGS = [
    *("-Xbatch", "-Xmx512m", "-XX:-UsePerfData", "-XX:+UnlockDiagnosticVMOptions"),
    *("-XX:+ShowHiddenFrames", "-XX:CompileCommand=quiet"),
    "-XX:CompileCommand=compileonly,Tour*::*",
    "-XX:CompileCommand=compileonly,java.lang.Runtime::freeMemory",
    "-XX:CompileCommand=exclude,Tour::interpreted*",
    "-XX:CompileCommand=dontinline,Tour*::optimised*",
]
START, END = (f"*Java_java_lang_Runtime_{name}Memory" for name in ("total", "free"))
OUTERMOST = 2  # the frames that stay throughout a tour
RETURN_ADDRESS = {"x86_64": "*(long *) $sp", "arm64": "$x30"}
PLACE_REGISTERS = {"x86_64": ("rip", "rsp", "rbp"), "arm64": ("pc", "sp", "x29")}

# ZGC has barriers of its own, and references that are not plain addresses. The heap is so large
# that it moves nothing.
COLLECTORS = {21: "-XX:+UseZGC -XX:+ZGenerational"}


def debugger(version, architecture):
    flags = FLAGS + COLLECTORS.get(version, "-XX:+UseSerialGC").split()
    flags += ["-XX:+ShowCarrierFrames"] if version >= 21 else []
    root = JDKS / ("arm64" if architecture == "arm64" else "") / str(version)
    command = [(root / "bin/java").resolve()]
    if architecture == "arm64":
        command = [next(root.glob("usr/lib/jvm/*/**/bin/java")).resolve()]
    elif version in NEW:  # a script that runs Debian's loader
        command = shlex.split(command[0].read_text(), comments=True)[1:-1]
    gdb = Debugger(
        [*command, *flags, "-cp", CLASSES, "Tour"], architecture, root.resolve(), dwarf=False
    )
    gdb.run(
        f"set solib-search-path {':'.join({str(each.parent) for each in root.glob('**/libj*.so')})}"
    )
    gdb.run("set demangle-style none")
    gdb.run("set breakpoint pending on")
    gdb.run("handle SIGSEGV SIGILL SIGUSR2 nostop noprint pass")
    return gdb


def run_to(gdb, place):
    gdb.run(f"tbreak {place}")
    gdb.run("continue")


def reach_end_of_chain(gdb):
    """Returns the JVM's own stack there, outermost first. Native methods have no line."""
    run_to(gdb, START[1:])
    run_to(gdb, END)
    trace = re.sub(r"(\$\$Lambda)[^.]*|/0x\w+|:-\d", r"\1", gdb.output.read_text().splitlines()[-1])
    return [*reversed(trace.split()), "java.lang.Runtime.freeMemory"]


def depth_of(result):
    return sum(frame["name"][0] != "[" for frame in runtime_frames(result["frames"]))


def steps(gdb, natives):
    """Yields the thread and its next instruction, until it is back. Native code is passed over,
    unless `natives`."""
    start = thread = gdb.thread()
    pc = PLACE_REGISTERS[gdb.architecture][0]
    look = (
        f"python kiln_registers({REGISTERS[gdb.architecture]});"
        "print(gdb.solib_name(gdb.newest_frame().pc())); gdb.execute('x/i $pc')"
    )
    while True:
        registers, library, instruction = gdb.run(look).split("\n", 2)
        moved = thread is not start
        thread = replace(start, registers=json.loads(registers))
        if moved and thread.registers[pc] == start.registers[pc]:
            return
        yield thread, instruction.rpartition(":\t")[2].split()
        if natives or library == "None":
            gdb.run("stepi")
        else:
            run_to(gdb, f"*{gdb.value(RETURN_ADDRESS[gdb.architecture])}")


def is_valley(depths):
    turn = depths.index(min(depths))
    return depths == sorted(depths[:turn], reverse=True) + sorted(depths[turn:])


def tour(gdb, fixture, name, reach_end=reach_end_of_chain, natives=False):
    """Returns the instructions at which Kiln is wrong."""
    trace = reach_end(gdb)
    depths, faults, last, seen = [], [], None, set()
    with Follower(gdb.thread()) as follower:
        for thread, instruction in steps(gdb, natives):
            result = follower.walk(thread)
            depth, title = depth_of(result), f"{name}: {' '.join(instruction)}"
            *callers, leaf = trace[: max(depth, OUTERMOST)]
            expected = {"frames": [*callers, leaf.partition(":")[0]]}
            state = (depth, *map(thread.registers.get, PLACE_REGISTERS[gdb.architecture][1:]))
            try:
                check(title, expected, result)
                assert is_valley([*depths, depth]), f"{title}: {depth} frames after {depths[-1]}"
            except AssertionError as fault:
                faults.append(f"{fault}\n{gdb.run('x/6i $pc')}")
            else:
                depths.append(depth)
                if state != last and (depth, instruction[0]) not in seen:
                    fixture.save(title, thread, expected)
                    seen.add((depth, instruction[0]))
            last = state
    assert faults or set(depths) == set(range(OUTERMOST, len(trace) + 1)), set(depths)
    print(f"{fixture.path.name}, {name}: {len(depths)} steps are right, and {len(seen)} are saved")
    return faults


def record_jvm(version, architecture):
    with (
        Fixture(f"java-{version}-{architecture}") as fixture,
        debugger(version, architecture) as gdb,
    ):
        faults = tour(gdb, fixture, "interpreted") + tour(gdb, fixture, "compiled")
        assert not faults, "\n".join(faults)
        if version >= 21:
            trace = reach_end_of_chain(gdb)
            fixture.save("a virtual thread that has resumed", gdb.thread(), {"frames": trace})


def record():
    for version in versions(*LONG_TERM, NEW[-1]):
        for architecture in RETURN_ADDRESS:
            record_jvm(version, architecture)
