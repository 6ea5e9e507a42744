"""Reads a profile file with the plugin, or with Go's pprof for comparison."""

import json
import re
import shutil

import pytest

from support.programs import ROOT, kiln, run


@pytest.fixture(scope="session")
def go_profiles(tmp_path_factory):
    """A folder with cpu.pb.gz and heap.pb.gz from Go's own profiler."""
    folder = tmp_path_factory.mktemp("go")
    shutil.copy(ROOT / "tests/workloads/formats/main.go", folder)
    run("go", "run", "main.go", cwd=folder, timeout=280)
    return folder


def top(source, *flags):
    return json.loads(kiln("top", source, "-o", "json", "--limit", "0", *flags).stdout)


def by_name(answer):
    return {row["name"]: (row["self"], row["total"]) for row in answer["functions"]}


def pprof_top(path, sample_type, unit):
    """Self and total for each function, as `go tool pprof` has them. The unit is ns or B."""
    flags = ["-top", "-nodefraction=0", "-symbolize=none", f"-sample_index={sample_type}"]
    # Go compiles the tool on its first use.
    text = run("go", "tool", "pprof", *flags, f"-unit={unit}", path, timeout=280).stdout
    rows = re.findall(r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+% +(.*)$", text, re.MULTILINE)
    return {
        re.sub(r" \((partial-)?inline\)$", "", name): (int(self), int(total))
        for self, total, name in rows
    }
