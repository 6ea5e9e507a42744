"""`kiln record` finds the 70/30 split in each runtime, in a process that was already running."""

import re
import subprocess
import time

import pytest
from support.programs import ROOT, needs_root, wait_for
from support.recording import cpu_seconds, recording, started, top

from runtimes.supported import SUPPORTED

SECONDS = 5
SECONDS_FOR_TABLES = 0.25  # each thread's stacks are cut until the first tables are built
MANUAL = ROOT / "docs/languages.md"


def use_cpu(process, seconds):
    before = cpu_seconds(process)
    wait_for(lambda: cpu_seconds(process) >= before + seconds, "CPU time", timeout=300)


def sleep(process, seconds):
    time.sleep(seconds)


def test_the_manual_lists_what_is_run():
    rows = re.findall(r"^\| \[(.+)]\(.+\) \| (.+) \|$", MANUAL.read_text(), re.M)
    listed = [(name, version) for name, versions in rows for version in versions.split(", ")]
    assert listed == [(runtime.name, runtime.version) for runtime in SUPPORTED]


@needs_root
@pytest.mark.parametrize("kind, spend", [("cpu", use_cpu), ("wall", sleep)], ids=["cpu", "wall"])
@pytest.mark.parametrize("runtime", SUPPORTED, ids=lambda it: f"{it.name} {it.version}")
def test_the_split_is_found(runtime, kind, spend, tmp_path):
    out = tmp_path / "split.pb.gz"
    with started(*runtime.command(), kind, stdout=subprocess.PIPE, cwd=tmp_path) as process:
        assert process.stdout.readline()
        spend(process, 1)
        with recording(process, "--type", kind, "--out", out):
            spend(process, SECONDS)
    table = top(out)
    totals = {row["name"]: row["total"] / 1e9 for row in table["functions"]}
    heavy, light = totals[runtime.heavy], totals[runtime.light]
    print(f"{heavy / (heavy + light):.1%} of {heavy + light:.2f} s")
    assert heavy / (heavy + light) == pytest.approx(0.7, abs=0.03)
    assert heavy + light >= 0.9 * SECONDS
    assert totals.get("[truncated]", 0) / (table["total"] / 1e9) <= SECONDS_FOR_TABLES / SECONDS
