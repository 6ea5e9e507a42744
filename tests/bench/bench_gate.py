"""How often `kiln ci compare` raises a false alarm, and how often it finds a planted slowdown.

docs/performance.md gives the method. The recordings are kept, so a second call records only what
is missing, and then judges them all again."""

import argparse
import json
import math
import os
import shutil
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from gate_suites import SUITES, Trial, stages
from support.programs import BUILD, kiln

RUNS = 5
SIDES = ("base", "same", "planted")
TRIALS = {"stages": 20} | dict.fromkeys(SUITES, 2)


def record(folder: Path, make_trial, deadline: float) -> None:
    """One run of each side in turn. The order rotates, so that no side always goes first."""
    notes = folder / "trial.json"
    state = json.loads(notes.read_text()) if notes.exists() else {"loads": []}
    while len(state["loads"]) < RUNS and time.monotonic() < deadline:
        turn = len(state["loads"])
        trial = Trial(**state["trial"]) if turn else make_trial()
        for side in SIDES[turn % 3 :] + SIDES[: turn % 3]:
            out = folder / side / str(turn)
            words = trial.planted if side == "planted" else trial.base
            kiln("ci", "run", "--out-dir", out, *words, cwd=trial.cwd, timeout=600)
            (out / "report.html").unlink()
        state = {"trial": vars(trial), "loads": [*state["loads"], os.getloadavg()[0]]}
        notes.write_text(json.dumps(state))


def compare(folder: Path, side: str) -> dict:
    result = kiln("ci", "compare", folder / "base", folder / side, "-o", "json", status=None)
    assert result.returncode in (0, 3), result.stderr
    return json.loads(result.stdout)


def judge(name: str, folders: list[Path]) -> None:
    alarms = undecided = caught = 0
    loads, shares, seconds = [], [], []
    for folder in folders:
        notes = folder / "trial.json"
        state = json.loads(notes.read_text()) if notes.exists() else {"loads": []}
        if len(state["loads"]) < RUNS:
            continue
        function = state["trial"]["function"]
        same, planted = compare(folder, "same"), compare(folder, "planted")
        first = planted["functions"][0]
        row = next(r for r in planted["functions"] if r["name"] == function)
        alarms += same["verdict"] == "regression"
        undecided += same["verdict"] == "undecided"
        caught += first is row and row["verdict"] == "regression"
        loads += state["loads"]
        shares.append(row["base"] / planted["whole"]["base"])
        seconds.append(planted["whole"]["base"] / 1e9)
        print(
            f"  {folder.name:12} identical: {same['verdict']:10} planted: {row['verdict']:10}"
            f" {row['growth']:+.0%} (noise {row['noise']:.0%}) in {function}, {shares[-1]:.0%}"
        )
    if not shares:
        return
    print(
        f"{name}: {alarms} false alarms and {undecided} undecided in {len(shares)}; {caught} of"
        f" {len(shares)} caught and ranked first. The function had {min(shares):.0%} to"
        f" {max(shares):.0%} of {statistics.median(seconds):.1f} s a run. Load {min(loads):.1f} to"
        f" {max(loads):.1f}, median {statistics.median(loads):.1f}, on {os.cpu_count()} cores."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"some of {', '.join(TRIALS)}")
    parser.add_argument("--trials", type=int, help="for each workload")
    parser.add_argument("--quick", dest="trials", action="store_const", const=1, help="one trial")
    parser.add_argument("--jobs", type=int, default=2, help="trials that run side by side")
    parser.add_argument("--seconds", type=float, default=math.inf, help="stop recording after")
    parser.add_argument("--data", type=Path, default=BUILD / "bench-gate")
    parser.add_argument("--anew", action="store_true", help="discard their recordings first")
    options = parser.parse_args()
    deadline = time.monotonic() + options.seconds

    for name in options.workloads or TRIALS:
        home = options.data.resolve() / name
        if options.anew and home.exists():
            shutil.rmtree(home)
        folders = [home / f"{name}-{n}" for n in range(options.trials or TRIALS[name])]
        maker = partial(SUITES[name].trial, name, home / "project") if name in SUITES else stages
        with ThreadPoolExecutor(options.jobs if name == "stages" else 1) as pool:
            jobs = [
                pool.submit(record, folder, partial(maker, n), deadline)
                for n, folder in enumerate(folders)
            ]
            for job in jobs:
                job.result()
        judge(name, folders)


if __name__ == "__main__":
    main()
