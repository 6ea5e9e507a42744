"""Runs tests/workloads/switcher.c."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

from support.programs import BUILD
from support.recording import started


@contextlib.contextmanager
def waiting_switcher(requests: int, rounds: int, report: Path, *options: str):
    with started(BUILD / "workloads/switcher", requests, rounds, report, *options) as process:
        os.waitpid(process.pid, os.WUNTRACED)
        os.setpriority(os.PRIO_PROCESS, process.pid, -20)  # its waits should be its own
        yield process


def finish(process, report: Path, each_tick=lambda: None, interval: float = 1) -> list[float]:
    """The seconds in ask_short and in ask_long, and the CPU seconds."""
    process.send_signal(signal.SIGCONT)
    while process.poll() is None:
        each_tick()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(interval)
    assert process.returncode == 0
    return [float(word) for word in report.read_text().split()]
