"""Where this machine has its cgroups."""

from pathlib import Path

import pytest


def hierarchy(version):
    for line in Path("/proc/mounts").read_text().splitlines():
        _, folder, kind, options, *_ = line.split()
        if kind == "cgroup2" if version == 2 else kind == "cgroup" and "pids" in options:
            return Path(folder)
    pytest.skip(f"needs cgroup v{version}")
