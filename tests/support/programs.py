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
# Where the programs and the drivers come from: build, build/asan or build/tsan.
TESTED = ROOT / os.environ.get("KILN_BUILD", BUILD)
BIN = Path(os.environ.get("KILN_BIN", TESTED / "bin"))
CORPUS = Path(os.environ.get("KILN_CORPUS", ROOT.parent / "shared" / "corpus"))

needs_root = pytest.mark.root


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
    """A port that stays this process's, also while nothing listens on it. It is below those that
    the kernel hands out, and a named socket tells other test processes that it is taken."""
    for port in range(20000, 30000):
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0kiln-test-port-{port}")
            with socket.socket() as listener:
                listener.bind(("127.0.0.1", port))
        except OSError:
            claim.close()
            continue
        claim.detach()  # it lasts until the process ends
        return port
    raise AssertionError("no port is free")


def host_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def wait_for(condition, what, timeout=120, interval=0.1):
    """Returns the first true result of condition()."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"no {what} after {timeout} s"
        time.sleep(interval)
    return result
