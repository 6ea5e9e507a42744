"""Records real programs and replays their stacks to a collector, for benchmarks.

What takes long to make is kept under build/bench-store; delete that folder to start afresh.
"""

import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from support.programs import BUILD, ROOT, kiln, run

CACHE = BUILD / "bench-store"
HOURS = 6 * 3600

PARSE_THE_STANDARD_LIBRARY = """
import ast, pathlib
for path in pathlib.Path(ast.__file__).parent.glob("*.py"):
    ast.unparse(ast.parse(path.read_bytes()))
"""
COMPILE_KILN = "gcc -O2 -S -o - -I. -Ibuild/gen $(pkg-config --cflags glib-2.0) $file >/dev/null"
PROGRAMS = {
    "go": ["go", "build", "-a", "net/http"],
    "gcc": ["sh", "-ec", f"for file in lib/profile/*.c; do {COMPILE_KILN}; done"],
    "python": [sys.executable, "-c", PARSE_THE_STANDARD_LIBRARY],
}


def cached(path: Path, make: Callable[[Path], object]) -> Path:
    """Makes a folder aside and then names it, so that an interrupted run leaves none half made."""
    if not path.exists():
        print(f"preparing {path.relative_to(ROOT)}", file=sys.stderr, flush=True)
        unfinished = path.with_suffix(".unfinished")
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        make(unfinished)
        unfinished.rename(path)
    return path


def record(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as go_cache:
        options = {"cwd": ROOT, "env": {**os.environ, "GOCACHE": go_cache}, "timeout": HOURS}
        for name, command in PROGRAMS.items():
            out = folder / f"{name}.pb.gz"
            kiln("record", "--frequency=999", "--out", out, "--", *command, **options)


def recordings() -> list[Path]:
    folder = cached(CACHE / "recordings", record)
    return [folder / f"{name}.pb.gz" for name in PROGRAMS]


def replay(**options: object) -> dict[str, Any]:
    """Runs tests/bench/load with these flags. Services take turns in replaying PROGRAMS."""
    flags = [f"--{name.rstrip('_').replace('_', '-')}={value}" for name, value in options.items()]
    made = json.loads(run(BUILD / "drivers/load", *flags, *recordings(), timeout=HOURS).stdout)
    assert made["windows_lost"] == 0
    return made
