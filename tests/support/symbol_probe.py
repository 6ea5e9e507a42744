"""Drives the agent's symbolizer through tests/drivers/symbol_probe."""

import bisect
import contextlib
import itertools
import json
import re
import struct
import subprocess
from pathlib import Path
from typing import NamedTuple

from support.programs import ROOT, TESTED, run

PROBE = TESTED / "drivers/symbol_probe"
KINDS = [
    name.lower()
    for name in re.findall(r"^ +UNWIND_(\w+),", (ROOT / "bpf/unwind_rule.h").read_text(), re.M)
]


class Rule(NamedTuple):
    kind: str
    cfa: int = 0
    fp: int = 0
    ra: int = 0
    register: int = 0
    addend: int = 0


class UnwindTable:
    def __init__(self, data, rule_count):
        rules = [
            Rule(KINDS[kind], cfa, fp, ra, register, addend)
            for cfa, fp, ra, kind, register, addend in struct.iter_unpack(
                "<iiiBBh", data[: 16 * rule_count]
            )
        ]
        rows = list(struct.iter_unpack("<II", data[16 * rule_count :]))
        self.addresses = [address for address, _ in rows]
        self.rules = [rules[index] for _, index in rows]

    def at(self, address):
        count = bisect.bisect_right(self.addresses, address)
        return self.rules[count - 1] if count else Rule("no_info")

    def within(self, start, size):
        """The rules of a function, in order."""
        first = bisect.bisect_right(self.addresses, start) - 1
        return self.rules[first : bisect.bisect_left(self.addresses, start + size)]


class Binary:
    def __init__(self, probe, name, path, root):
        self.probe, self.name = probe, name
        opened = probe.send(op="open", id=name, path=str(path), root=str(root))
        self.build_id, self.segments = opened["build_id"], opened["segments"]

    def offset(self, address):
        return next(o + address - a for o, a, size in self.segments if a <= address < a + size)

    def resolve(self, offsets, quiet=False):
        return self.probe.send(op="resolve", id=self.name, offsets=list(offsets), quiet=quiet)

    def frames(self, addresses):
        """For each ELF address, its frames from the function to the innermost inlined call."""
        return self.resolve(map(self.offset, addresses))

    def names(self, address):
        return [frame["name"] for frame in self.frames([address])[0]]

    def build_table(self, out=None):
        return self.probe.send(op="table", id=self.name, out=out and str(out))

    def table(self, directory):
        size = self.build_table(directory / "table")
        return UnwindTable((directory / "table").read_bytes(), size["rules"])

    def close(self):
        self.probe.send(op="close", id=self.name)


class Probe:
    def __init__(self, time_limit_ms=120_000, debuginfod="", prefix=()):
        self.process = subprocess.Popen(
            [*prefix, PROBE, str(time_limit_ms), debuginfod],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.serials = itertools.count()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate(timeout=60)
        assert self.process.returncode == 0

    def send(self, **command):
        print(json.dumps(command), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def open(self, path, root="/"):
        return Binary(self, str(next(self.serials)), path, root)

    def kernel_frames(self, addresses):
        signed = [address - (address >> 63 << 64) for address in addresses]
        return [frames[0] for frames in self.send(op="resolve", offsets=signed)]

    def metric(self, name):
        text = self.send(op="status")["metrics"]
        return float(re.search(rf"^kiln_agent_symbol_{name} (\S+)", text, re.MULTILINE)[1])

    def problems(self):
        counts = re.findall(r'reason="(\w+)"} (\d+)', self.send(op="status")["metrics"])
        return {reason: int(count) for reason, count in counts if count != "0"}

    def children(self):
        """The parser children, by the name of the thread that started each."""
        found = {}
        for task in Path(f"/proc/{self.process.pid}/task").iterdir():
            # The threads that open files come and go, and have no children.
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                for pid in (task / "children").read_text().split():
                    found[(task / "comm").read_text().strip()] = int(pid)
        return found


def symbols_of(path, *options):
    """Each function's address and size, according to nm."""
    listing = run("nm", "--defined-only", "--print-size", *options, path).stdout
    found = re.findall(r"^(\w{16}) (?:(\w{16}) )?[tTwW] (.+)$", listing, re.MULTILINE)
    return {name: (int(address, 16), int(size or "0", 16)) for address, size, name in found}
