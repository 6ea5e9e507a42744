"""Recent data that the release and today's build must describe alike."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from support.collector import Collector
from support.fake_agent import SECOND, FakeAgent, Series, window_start
from support.programs import wait_for

NAMES = ["main", "serve", "parse", "render", "gc", "web", "db", "web-1", "web-2", "spot-1"]
DAY = 24 * 3600
LENGTH = 120
TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z")
ID = re.compile(r"(?<![.\w])[0-9a-f]{12,}")

# Members whose values differ from run to run, or are for people to read.
UNSTEADY = {"version", "client", "collector", "bytes", "partitions", "partitions_awaiting_rollups"}
UNSTEADY |= {"error", "warnings", "summary", "exporter", "format", "oldest"}


@dataclass
class Scene:
    start: int

    @property
    def end(self) -> int:
        return self.start + LENGTH

    def timeless(self, value: Any) -> Any:
        """Ids and times become placeholders, and an unsteady member the name of its type."""
        if isinstance(value, dict):
            return {
                name: type(member).__name__ if name in UNSTEADY else self.timeless(member)
                for name, member in value.items()
            }
        if isinstance(value, list):
            return [self.timeless(each) for each in value]
        if isinstance(value, str):
            return ID.sub("ID", TIME.sub(self.relative, value))
        return value

    def relative(self, time: re.Match[str]) -> str:
        seconds = datetime.fromisoformat(time[0]).timestamp() - self.start
        return f"START+{seconds:.0f}" if 0 <= seconds <= LENGTH else "TIME"


def pod(name: str, workload: str, kind: str, revision: int, type: str = "cpu") -> Series:
    labels = {"namespace": "shop", "pod": name, "container": "app", "node": "spot-1"}
    labels |= {"service": workload, "services": workload, "workload": workload}
    labels |= {"workload_kind": kind, "revision": str(revision), "version": f"v{revision}"}
    return Series(labels, type)


@contextlib.contextmanager
def staged(folder: Path) -> Iterator[tuple[Scene, Collector]]:
    """For two minutes db runs, and web's second revision replaces its first halfway."""
    scene = Scene(window_start(-2 * LENGTH) // 60 * 60)
    web = [pod(f"web-{revision}", "web", "Deployment", revision) for revision in (1, 2)]
    db, waits = (pod("db-0", "db", "StatefulSet", 1, type) for type in ("cpu", "wall"))
    with Collector(folder) as collector, FakeAgent(collector.url, "spot-1", "run") as agent:
        agent.send_window(scene.start - DAY, {web[0]: {"main;serve;parse": SECOND}})
        for time in range(0, LENGTH, 10):
            later = time >= LENGTH // 2
            stacks = {
                ("main;serve;parse@parse.c:7", (("thread", "io"),)): (3 + 3 * later) * SECOND,
                "main;serve;render": 2 * SECOND,
                "main;gc": SECOND,
            }
            others = {db: {"main;gc": SECOND // 2}, waits: {"main;serve": 10 * SECOND}}
            agent.send_window(scene.start + time, {web[later]: stacks, **others})
        agent.send(goodbye={})
        wait_for(lambda: collector.get("status")["agents"][0]["finished"], "end of the run")
        yield scene, collector
