"""The workloads of the gate's benchmark."""

import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from support.programs import BUILD, ROOT, run

SECONDS = 2
SHARE = 1 / 5
SLOWDOWN = 1.3


@dataclass
class Trial:
    """`base` and `planted` are the arguments of `kiln ci run`."""

    function: str
    base: list[str]
    planted: list[str]
    cwd: str | None = None


def stages(number: int) -> Trial:
    """One function gets a fifth of the time, and the other nineteen share the rest."""
    program = BUILD / "workloads/stages"
    costs = {name: float(cost) for name, cost in map(str.split, run(program).stdout.splitlines())}
    function = list(costs)[number % len(costs)]

    def words(factor: float) -> list[str]:
        shares = dict.fromkeys(costs, (1 - SHARE) / (len(costs) - 1)) | {function: SHARE * factor}
        return ["--", str(program), *(str(round(SECONDS * shares[f] / costs[f])) for f in costs)]

    return Trial(function, words(1), words(SLOWDOWN))


@dataclass
class Suite:
    """A project in tests/workloads/gate, and its test runner."""

    command: list[str]
    prefix: str = ""  # of a function's name in the profile
    flags: tuple[str, ...] = ()
    install: tuple[str, ...] = ()

    def trial(self, name: str, project: Path, number: int) -> Trial:
        if not project.exists():
            shutil.copytree(ROOT / "tests/workloads/gate" / name, project)
        # The first run compiles and fills the runner's caches.
        for command in filter(None, [self.install, self.command]):
            run(*command, cwd=project, timeout=600)
        step = STEPS[number % len(STEPS)]
        words = [[*self.flags, "--", "env", f"SLOW={slow}", *self.command] for slow in ("", step)]
        return Trial(self.prefix + step, *words, str(project))


STEPS = ["parse", "price", "tax", "render", "sign"]
SUITES = {
    "go": Suite(["go", "test", "-count=1", "./..."], "shop.", ("--process", r"\.test$")),
    "pytest": Suite([sys.executable, "-m", "pytest", "-q"]),
    "jest": Suite(["node_modules/.bin/jest"], install=("npm", "install", "--ignore-scripts")),
    "maven": Suite(["mvn", "--quiet", "--batch-mode", "test"], "ShopTest."),
}
