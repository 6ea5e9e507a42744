"""JavaScript stacks of Express under load beside those of --cpu-prof, and the agent's cost."""

import argparse
import json
import os
import tempfile
import time
from collections import Counter
from itertools import accumulate
from pathlib import Path
from types import SimpleNamespace

from bench_agent import agent_on, report
from runtimes import nodejs
from sampler import meters
from sampler.driver import Driver
from support.programs import wait_for

WARM_UP = 40_000  # requests


def label(name: str, file: str) -> str:
    return f"{name or '(anonymous)'} {file if file.startswith('node:') else Path(file).name}"


def our_selves(stacks: Counter[str]) -> Counter[str]:
    """By the innermost function of a script, and without the collector: the profilers name all else
    their own ways."""
    selves: Counter[str] = Counter()
    for stack, count in stacks.items():
        if (frames := nodejs.script_frames(stack)) and "Heap::CollectGarbage" not in stack:
            selves[label(*frames[-1][:2])] += count
    return selves


def their_selves(profile: dict, start: float, end: float) -> Counter[str]:
    frames = {node["id"]: node["callFrame"] for node in profile["nodes"]}
    callers = {child: node["id"] for node in profile["nodes"] for child in node.get("children", [])}
    selves: Counter[str] = Counter()
    for node, offset in zip(profile["samples"], accumulate(profile["timeDeltas"]), strict=True):
        while node and not frames[node]["url"]:
            node = callers.get(node)
        if node and start <= (profile["startTime"] + offset) / 1e6 <= end:
            selves[label(frames[node]["functionName"], frames[node]["url"])] += 1
    return selves


def gaps(ours: Counter[str], theirs: Counter[str]) -> list[tuple[float, str, float, float]]:
    """In points of self share, over the top ten of each, largest first."""
    top = {name for selves in (ours, theirs) for name, _ in selves.most_common(10)}
    shares = [(n, 100 * ours[n] / ours.total(), 100 * theirs[n] / theirs.total()) for n in top]
    return sorted(((abs(a - b), name, a, b) for name, a, b in shares), reverse=True)


def agreement(version: str, folder: Path, count: int, verbose: bool) -> None:
    flags = ["--cpu-prof", "--cpu-prof-name=shop.cpuprofile", "--cpu-prof-interval=1100"]
    with Driver() as sampler, nodejs.shop(version, *flags, cwd=folder) as server:
        os.setpriority(os.PRIO_PROCESS, server.process.pid, -15)  # --cpu-prof counts wall time
        with server.under_load():
            wait_for(lambda: server.answers > WARM_UP, "warm-up", timeout=600)
            sampler.ask("start", 997)
            sampler.steady(target := sampler.ask("process", server.process.pid, 997)["target"], 500)
            start = time.monotonic()
            samples = sampler.gather(count, lambda sample: sample.target == target, interval=1)
            end = time.monotonic()
        server.process.communicate()
    stacks: Counter[str] = Counter()
    for sample, n in samples.items():
        stacks[sample.stack] += n
    profile = json.loads((folder / "shop.cpuprofile").read_text())
    found = gaps(our_selves(stacks), their_selves(profile, start, end))
    whole = f"{nodejs.whole_share(stacks):.2%} of {stacks.total()}"
    report(f"Node.js {version}, whole stacks", whole, "99%")
    for gap, name, ours, theirs in found if verbose else found[:1]:
        value = f"{gap:.1f} points: {name}, {ours:.1f}% against {theirs:.1f}%"
        report(f"Node.js {version}, gap from --cpu-prof", value, "3 points")


def cost(version: str, folder: Path, seconds: float) -> None:
    meters.enable_bpf_run_time()
    with nodejs.shop(version) as server, server.under_load():
        wait_for(lambda: server.answers > WARM_UP, "warm-up", timeout=600)
        pid = server.process.pid
        running = SimpleNamespace(pid=pid, stdin=SimpleNamespace(close=lambda: None))
        with agent_on(running, 99, folder) as agent:
            time.sleep(seconds)
            before, busy = agent.cost(), meters.cpu_seconds(pid)
            time.sleep(seconds)
            busy = meters.cpu_seconds(pid) - busy
            own, bpf = ((a - b) / busy for a, b in zip(agent.cost(), before, strict=True))
            agent.stop()
    value = f"{own + bpf:.2%} for each busy core ({bpf:.2%} in BPF), of {busy / seconds:.2f} busy"
    report(f"Node.js {version}, agent's CPU at 99 Hz", value, "1%")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=15_000)
    parser.add_argument("--seconds", type=float, default=30, help="0 leaves out the agent's cost")
    parser.add_argument("--verbose", action="store_true", help="print each gap of the top ten")
    options = parser.parse_args()
    for version in nodejs.versions(nodejs.SYSTEM, "22", "24", "26"):
        with tempfile.TemporaryDirectory() as folder:
            if options.samples:
                agreement(version, Path(folder), options.samples, options.verbose)
            if options.seconds:
                cost(version, Path(folder), options.seconds)


if __name__ == "__main__":
    main()
