"""Python profiles beside py-spy's, and what wall time costs a server that switches often.

docs/performance.md gives the method."""

import argparse
import re
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

from bench_agent import agent_on, report
from runtimes.python import DEBIAN, SHAPES
from runtimes.switcher import finish, waiting_switcher
from sampler import meters
from sampler.driver import Driver, share
from sampler.real_programs import paused
from support.programs import BUILD
from support.recording import started

LIBRARY = SHAPES.with_name("library.py")
PY_SPY = BUILD / "py-spy/bin/py-spy"
SWITCHES_PER_SECOND = 50000


def py_spy(pid: int, rate: int, seconds: float, out: Path):
    options = ["--pid", pid, "--rate", rate, "--duration", round(seconds), "--output", out]
    return started(
        PY_SPY, "record", "--format=raw", "--function", *options, stdout=subprocess.DEVNULL
    )


def compare_shares(workload: str, count: int, folder: Path) -> None:
    """py-spy stops the process for each sample, and for longer where the stack is deep. At a high
    rate that leaves deep stacks less CPU time between samples, and so inflates their share."""
    rate, out = 99, folder / "py-spy.txt"
    ours, theirs, samples = Counter(), Counter(), Counter()
    with Driver() as driver:
        driver.ask("start", rate)
        process = driver.run(rate, DEBIAN, LIBRARY, workload)
        driver.gather(1, lambda sample: f"{workload} library.py" in sample.stack)
        driver.steady(process["target"], 100)
        while min(samples.total(), theirs.total()) < count:
            with py_spy(process["pid"], rate, count / rate / 8, out) as spy:
                while spy.poll() is None:
                    time.sleep(0.5)
                    samples.update(driver.collect())
            for name, file, n in re.findall(r"([^;\s]+) \(([^:;]+):\d+\) (\d+)\n", out.read_text()):
                theirs[name, Path(file).name] += int(n)
    for sample, n in samples.items():
        frames = re.findall(r"([^;.]+) ([^;]+):\d+", sample.stack)
        ours[frames[-1] if frames else None] += n

    top = {name for counts in (ours, theirs) for name, _ in counts.most_common(10)}
    gaps = [ours[name] / ours.total() - theirs[name] / theirs.total() for name in top]
    gap = max(map(abs, gaps))
    counts = f"{ours.total()} and {theirs.total()} samples"
    report(f"Top ten beside py-spy, {workload}", f"within {100 * gap:.1f} points ({counts})", "3")
    whole = share(samples, lambda sample: re.match(r"(?!\[).*;<module> library.py", sample.stack))
    report(f"Complete Python stacks, {workload}", f"{whole:.2%}", "99%")


def compare_cost(seconds: float, folder: Path) -> None:
    command, settling = [DEBIAN, LIBRARY, "document"], 8
    with (
        paused(" ".join(map(str, ["exec", *command]))) as shell,
        agent_on(shell, 99, folder) as agent,
        started(*command) as copy,
    ):
        time.sleep(1)
        with py_spy(copy.pid, 99, settling + seconds + 10, folder / "cost.txt") as spy:
            time.sleep(settling)
            before = sum(agent.cost()), meters.cpu_seconds(spy.pid)
            time.sleep(seconds)
            ours, theirs = sum(agent.cost()) - before[0], meters.cpu_seconds(spy.pid) - before[1]
        agent.stop()
    costs = f"{ours / seconds:.3%} of a core, py-spy {theirs / seconds:.3%}: 1/{theirs / ours:.1f}"
    report("CPU cost for Python at 99 Hz", costs, "1/10")


def time_server(driver: Driver | None, rounds: int, folder: Path) -> float:
    """The CPU seconds for a second's worth of switches, which on its own core is its run time."""
    with waiting_switcher(SWITCHES_PER_SECOND // 2, rounds, folder / "report") as process:
        if not driver:
            return finish(process, folder / "report")[2]
        driver.ask("waits", target := driver.ask("process", process.pid, 99)["target"])
        driver.steady(target, 1)
        seconds = finish(process, folder / "report", driver.collect)[2]
    driver.ask("remove", target)
    driver.collect()  # unloads the programs for context switches
    return seconds


def measure_slowdown(pairs: int, folder: Path) -> None:
    rounds = 10000
    for _ in range(3):
        rounds = round(rounds / time_server(None, rounds, folder))
    with Driver() as driver:
        driver.ask("start", 99)
        slowdowns, bare = [], []
        for pair in range(pairs):
            order = (driver, None) if pair % 2 else (None, driver)
            times = {each: time_server(each, rounds, folder) for each in order}
            slowdowns.append(times[driver] / times[None] - 1)
            bare.append(times[None])
    mean, error = statistics.mean(slowdowns), 2.1 * statistics.stdev(slowdowns) / pairs**0.5
    rate = f"{SWITCHES_PER_SECOND / statistics.mean(bare):.0f} switches a second"
    report("Slowdown by wall time", f"{mean:.2%} ± {error:.2%} at {rate}", "3%")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="fewer samples and shorter runs")
    parser.add_argument("--only", choices=["shares", "cost", "wall"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if options.only in (None, "shares"):
            for workload in ("compare", "document"):
                compare_shares(workload, 1000 if options.quick else 5000, folder)
        if options.only in (None, "wall"):
            measure_slowdown(6 if options.quick else 80, folder)
        if options.only in (None, "cost"):  # last, since timing BPF programs slows them
            meters.enable_bpf_run_time()
            compare_cost(10 if options.quick else 20, folder)


if __name__ == "__main__":
    main()
