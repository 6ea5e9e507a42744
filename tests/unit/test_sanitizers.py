"""The sanitizers see what they should, and a report fails a test however it is hidden."""

import os
import sys

import pytest
from support.programs import BUILD, ROOT, run

HIDES_THE_FAULT = """
import subprocess

def test_it():
    subprocess.run({command!r}, stderr=subprocess.DEVNULL)
"""


@pytest.mark.parametrize(
    ("build", "fault", "report"),
    [
        ("asan", "none", None),
        ("asan", "overrun", "heap-buffer-overflow"),
        ("asan", "overflow", "signed integer overflow"),
        ("asan", "leak", "detected memory leaks"),
        ("tsan", "none", None),
        ("tsan", "no-lock", "data race"),
        ("tsan", "wrong-lock", "data race"),
        ("tsan", "shared-table", "data race"),
    ],
)
def test_a_report_fails_the_test(build, fault, report, tmp_path):
    workers = int(fault == "leak")  # the plugin must work in a worker too
    command = [str(BUILD / build / "drivers/faults"), fault]
    (tmp_path / "test_it.py").write_text(HIDES_THE_FAULT.format(command=command))
    environment = os.environ | {"PYTHONPATH": ROOT / "tests"}
    words = [
        sys.executable,
        "-m",
        "pytest",
        "-p",
        "support.sanitizers",
        f"--numprocesses={workers}",
    ]
    result = run(*words, cwd=tmp_path, env=environment, status=1 if report else 0)
    assert (report or "1 passed") in result.stdout
