"""Reads what a process, its children and its BPF objects use, from /proc."""

import ctypes
import json
import os
import platform
import re
import struct
import time
from contextlib import suppress
from pathlib import Path

from support.programs import run

MIB = 1 << 20


def enable_bpf_run_time() -> None:
    """Has the kernel time BPF programs until this process ends."""
    number = {"x86_64": 321, "aarch64": 280}[platform.machine()]
    enable_stats, run_time = 32, struct.pack("I", 0)
    assert ctypes.CDLL(None).syscall(number, enable_stats, run_time, len(run_time)) >= 0


def read(path: Path) -> str:
    with suppress(OSError):
        return path.read_text()
    return ""


def family(pid: int) -> list[int]:
    lists = [read(path) for path in Path(f"/proc/{pid}").glob("task/*/children")]
    return [pid, *(member for child in " ".join(lists).split() for member in family(int(child)))]


def field(text: str, name: str) -> int:
    match = re.search(rf"^{name}:\s*(\d+)", text, re.MULTILINE)
    return int(match[1]) if match else 0


def process_clock(pid: int) -> float:
    """Includes threads that have ended. The clock's id is what clock_getcpuclockid gives."""
    with suppress(OSError):
        return time.clock_gettime(~pid << 3 | 2)
    return 0


def cpu_seconds(pid: int) -> float:
    """Of live processes, to the nanosecond, and of children that have ended."""
    running = sum(map(process_clock, family(pid)))
    stats = [read(Path(f"/proc/{member}/stat")).rpartition(")")[2] for member in family(pid)]
    reaped = sum(int(ticks) for stat in stats for ticks in stat.split()[13:15])
    return running + reaped / os.sysconf("SC_CLK_TCK")


def descriptors(pid: int) -> list[str]:
    return [read(path) for path in Path(f"/proc/{pid}/fdinfo").iterdir()]


def bpf_seconds(pid: int) -> float:
    return sum(field(text, "run_time_ns") for text in descriptors(pid)) / 1e9


def anonymous_bytes(pid: int) -> int:
    """Shared memory counts too, as the agent and its children pass tables in it."""
    statuses = [read(Path(f"/proc/{member}/status")) for member in family(pid)]
    return 1024 * sum(field(text, "RssAnon") + field(text, "RssShmem") for text in statuses)


class MapMeter:
    """Unwind tables have no descriptors, and are found through the map that holds them."""

    def __init__(self, pid: int) -> None:
        maps = {field(text, "map_id"): text for text in descriptors(pid) if "map_type" in text}
        self.fixed = sum(field(text, "memlock") for text in maps.values())
        hash_of_maps = 13
        (self.tables,) = (n for n, text in maps.items() if field(text, "map_type") == hash_of_maps)

    def total_bytes(self) -> int:
        ids = {
            int.from_bytes(bytes(int(byte, 16) for byte in entry["value"]), "little")
            for entry in bpftool("map", "dump", "id", self.tables)
            if isinstance(entry.get("value"), list)
        }
        return self.fixed + sum(m["bytes_memlock"] for m in bpftool("map") if m.get("id") in ids)


def bpftool(*words: object) -> list[dict]:
    return json.loads(run("/usr/sbin/bpftool", "--json", *words, status=None).stdout)
