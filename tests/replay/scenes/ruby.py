"""Saves each Ruby at chance places in its library, with the backtraces that it gives itself there.

It then takes a tour of places whose stacks follow from the workload's source, and steps through
generated code. KILN_TEST_RUBIES='3.3-arm64 4.0-x86_64' picks some."""

import json
import os
import re

from runtimes.python import line_of
from runtimes.ruby import (
    COLLECTOR,
    EXTENSION,
    LIBRARY,
    VERSIONS,
    WITH_YJIT,
    agree,
    interpreter,
)
from support.programs import BUILD

from replay.debugger import Debugger
from replay.fixture import Fixture, check, runtime_frames, with_line

ARM64 = BUILD / "rubies-arm64"
TOUR = LIBRARY.with_name("tour.rb")
MOST_STEPS = 5000


def at(name, comment):
    return f"{name}:{line_of(comment, TOUR)}"


def debugger(version, architecture, *arguments):
    options = {"folder": TOUR.parent, "dwarf": False}
    if architecture == "x86_64":
        return Debugger([interpreter(version), *arguments], architecture, **options)
    root = ARM64 / version
    libraries = [
        root / "usr/lib" / each / f"ruby/{version}.0" for each in ("", "aarch64-linux-gnu")
    ]
    command = [root / f"usr/bin/ruby{version}", *arguments]
    environment = {"RUBYLIB": ":".join(map(str, libraries))}
    return Debugger(command, architecture, root, environment, **options)


def prepare(gdb):
    gdb.run("handle SIGUSR1 SIGVTALRM nostop noprint pass")
    gdb.run("set breakpoint pending on")
    gdb.run("break getppid")


def record_library(fixture, version, architecture):
    flags = ["--yjit"] if architecture == "x86_64" and version in WITH_YJIT else []
    with debugger(version, architecture, *flags, LIBRARY.name) as gdb:
        prepare(gdb)
        gdb.run("continue")
        for _ in range(4):
            gdb.run_for(0.3)
            gdb.run("thread 1")
            gdb.run("queue-signal SIGUSR1")
            gdb.run("continue")
            places = json.loads(gdb.output.read_text().splitlines()[-1])
            thread = gdb.thread()
            frames = [*runtime_frames(fixture.walk(thread)["frames"])]
            interrupted = [(each["name"], each["file"], each["line"]) for each in frames[:-2]]
            assert agree(version, places, interrupted), (places, interrupted)
            fixture.save("in the library", thread, {"frames": [*map(with_line, frames)]})


def save_generated_code(gdb, fixture):
    """Each instruction of one call of Tour.round that is in no file. Its frames are some of these,
    from the first, and the native ones are where they belong."""
    chain = ["<main>", "Tour.round", "Native.call", "block in Tour.round", "Tour.outer"]
    chains = [[*chain, "Tour.inner", leaf] for leaf in ("Tour.leaf", "Array#hash")]
    chains += [[*chain, "Native.generated"], [*chain, "Kernel#respond_to?"]]
    gdb.run("tbreak native_call")
    gdb.run("continue")
    end, start, seen = gdb.backtrace()[1], gdb.value("$sp"), set()
    for _ in range(MOST_STEPS):
        gdb.run("stepi")
        if gdb.value(f"$pc == {end} && $sp >= {start}"):
            break
        if gdb.run("python print(gdb.solib_name(gdb.newest_frame().pc()))").strip() != "None":
            continue
        thread, instruction = gdb.thread(), gdb.run("x/i $pc").rpartition(":\t")[2].split()
        result = fixture.walk(thread)
        names = [frame["name"] for frame in runtime_frames(result["frames"])]
        assert any(names == each[: len(names)] for each in chains), (instruction, names)
        expected = {"all": ["_start", "...", *chain[:3], "native_call", *names[3:]]}
        check(" ".join(instruction), expected, result)
        state = (len(names), thread.registers.get("rsp") or thread.registers["sp"])
        if (key := (*state, re.sub("^(?!push|pop|ret|stp|ldp).*", "", instruction[0]))) not in seen:
            fixture.save(f"in generated code: {' '.join(instruction)}", thread, expected)
        seen.add(key)
    assert gdb.value("$pc") == end and len(seen) > 3, seen


def record_tour(fixture, version, architecture):
    on_arm = architecture == "arm64"
    has_yjit = not on_arm and version in WITH_YJIT
    flags = ["--disable-gems", *["--yjit", "--yjit-call-threshold=2"] * has_yjit]
    stop = ["Tour.stop", "Process.ppid", "..."]
    in_extension = ["_start", "...", at("<main>", "in an extension"), "Native.call", "native_call"]
    in_extension += ["block in <main>", "Native.each", "native_each", "Array#each_index"]
    places = {
        "in an extension": [*in_extension, "block (2 levels) in <main>", *stop],
        "in a fiber": [at("block in <main>", "in a fiber"), *stop],
    }
    extension = EXTENSION / "arm64" if on_arm else EXTENSION
    with debugger(version, architecture, *flags, TOUR.name, extension) as gdb:
        gdb.run(f"set solib-search-path {extension}")
        prepare(gdb)
        for name, frames in places.items():
            gdb.run("continue")
            fixture.save(name, gdb.thread(), {"all": frames})
        gdb.run("continue")
        if on_arm or has_yjit:
            save_generated_code(gdb, fixture)
        gdb.run("continue")
        gdb.run("tbreak rb_gc_mark")
        gdb.run("continue")
        frames = [at("<main>", "collecting"), "Heap.collect", "GC.start", COLLECTOR]
        fixture.save("in the collector", gdb.thread(), {"frames": frames})
        gdb.run("continue")
        frames = ["...", at("block in <main>", "in a thread"), *stop]
        fixture.save("in a thread", gdb.thread(), {"all": frames})


def record():
    every = [f"{version}-x86_64" for version in VERSIONS]
    every += [f"{version}-arm64" for version in ("3.1", "3.3", "3.4")]  # all that are to be had
    for name in os.environ.get("KILN_TEST_RUBIES", "").split() or every:
        with Fixture(f"ruby-{name}") as fixture:
            record_tour(fixture, *name.split("-"))
            record_library(fixture, *name.split("-"))
