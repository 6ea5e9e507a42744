"""Stops each CPython at chance moments and in its stubs, and saves the stacks that it gives itself.

faulthandler prints those. It knows only one interpreter and no collector, so the rest of a stack
comes from where the workload must be. KILN_TEST_PYTHONS='3.9-arm64 3.14t-x86_64' picks some."""

import os
import re
from contextlib import contextmanager
from pathlib import Path
from types import CodeType

from runtimes.python import GARBAGE, PLUGINS, PYTHONS, SHAPES, VERSIONS, is_at_least, line_of
from support.programs import BUILD

from replay.debugger import Debugger
from replay.fixture import Fixture, check

FOLDERS = {"x86_64": PYTHONS, "arm64": BUILD / "pythons-arm64"}
CALLS = SHAPES.with_name("calls.py")
COLLECTOR = "[garbage collector]"

LAUNCHER = (
    "import faulthandler, posix, sys; faulthandler.register(10, 1, all_threads=False); "
    "__file__ = sys.argv.pop(1); sys.argv[0] = __file__; posix.getppid(); "
    "exec(compile(open(__file__, 'rb').read(), __file__, 'exec'))"
)
# Some releases' faulthandler gives up at the interpreter's own frame round __init__.
GAVE_UP = "<invalid frame>\n"
DUMP_END = ('File "<string>", line 1 in <module>\n', GAVE_UP)


def qualified_names(code):
    """By each function's plain name and one of its lines."""
    lines = [code.co_firstlineno, *(line for _, _, line in code.co_lines())]
    names = {(code.co_name, str(line)): code.co_qualname for line in lines}
    for each in code.co_consts:
        names |= qualified_names(each) if isinstance(each, CodeType) else {}
    return names


class Scene:
    def __init__(self, fixture, version, architecture):
        self.fixture, self.version, self.architecture = fixture, version, architecture
        self.gdb, self.names = None, {}

    @contextmanager
    def running(self, workload, *arguments, inside, flags=()):
        if is_at_least(self.version, "3.11"):
            self.names = qualified_names(compile(workload.read_text(), workload.name, "exec"))
        home = FOLDERS[self.architecture] / self.version
        command = [home / "bin/python3", "-S", *flags, "-c", LAUNCHER, workload.name, *arguments]
        root = home if (home / "usr").exists() else None
        options = {"folder": workload.parent, "dwarf": False}
        with Debugger(command, self.architecture, root, **options) as self.gdb:
            self.gdb.run("handle SIGUSR1 nostop noprint pass")
            self.gdb.run("set breakpoint pending on")
            self.gdb.run("tbreak getppid")
            self.gdb.run("continue")
            perf_map = Path(f"/tmp/perf-{self.gdb.pid}.map")
            try:
                self.run_until(inside)
                yield perf_map
            finally:
                perf_map.unlink(missing_ok=True)

    def run_until(self, function):
        """Kiln only says when to look."""
        for attempt in range(2, 100):
            self.gdb.run_for(attempt / 10)
            names = [frame["name"] for frame in self.fixture.walk(self.gdb.thread())["frames"]]
            if any(name.rpartition(".")[2] == function for name in names):
                return
        raise TimeoutError(f"no {function} in {names}: {self.gdb.output.read_text()}")

    def own_frames(self):
        """Has the program print its stack as it is now, and lets it run on for a moment."""
        start = len(self.gdb.output.read_text())
        self.gdb.run("queue-signal SIGUSR1")
        for _ in range(200):
            self.gdb.run_for(0.02)
            if (dump := self.gdb.output.read_text()[start:]).endswith(DUMP_END):
                break
        assert dump.endswith(DUMP_END), dump
        self.gdb.run_for(0.02)
        return ["..."] * dump.endswith(GAVE_UP) + [
            f"{self.names.get((name, line), name)}:{line}".removesuffix(":???")
            for file, line, name in reversed(re.findall(r'File "(.*)", line (\S+) in (.*)', dump))
            if file != name
        ]

    def save(self, name, add_collector=lambda frames: frames):
        expected = {}
        result = self.fixture.save(name, self.gdb.thread(), expected, must_match=False)
        frames = expected["frames"] = add_collector(self.own_frames())
        expected["without"] = [each for each in ("[anon]", COLLECTOR) if each not in frames]
        check(name, expected, result)
        return frames

    def record_calls(self):
        with self.running(CALLS, inside="main"):
            for _ in range(10):
                self.save("among calls")

    def record_stubs(self):
        with self.running(CALLS, inside="main", flags=["-X", "perf"]) as perf_map:
            for _ in range(3):
                self.save("among calls, with -X perf")
            start = int(re.search(r"(\w+) \w+ py::step:", perf_map.read_text())[1], 16)
            for address, text in re.findall(r"(0x\w+):\s+(.*)", self.gdb.run(f"x/9i {start}")):
                self.gdb.run(f"tbreak *{address}")
                self.gdb.run("continue")
                self.save(f"in a stub: {text}")
                if text.startswith("ret"):
                    break

    def record_sub_interpreters(self):
        def at(function, comment):
            return f"{function}:{line_of(comment, PLUGINS)}"

        entered = [at("enter", "entering"), "<module>:3"]
        frames = ["<module>:1", at("<module>", "starting"), at("nested", "nesting"), *entered]
        frames += [at("direct", "directly"), *entered, "score"]
        with self.running(PLUGINS, "nested", "own", inside="score"):
            self.fixture.save("two sub-interpreters deep", self.gdb.thread(), {"frames": frames})

    def record_collector(self):
        with self.running(GARBAGE, "finalize", inside="__del__"):
            self.save("in a finalizer", lambda frames: [*frames[:-1], COLLECTOR, frames[-1]])

        collecting = f"collect:{line_of('collecting', GARBAGE)}"

        def add_collector(frames):
            return [*frames, COLLECTOR] if frames[-1] == collecting else frames

        with self.running(GARBAGE, "collect", inside="__init__"):
            self.save("between collections", add_collector)
            for _ in range(3):
                self.run_until(COLLECTOR)
                assert COLLECTOR in self.save("in a collection", add_collector)


def record():
    every = [f"{version}-{each}" for each in FOLDERS for version in VERSIONS]
    every.remove("3.8-arm64")  # there is no build to be had
    for name in os.environ.get("KILN_TEST_PYTHONS", "").split() or every:
        with Fixture(f"python-{name}") as fixture:
            scene = Scene(fixture, *name.split("-"))
            scene.record_calls()
            scene.record_sub_interpreters()
            scene.record_collector()
            if is_at_least(scene.version, "3.12"):
                scene.record_stubs()
