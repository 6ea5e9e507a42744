"""Python profiles beside py-spy's. docs/performance.md gives the method."""

import argparse
import re
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

from bench_agent import agent_on, report
from runtimes.python import DEBIAN, SHAPES, VERSIONS, interpreter
from sampler import meters
from sampler.driver import Driver, share
from sampler.real_programs import paused
from support.programs import BUILD
from support.recording import started

LIBRARY = SHAPES.with_name("library.py")
PY_SPY = BUILD / "py-spy/bin/py-spy"


def py_spy(pid: int, rate: int, seconds: float, out: Path):
    options = ["--pid", pid, "--rate", rate, "--duration", round(seconds), "--output", out]
    return started(
        PY_SPY, "record", "--format=raw", "--function", *options, stdout=subprocess.DEVNULL
    )


def compare_shares(python: Path, workload: str, count: int, folder: Path) -> None:
    """py-spy stops the process for each sample, and for longer where the stack is deep. At a high
    rate that leaves deep stacks less CPU time between samples, and so inflates their share."""
    rate, out = 99, folder / "py-spy.txt"
    ours, theirs, samples = Counter(), Counter(), Counter()
    with Driver() as driver:
        driver.ask("start", rate)
        process = driver.run(rate, python, LIBRARY, workload)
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
        stack = sample.stack.replace(";[garbage collector] .:0", "")  # py-spy has no such frame
        frames = re.findall(r"([^;.]+) ([^;]+):\d+", stack)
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="fewer samples and shorter runs")
    parser.add_argument("--only", choices=["shares", "cost"])
    parser.add_argument("--python", choices=VERSIONS, help="for shares, in place of Debian's")
    options = parser.parse_args()
    python = interpreter(options.python) if options.python else DEBIAN
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if options.only in (None, "shares"):
            for workload in ("compare", "document"):
                compare_shares(python, workload, 1000 if options.quick else 5000, folder)
        if options.only in (None, "cost"):  # last, since timing BPF programs slows them
            meters.enable_bpf_run_time()
            compare_cost(10 if options.quick else 20, folder)


if __name__ == "__main__":
    main()
