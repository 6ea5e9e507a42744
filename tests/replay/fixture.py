"""Saves stopped threads as cases, and plays them.

A fixture is one case a line, in JSON. Each stands alone, and xz finds what they share. A case has:

    name, architecture, expected
    registers, thread_pointer   in hex; the first as in the kernel's struct pt_regs
    maps                        the executable lines of /proc/PID/maps
    files                       by path; see player/files.h
    memory, unreadable          what was read, in base64 by address, and where that failed
    modules                     for .NET: by address, the file that is there and the offset in it
    perf_map                    the lines that were needed, if the process has one
"""

import base64
import json
import lzma
import re
import subprocess
from array import array
from dataclasses import dataclass
from pathlib import Path

from support.programs import ROOT, TESTED

FIXTURES = ROOT / "tests/fixtures/replay"

# By gdb's names.
REGISTERS = {
    "x86_64": [
        *("r15", "r14", "r13", "r12", "rbp", "rbx", "r11", "r10", "r9", "r8"),
        *("rax", "rcx", "rdx", "rsi", "rdi", "orig_rax", "rip", "cs", "eflags", "rsp"),
    ],
    "arm64": [*(f"x{number}" for number in range(31)), "sp", "pc", "cpsr"],
}


@dataclass
class Thread:
    architecture: str
    pid: int  # whose /proc/PID/mem has its memory
    maps: str
    registers: dict[str, int]
    thread_pointer: int


class Mismatch(AssertionError):
    pass


class Player:
    def __init__(self):
        self._process = subprocess.Popen(
            [TESTED / "replay/player"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._process.communicate()
        assert self._process.returncode == 0, f"the player ended with {self._process.returncode}"

    def play(self, case):
        """Returns "frames", outermost first, "addresses", "truncation" and "problems"."""
        print(json.dumps(case), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())


def read_cases(path):
    with lzma.open(path, "rt") as lines:
        yield from map(json.loads, lines)


def runtime_frames(frames):
    """Those that are not native, nor inlined into a native one."""
    kind = None
    for frame in frames:
        kind = kind if frame["kind"] == "inlined" else frame["kind"]
        if kind != "native":
            yield frame


def matches(expected, frames):
    """`expected` has `name`, `name:line`, or `...` for any frames. [Stubs] need not be listed."""
    places = {0}
    for wanted in expected:
        if wanted == "...":
            places = set(range(min(places, default=len(frames) + 1), len(frames) + 1))
        else:
            places = {
                at + 1
                for at in past_stubs(places, frames)
                if at < len(frames) and wanted in (frames[at]["name"], with_line(frames[at]))
            }
    return len(frames) in past_stubs(places, frames)


def past_stubs(places, frames):
    places = set(places)
    for at, frame in enumerate(frames):
        if at in places and re.fullmatch(r"\[(?!unknown|truncated).*\]", frame["name"]):
            places.add(at + 1)
    return places


def with_line(frame):
    return f"{frame['name']}:{frame['line']}"


def check(name, expected, result):
    """Raises Mismatch unless the result has the expected "addresses", "frames" (the runtime's),
    "all" frames and "truncation", and is "without" some names."""
    assert expected.keys() & {"addresses", "frames", "all"}, f"{name} expects nothing"
    frames, addresses = result["frames"], result["addresses"]
    if result["unsaved"]:
        cause = f"the walk reads {result['unsaved'][0]}, which is not saved: make replay-fixtures"
    elif expected.get("addresses", addresses) != addresses:
        cause = f"{[*map(hex, addresses)]} are not {[*map(hex, expected['addresses'])]}"
    elif not matches(expected.get("frames", ["..."]), [*runtime_frames(frames)]):
        cause = f"the runtime's frames are not {expected['frames']}"
    elif not matches(expected.get("all", ["..."]), frames):
        cause = f"the frames are not {expected['all']}"
    elif any(frame["name"] in expected.get("without", []) for frame in frames):
        cause = f"no frame should be one of {expected['without']}"
    elif result["truncation"] != expected.get("truncation", 0):
        cause = f"the truncation is {result['truncation']}"
    else:
        return
    stack = " ".join(map(with_line, frames))
    raise Mismatch(f"{name}: {cause}\n  Kiln has {stack}\n  {' '.join(result['problems'])}")


def encoded(data):
    return base64.b64encode(data).decode()


def read_vdso(pid, span):
    """As it was linked: qemu's has been moved to its address, headers and all."""
    start, end = (int(address, 16) for address in span.split("-"))
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        memory.seek(start)
        words = array("Q", memory.read(end - start))
    return array("Q", (word - start if start <= word < end else word for word in words)).tobytes()


def describe_code(thread):
    """Returns the maps, with nothing of this machine in them, and where each file can be read."""
    lines, files, paths = [], {}, {}
    for line in thread.maps.splitlines():
        span, permissions, offset, _, inode, *path = line.split(maxsplit=5)
        path, name, number = "".join(path), "", 0
        if "x" not in permissions:
            continue
        if path == "[vdso]":
            name, files[path] = path, {"image": encoded(read_vdso(thread.pid, span))}
        elif inode != "0" and not path.endswith(" (deleted)"):
            number = paths.setdefault(path, len(paths) + 1)
            name = f"/{number}/{Path(path).name}"
            files[name] = {"source": f"/proc/{thread.pid}/root{path}"}
        lines.append(f"{span} {permissions} {offset} 0:0 {number} {name}\n")
    return "".join(lines), files


def describe_thread(thread):
    words = [thread.registers.get(name, 0) for name in REGISTERS[thread.architecture]]
    return {
        "architecture": thread.architecture,
        "registers": [f"{word % 2**64:x}" for word in words],
        "thread_pointer": f"{thread.thread_pointer % 2**64:x}",
    }


class Follower(Player):
    """Walks a live thread at each of many steps. It is quick since it keeps what it has
    learnt, so the process must map no new code."""

    def __init__(self, thread):
        super().__init__()
        self._code = dict(zip(("maps", "files"), describe_code(thread), strict=True))
        self._all_maps = {"all_maps": thread.maps}

    def walk(self, thread):
        code, self._code = self._code, {}
        live = self._all_maps | {"pid": thread.pid, "follow": True}
        return self.play(describe_thread(thread) | code | live)


def covers(line, addresses):
    start, size = (int(number, 16) for number in line.split()[:2])
    return any(start <= address <= start + size for address in addresses)


class Fixture:
    """Writes tests/fixtures/replay/NAME.jsonl.xz, or `path`, unless a case fails.

    A case has the whole of the files that `keep` names, so it also replays the building of their
    tables. Those must be small, and built from this project's sources."""

    def __init__(self, name="", keep=(), path=None):
        self.path = path or FIXTURES / f"{name}.jsonl.xz"
        self.cases = []
        self._keep = {Path(file).name for file in keep}
        self._player = Player()

    def __enter__(self):
        return self

    def __exit__(self, failure, *exception):
        self._player.__exit__()
        if self.cases and not failure:
            self.path.parent.mkdir(exist_ok=True)
            with lzma.open(self.path, "wt") as out:
                for case in self.cases:
                    print(json.dumps(case, sort_keys=True, separators=",:"), file=out)

    def _take(self, thread):
        maps, files = describe_code(thread)
        case = describe_thread(thread) | {"maps": maps, "files": files}
        status = Path(f"/proc/{thread.pid}/status").read_text()
        own_pid = re.search(r"^NSpid:.*\s(\d+)$", status, re.MULTILINE)[1]
        perf_map = Path(f"/proc/{thread.pid}/root/tmp/perf-{own_pid}.map")
        if perf_map.exists():
            case["perf_map"] = perf_map.read_text().rpartition("\n")[0] + "\n"
        return case, self._player.play(case | {"pid": thread.pid, "all_maps": thread.maps})

    def walk(self, thread):
        """What Kiln makes of the thread; see Player.play."""
        return self._take(thread)[1]

    def save(self, name, thread, expected, must_match=True):
        """The process must be stopped. See `check` for `expected`."""
        case, result = self._take(thread)
        if must_match:
            check(name, expected, result)
        for path, file in case["files"].items():
            if Path(path).name in self._keep:
                result["files"][path] = {"image": encoded(Path(file["source"]).read_bytes())}
        if "perf_map" in case:
            lines = filter(str.strip, case["perf_map"].splitlines(keepends=True))
            case["perf_map"] = "".join(line for line in lines if covers(line, result["addresses"]))
        saved = {key: result[key] for key in ("files", "memory", "unreadable")}
        saved |= {"modules": result["modules"]} if result["modules"] else {}
        self.cases.append(case | saved | {"name": name, "expected": expected})
        return result
