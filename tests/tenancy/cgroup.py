"""A real memory cgroup, of either version, with no swap."""

import contextlib
import uuid
from pathlib import Path

from support.programs import wait_for

TOP = Path("/sys/fs/cgroup")


class MemoryCgroup:
    def __init__(self, limit):
        self.v2 = (TOP / "cgroup.controllers").exists()
        self.path = (TOP if self.v2 else TOP / "memory") / f"kiln-test-{uuid.uuid4().hex}"
        self.limit = limit
        # Runs the rest of a command line inside it.
        self.prefix = ["sh", "-c", 'echo $$ > "$0" && exec "$@"', str(self.path / "cgroup.procs")]

    def __enter__(self):
        if self.v2:
            (TOP / "cgroup.subtree_control").write_text("+memory")
        self.path.mkdir()
        if self.v2:
            settings = {"memory.max": self.limit, "memory.swap.max": 0}
        else:
            settings = {"memory.limit_in_bytes": self.limit, "memory.swappiness": 0}
        for name, value in settings.items():
            if "swap" not in name or (self.path / name).exists():
                (self.path / name).write_text(str(value))
        return self

    def __exit__(self, *exception):
        def removed():
            with contextlib.suppress(OSError):
                self.path.rmdir()
            return not self.path.exists()

        wait_for(removed, "empty cgroup")

    @property
    def kills(self):
        text = (self.path / ("memory.events" if self.v2 else "memory.oom_control")).read_text()
        return int(dict(line.split() for line in text.splitlines())["oom_kill"])
