"""What wall time costs a server that switches often, and how true its profile is.

docs/performance.md gives the method."""

import argparse
import os
import signal
import statistics
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench_agent import report
from runtimes.switcher import Comparison, waiting_switcher
from sampler import meters
from sampler.driver import Driver

SWITCHES_PER_SECOND = 50000
SLICE, SETTLING, REST = 0.015, 0.010, 0.25
CALIBRATING_BLOCKS, BLOCKS = 4, 20


@dataclass(frozen=True)
class Work:
    seconds: float = 0
    switches: int = 0

    def __add__(self, other: "Work") -> "Work":
        return Work(self.seconds + other.seconds, self.switches + other.switches)

    @property
    def rate(self) -> float:
        return self.switches / self.seconds


def work_so_far(pid: int) -> Work:
    """Each request is one read and two switches. On its own core, CPU time is run time."""
    reads = meters.field(Path(f"/proc/{pid}/io").read_text(), "syscr")
    return Work(meters.process_clock(pid), 2 * reads)


def next_slice(pid: int) -> Work:
    """Not at once, since pausing and resuming patch the kernel's code."""
    time.sleep(SETTLING)
    before = work_so_far(pid)
    time.sleep(SLICE)
    after = work_so_far(pid)
    return Work(after.seconds - before.seconds, after.switches - before.switches)


def compare(driver: Driver, pid: int, turns: int, pausing: bool) -> tuple[Work, Work]:
    """The slices on either side of each pause, and those in it. Pauses are short and far apart,
    since the sampler takes more stacks once it has seen fewer switches."""
    around, within = Work(), Work()
    for turn in range(turns):
        if turn % 3 == 0:
            driver.collect()
        time.sleep(REST)
        next_slice(pid)  # the first after a rest is faster, with or without a profiler
        around += next_slice(pid)
        if pausing:
            driver.ask("pause")
        within += next_slice(pid)
        if pausing:
            driver.ask("resume")
        around += next_slice(pid)
    return around, within


def slowdown(blocks: list[tuple[Work, Work]]) -> str:
    ratios = [within.rate / around.rate - 1 for around, within in blocks]
    error = 2.09 * statistics.stdev(ratios) / BLOCKS**0.5  # Student's t, for 95%
    return f"{statistics.mean(ratios):+.2%} ± {error:.2%}"


@contextmanager
def profiled_server(driver: Driver, rounds: int, core: int, folder: Path):
    with waiting_switcher(10**12, rounds, folder / "report") as server:
        os.sched_setaffinity(server.pid, {core})
        driver.ask("waits", target := driver.ask("process", server.pid, 99)["target"])
        server.send_signal(signal.SIGCONT)
        driver.steady(target, 100)
        yield server.pid
        driver.ask("remove", target)


def measure(turns: int, folder: Path) -> None:
    """A machine's speed drifts, so each block's server does the work that suits the last one's."""
    own_core, other_core = sorted(os.sched_getaffinity(0))[:2]
    os.sched_setaffinity(0, {other_core})
    rounds, real, control = 10000, [], []
    with Driver() as driver:
        driver.ask("start", 99)
        for block in range(-CALIBRATING_BLOCKS, BLOCKS):
            with profiled_server(driver, rounds, own_core, folder) as pid:
                latest = compare(driver, pid, turns if block >= 0 else 2, pausing=True)
                if block >= 0:
                    real.append(latest)
                    control.append(compare(driver, pid, turns // 3, pausing=False))
            rounds = round(rounds * latest[1].rate / SWITCHES_PER_SECOND)
    rate = sum((within for _, within in real), Work()).rate
    report("Slowdown by wall time", f"{slowdown(real)} at {rate:.0f} switches a second", "3%")
    report("The same with no pauses", slowdown(control), "0")


def measure_accuracy(duration: float, folder: Path) -> None:
    for rounds, options in ((5000, []), (5000, ["apart"]), (20000, ["apart"]), (50000, ["apart"])):
        with Driver() as driver:
            driver.ask("start", 99)
            comparison = Comparison(driver, folder / "report")
            while comparison.in_both < duration:
                comparison.add_run(10**9 // rounds, rounds, *options)
        total, share = comparison.errors()
        length = comparison.in_both / comparison.requests * 1e6
        report(
            f"Error on {'two CPUs' if options else 'one CPU'}, {length:.0f} us a request",
            f"total {total:+.1%}, share {share * 100:+.1f} points",
            "0",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="fewer slices")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        measure_accuracy(5 if options.quick else 45, Path(folder))
        measure(3 if options.quick else 15, Path(folder))


if __name__ == "__main__":
    main()
