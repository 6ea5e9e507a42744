"""The PHPs that tests run, and the stacks that tests/workloads/php has."""

import json
import os
import re
from pathlib import Path

import pytest
from support.programs import BUILD, ROOT

PHPS = BUILD / "php"
WORKLOADS = ROOT / "tests/workloads/php"
SHAPES = WORKLOADS / "shapes.php"
SPLIT = WORKLOADS / "split.php"
VERSIONS = ["7.4", "8.0", "8.1", "8.2", "8.4", "8.5", "8.6"]
FROM_CONDA = ["7.3", "8.0", "8.1"]
WITH_FPM = [version for version in VERSIONS if version not in FROM_CONDA]
WITH_FRAMEWORK = ["8.2", "8.4"]  # and with Apache and Excimer

OPCACHE = ["opcache.enable_cli=1", "opcache.file_update_protection=0"]
JIT = [*OPCACHE, "opcache.jit_buffer_size=16M"]
MODES = {
    "plain": [],
    "opcache": OPCACHE,
    "tracing": [*JIT, "opcache.jit=tracing"],
    "function": [*JIT, "opcache.jit=function"],
}

ALL = os.environ.get("KILN_TEST_PHP") == "all"

needs_php = pytest.mark.skipif(not PHPS.exists(), reason="needs Debian's packages for x86-64")


def on(few, applies=lambda version, mode: True):
    """Runs a test on a few, such as "8.4-tracing", or in `make test-php` on all that apply."""
    every = [(version, mode) for version in VERSIONS for mode in MODES]
    every = [each for each in every if each[0] >= "8" or each[1] in ("plain", "opcache")]
    chosen = [each.split("-") for each in few.split()]
    return pytest.mark.parametrize(
        ("version", "mode"), [each for each in every if applies(*each)] if ALL else chosen
    )


def home(version, architecture="x86_64") -> Path:
    name = f"conda-{version}" if version in FROM_CONDA else version
    return PHPS / (name if architecture == "x86_64" else f"{name}-{architecture}")


def loader(root):
    """Runs a program of Debian's with the libraries that were unpacked beside it."""
    libraries = root / "usr/lib/x86_64-linux-gnu"
    return [libraries / "ld-linux-x86-64.so.2", "--library-path", libraries]


def settings(version, mode="plain", extensions=(), architecture="x86_64"):
    """With only what is asked for. An extension with no file is built in."""
    root, found = home(version, architecture), list(MODES[mode])
    for name in [*(["opcache"] if found else []), *extensions]:
        kind = "zend_extension" if name == "opcache" else "extension"
        found += [f"{kind}={path}" for path in root.glob(f"lib/php/**/{name}.so")]
    return found


def flags(*arguments, **options):
    return ["-n", *(f"-d{each}" for each in settings(*arguments, **options))]


def php(version, mode="plain", extensions=()):
    root = home(version)
    program = [*loader(root), root / f"bin/php{version}"]
    return [
        *([root / "bin/php"] if version in FROM_CONDA else program),
        *flags(version, mode, extensions),
    ]


def line_of(comment, workload=SHAPES):
    lines = workload.read_text().splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if line.endswith(f"// {comment}"))
    return number


def at(function, comment, workload=SHAPES):
    """The pattern for a frame on the line with this comment, as the driver prints it."""
    return re.escape(f"{function} {workload.name}:{line_of(comment, workload)}")


def frames_of(backtrace):
    """(function, file, line) for the callers in the JSON of a debug_backtrace, outermost first.
    That gives each function with the place of its call."""
    calls = json.loads(backtrace)[::-1]
    names = ["{main}", *("::".join(filter(None, [c.get("class"), c["function"]])) for c in calls)]
    return [
        (name, Path(call.get("file", "")).name, call.get("line", 0))
        for name, call in zip(names, calls, strict=False)
    ]


def closure(version):
    """The name of the one in Cart's constructor."""
    place = "shapes.php" if version < "8.4" else r"Shop\Cart::__construct()"
    return f"{{closure:{place}:{line_of('the closure')}}}"
