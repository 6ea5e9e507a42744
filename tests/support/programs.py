"""Finds and runs the built programs."""

import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
BIN = Path(os.environ.get("KILN_BIN", BUILD / "bin"))
CORPUS = Path(os.environ.get("KILN_CORPUS", ROOT.parent / "shared" / "corpus"))

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def needs_program(name):
    return pytest.mark.skipif(not shutil.which(name), reason=f"needs {name} on PATH")


def run(*command, status=0, timeout=240, **options):
    """Runs a command to its end and checks the exit status, unless that is None."""
    result = subprocess.run(
        [str(word) for word in command], capture_output=True, text=True, timeout=timeout, **options
    )
    assert status in (None, result.returncode), f"{command}: {result.returncode}\n{result.stderr}"
    return result


def kiln(*arguments, **options):
    return run(BIN / "kiln", *arguments, **options)


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def wait_for(condition, what, timeout=120, interval=0.1):
    """Returns the first true result of condition()."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"no {what} after {timeout} s"
        time.sleep(interval)
    return result
