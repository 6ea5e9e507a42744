"""Runs workloads for a known CPU time, and records them."""

import contextlib
import json
import mmap
import os
import signal
import subprocess
import tempfile
from pathlib import Path

from support.programs import BIN, BUILD, kiln, wait_for

BURNER = BUILD / "workloads/burner"


@contextlib.contextmanager
def started(*command, **options):
    with subprocess.Popen([str(word) for word in command], text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def recording(process, *options):
    """Samples the process while the block runs, and ends as at Ctrl-C."""
    command = [BIN / "kiln", "record", "--pid", process.pid, *options]
    with started(*command, stderr=subprocess.PIPE) as recorder:
        assert "Recording process" in recorder.stderr.readline()
        yield recorder
        recorder.send_signal(signal.SIGINT)
        assert recorder.wait(60) == 0, recorder.stderr.read()


@contextlib.contextmanager
def burner_clock():
    """Gives a path for $BURNER_CLOCK, and a function that reads it. The kernel's own count of CPU
    time includes pauses of a virtual machine, in which nothing runs and no timer fires."""
    with tempfile.NamedTemporaryFile(prefix="kiln-clock-") as file:
        file.truncate(8)
        with mmap.mmap(file.fileno(), 8) as shared, memoryview(shared).cast("d") as seconds:
            yield file.name, lambda: seconds[0]


def cpu_seconds(process):
    if process.args[0] == str(BURNER):
        return process.clock()
    threads = Path(f"/proc/{process.pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e9


def let_it_burn(process, seconds):
    """Runs a stopped process for some CPU time, and returns how much that was."""
    before = cpu_seconds(process)
    process.send_signal(signal.SIGCONT)
    wait_for(lambda: cpu_seconds(process) >= before + seconds, "CPU time", timeout=120)
    process.send_signal(signal.SIGSTOP)
    return cpu_seconds(process) - before


@contextlib.contextmanager
def stopped(*command):
    with (
        burner_clock() as (path, clock),
        started(*command, env=os.environ | {"BURNER_CLOCK": path}) as process,
    ):
        process.clock = clock
        process.send_signal(signal.SIGSTOP)
        yield process


def top(*source):
    return json.loads(kiln("top", *source, "--limit=0", "-o", "json").stdout)
