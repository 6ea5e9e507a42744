"""Which failures the test runner gives a second pass."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

PRELUDE = """
import pathlib, pytest

def runs():
    with pathlib.Path(__file__).with_suffix(".runs").open("a") as file:
        file.write("x")
        return file.tell()

@pytest.fixture
def ends_badly_at_first():
    yield
    assert runs() > 1
"""
FAILS_AT_FIRST = "def test_it(): assert runs() > 1"
CASES = {
    "starved": ("e2e", 3, FAILS_AT_FIRST, 0, 2),
    "broken": ("e2e", 1, "def test_it(): assert not runs()", 1, 2),
    "by order": (
        "e2e",
        1,
        "x = []\ndef test_a(): x.append(runs())\ndef test_b(): assert not x",
        1,
        2,
    ),
    "many": ("e2e", 4, FAILS_AT_FIRST, 1, 1),
    "unit": ("unit", 1, FAILS_AT_FIRST, 1, 1),
    "marked": ("e2e", 1, f"@pytest.mark.one_pass\n{FAILS_AT_FIRST}", 1, 1),
    "teardown": ("e2e", 1, "def test_it(ends_badly_at_first): pass", 1, 1),
}


@pytest.mark.parametrize("case", CASES)
def test_only_what_may_have_starved_runs_again(tmp_path, case):
    suite, files, code, status, runs = CASES[case]
    (folder := tmp_path / "tests" / suite).mkdir(parents=True)
    for number in range(files):
        (folder / f"test_{number}.py").write_text(PRELUDE + code)
    (tmp_path / "pytest.ini").touch()
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "support.second_pass", "-n1", "--dist=loadgroup"],
        cwd=tmp_path,
        env={"PATH": os.environ["PATH"], "PYTHONPATH": Path(__file__).parents[1]},
        capture_output=True,
        text=True,
    )
    assert result.returncode == status, result.stdout
    assert (folder / "test_0.runs").read_text() == "x" * runs
    assert ("UNSTEADY" in result.stdout) == (status == 0)
