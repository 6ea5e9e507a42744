"""The interpreters that tests run, and the stacks that tests/workloads/python has."""

from pathlib import Path

from support.programs import BUILD, ROOT

PYTHONS = BUILD / "pythons"
DEBIAN = Path("/usr/bin/python3.11")  # stripped, and not position-independent
SHAPES = ROOT / "tests/workloads/python/shapes.py"
SPLIT = SHAPES.with_name("split.py")
GARBAGE = SHAPES.with_name("garbage.py")
PLUGINS = SHAPES.with_name("plugins.py")
VERSIONS = ["3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15"]
SHARES = {"sleep_3": 3 / 24, "sleep_5": 5 / 24, "sleep_7": 7 / 24, "sleep_9": 9 / 24}


def interpreter(version):
    return PYTHONS / version / "bin/python3"


def is_at_least(version, oldest):
    return VERSIONS.index(version) >= VERSIONS.index(oldest)


def line_of(comment, workload):
    lines = workload.read_text().splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if line.endswith(f"# {comment}"))
    return number


def at(function, comment, workload=SHAPES):
    """The pattern for a frame on the line with this comment, as the driver prints it."""
    return rf"(?:[\w.<>]+\.)?{function} {workload.stem}\.py:{line_of(comment, workload)}"


def anywhere_in(function):
    return rf"{function} shapes\.py:\d+"


START = rf"(?!\[truncated])(?:[^; ]+;)+{at('<module>', 'starting')}"
NATIVE = r"(?:;[^; ]+)*"
NESTED = ";".join(
    [
        START,
        at("nested", "consuming"),
        at("produce", "producing"),
        at("__init__", "constructing"),
        *[at("recurse", "recursing")] * 3,
        at("recurse", "recursed"),
        at("burn", "burning") + NATIVE,
    ]
)
