"""Runs tests/workloads/switcher.c."""

import contextlib
import os
import signal
import subprocess
from collections import Counter
from pathlib import Path

from sampler.driver import Driver, seconds
from support.programs import BUILD
from support.recording import started


@contextlib.contextmanager
def waiting_switcher(requests: int, rounds: int, report: Path, *options: str):
    with started(BUILD / "workloads/switcher", requests, rounds, report, *options) as process:
        os.waitpid(process.pid, os.WUNTRACED)
        os.setpriority(os.PRIO_PROCESS, process.pid, -20)  # its waits should be its own
        yield process


class Comparison:
    """Wall profiles of several runs, beside the times that the client measured itself."""

    def __init__(self, driver: Driver, report: Path) -> None:
        self.driver, self.report = driver, report
        self.samples: Counter = Counter()
        self.requests = 0
        self.in_both = self.in_long = 0.0

    def add_run(self, requests: int, rounds: int, *options: str) -> None:
        driver = self.driver
        with waiting_switcher(requests, rounds, self.report, *options) as process:
            driver.ask("waits", target := driver.ask("process", process.pid, 99)["target"])
            driver.steady(target, 1)
            process.send_signal(signal.SIGCONT)
            while process.poll() is None:
                self.samples.update(driver.collect())
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(0.05)
            assert process.returncode == 0
        in_short, in_long = map(float, self.report.read_text().split())
        self.samples.update(driver.drain())
        self.requests += requests
        self.in_both += in_short + in_long
        self.in_long += in_long

    def errors(self) -> tuple[float, float]:
        """Of the total, as a fraction of it, and of ask_long's share."""
        found = seconds(self.samples, lambda sample: ";ask_" in sample.stack)
        in_long = seconds(self.samples, lambda sample: ";ask_long" in sample.stack)
        return found / self.in_both - 1, in_long / found - self.in_long / self.in_both
