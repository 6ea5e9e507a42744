"""Stops each PHP in stacks that it has printed itself, and steps through its interpreter and JIT.

KILN_TEST_PHP='8.2-arm64 8.4-x86_64' picks some."""

import os
import re
from contextlib import contextmanager
from functools import cache

from runtimes import php
from runtimes.php import FROM_CONDA, SHAPES, VERSIONS, line_of

from replay.debugger import Debugger
from replay.fixture import Fixture, Follower, Mismatch, check, matches, runtime_frames

STEPS = 240
SAVED_STEPS = 12
STRIDE = 17  # through the engine's own code, which the native scenes cover
MAIN = f"{{main}}:{line_of('starting')}"
WHOLE = {"without": ["[anon]", "[unknown PHP function]"]}


def is_in_generated_code(thread):
    pc = thread.registers.get("pc") or thread.registers["rip"]
    files = re.findall(r"^(\w+)-(\w+) .* /.*(?<!\(deleted\))$", thread.maps, re.MULTILINE)
    return not any(int(start, 16) <= pc < int(end, 16) for start, end in files)


class Scene:
    def __init__(self, fixture, version, architecture):
        self.fixture, self.version, self.architecture = fixture, version, architecture

    @contextmanager
    def running(self, mode, shape):
        command, root = php.php(self.version, mode, ["json"]), None
        if self.architecture == "arm64":
            root = php.home(self.version, "arm64").resolve()
            command = [root / f"bin/php{self.version}"]
            command += php.flags(self.version, mode, ["json"], "arm64")
            # By default OPcache takes a free address of its choice, which may be qemu's own.
            command.append("-dopcache.preferred_memory_model=shm")
        command += [SHAPES.name, shape]
        options = {"folder": SHAPES.parent, "dwarf": False}
        with Debugger(command, self.architecture, root, {"BACKTRACE": "1"}, **options) as gdb:
            gdb.run("set breakpoint pending on")
            gdb.run("break umask")
            gdb.run("ignore 1 9")
            gdb.run("continue")
            gdb.run("delete")
            yield gdb

    def step_into(self, gdb, function):
        """Kiln only says when to look."""
        for _ in range(100):
            gdb.run("stepi 50")
            if self.fixture.walk(gdb.thread())["frames"][-1]["name"] == function:
                return gdb.run("stepi 50")
        raise TimeoutError(f"no {function}: {self.fixture.walk(gdb.thread())}")

    def record_shape(self, mode, shape):
        with self.running(mode, shape) as gdb:
            callers = [
                f"{php.closure(self.version) if '{closure' in name else name}:{line}"
                for name, _, line in php.frames_of(gdb.output.read_text())[:-1]
            ]
            callers.append(rf"Shop\recurse:{line_of('recursed')}")
            expected = WHOLE | {"frames": [*callers, "umask"]}
            self.fixture.save(f"{shape}, {mode}, in libc", gdb.thread(), expected)
            self.step_into(gdb, r"Shop\burn")
            leaf = rf"Shop\burn:{line_of('burning')}" if mode == "plain" else r"Shop\burn"
            self.fixture.save(
                f"{shape}, {mode}", gdb.thread(), WHOLE | {"frames": [*callers, leaf]}
            )

    def record_regex(self):
        with self.running("plain", "regex") as gdb:
            self.step_into(gdb, "[regular expression]")
            frames = [MAIN, rf"Shop\regex:{line_of('matching')}", "preg_match_all"]
            expected = {
                "frames": frames,
                "all": ["...", "[regular expression]"],
            }
            self.fixture.save("in a regular expression", gdb.thread(), WHOLE | expected)

    def record_steps(self, mode):
        """At each stop the stack is whole, and one of those that the program can have."""
        with self.running(mode, "calls") as gdb, Follower(gdb.thread()) as follower:
            gdb.maps = cache(gdb.maps)  # slow to get from qemu
            seen, failures, thread = set(), [], gdb.thread()
            for step in range(STEPS):
                gdb.run(f"stepi {1 if is_in_generated_code(thread) else STRIDE}")
                thread = gdb.thread()
                result = follower.walk(thread)
                frames = [*runtime_frames(result["frames"])]
                possible = self.possible_stacks()
                stack = next((each for each in possible if matches(each, frames)), possible[0])
                name, expected = f"{mode}, step {step}", WHOLE | {"frames": stack}
                try:
                    check(name, expected, result)
                except Mismatch as mismatch:
                    failures.append(f"{mismatch} {gdb.run('x/i $pc')}")
                    continue
                if stack[-1] not in seen or step % (STEPS // SAVED_STEPS) == 0:
                    self.fixture.save(name, thread, expected)
                seen.add(stack[-1])
            assert not failures, f"{len(failures)} of {STEPS}:\n" + "\n".join(failures[:10])
            print(self.version, self.architecture, mode, sorted(seen), flush=True)

    def possible_stacks(self):
        place = "shapes.php" if self.version < "8.4" else r"Shop\calls()"
        replacing = ["preg_replace_callback", f"{{closure:{place}:{line_of('replacing')}}}"]
        counting = [r"Shop\count_up", r"Shop\label"]
        tails = [[], ["umask"], counting[:1], counting, replacing[:1], replacing]
        return [[MAIN, r"Shop\calls", *tail] for tail in tails]


def record():
    every = [f"{version}-x86_64" for version in VERSIONS]
    every += [f"{version}-arm64" for version in VERSIONS if version not in FROM_CONDA]
    for name in os.environ.get("KILN_TEST_PHP", "").split() or every:
        version, architecture = name.split("-")
        with Fixture(f"php-{name}") as fixture:
            scene = Scene(fixture, version, architecture)
            scene.record_regex()
            scene.record_shape("plain", "nested")
            if version >= "8":
                scene.record_shape("tracing", "fibers" if version >= "8.1" else "nested")
            for mode in ["tracing", "function"] if version >= "8" else ["plain"]:
                scene.record_steps(mode)
