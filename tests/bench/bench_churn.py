"""Replays two days of a fleet whose pods, nodes and stacks keep changing, and follows the
collector's memory. Full density is --every 1 --rate 200 --novel 0.01, which takes hours."""

import argparse
import contextlib
import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

from clickhouse.servers import Current
from support.collector import Collector
from support.programs import BUILD

HOUR = 3600
LIMIT_MIB = 1024
# The chart's flags. A node that waits for its turn answers no ping.
FLAGS = ("--memory-limit", f"{LIMIT_MIB}Mi", "--ping-interval", "1h")
SHAPE = {
    "nodes": (500, "nodes at a time"),
    "pods": (30, "pods on each"),
    "services": (50, "services, five to a namespace"),
    "hours": (48, "hours to replay"),
    "every": (18, "a node sends one 10 s window in this many"),
    "rate": (12, "a node's samples a second in that window"),
    "novel": (0.5, "the share of samples whose stack was never seen before"),
    "pod-minutes": (120, "a pod's mean life"),
    "node-minutes": (720, "a node's mean life"),
    "rollout-minutes": (480, "between a service's revisions, which share no function"),
}
QUICK = {"nodes": 50, "hours": 8}


def take_peak(pid):
    """The most resident MiB since the last call."""
    status = Path(f"/proc/{pid}/status").read_text()
    Path(f"/proc/{pid}/clear_refs").write_text("5")
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def check_hour(collector, before, after):
    """As a user would look: the status, the hour's ranking, and one service's flame graph."""
    hour = {"from_": before["second"], "to": after["second"]}
    collector.get("status")
    collector.query('{service="service-0"}', **hour)
    assert collector.get("ranking", **hour)["total"] == after["total"] - before["total"]
    assert after["windows_lost"] == 0


def replay(collector, shape):
    """Yields the peak of each hour."""
    flags = [f"--{name}={value}" for name, value in shape.items()]
    command = [BUILD / "drivers/churn", f"--collector={collector.url}", *flags]
    pid, pipes = collector.process.pid, {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, bufsize=0, **pipes) as nodes:
        before = None
        for made in map(json.loads, nodes.stdout):
            if before and made["second"] % HOUR == 0:
                check_hour(collector, before, made)
                yield (peak := take_peak(pid))
                print(
                    f"{peak:5.0f} MiB at the peak of the hour; so far {made['pods']:,} pods,"
                    f" {made['nodes']:,} nodes, {made['samples']:,} samples,"
                    f" {made['novel']:,} novel stacks; CPU {cpu_seconds(pid):.0f} s,"
                    f" and {cpu_seconds(nodes.pid):.0f} s for the replay",
                    flush=True,
                )
            before = made if made["second"] % HOUR == 0 else before
            nodes.stdin.write(b"\n")
    assert nodes.returncode == 0, collector.log


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="50 nodes for 8 hours")
    parser.add_argument("--clickhouse", action="store_true", help="instead of the embedded store")
    for name, (default, text) in SHAPE.items():
        parser.add_argument(f"--{name}", dest=name, type=type(default), default=default, help=text)
    options = vars(parser.parse_args())
    shape = {name: options[name] for name in SHAPE} | (QUICK if options["quick"] else {})
    print(" ".join(f"--{name}={value}" for name, value in shape.items()), flush=True)
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)

    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=BUILD)))
        (folder / "skipped").write_bytes(bytes(8))
        os.environ["KILN_SKIP_FILE"] = str(folder / "skipped")
        if options["clickhouse"]:
            store = None, *stack.enter_context(Current(folder / "clickhouse")).flags
        else:
            store = folder / "data", "--retention-size", "8Gi"
        with mock.patch.dict(os.environ, LD_PRELOAD=str(BUILD / "drivers/skipping_clock.so")):
            collector = stack.enter_context(Collector(*store, *FLAGS))
        peaks = list(replay(collector, shape))

    quarter = max(len(peaks) // 4, 1)
    early, late = max(peaks[: 2 * quarter]), max(peaks[-quarter:])
    print(
        f"Peak {max(peaks):.0f} MiB; {early:.0f} in the first half, {late:.0f} in the last quarter"
    )
    print(f"    target: under {LIMIT_MIB:,} MiB, and the last quarter within a tenth of that half")
    return max(peaks) >= LIMIT_MIB or late > 1.1 * early


if __name__ == "__main__":
    sys.exit(main())
