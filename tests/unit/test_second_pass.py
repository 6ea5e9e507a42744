"""Which failures the test runner gives a second pass."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

FAILS_AT_FIRST = """
import pathlib, pytest
@pytest.mark.xdist_group("some")
@pytest.mark.parametrize("n", range({tests}))
def test_it(n):
    with pathlib.Path(f"runs{{n}}").open("a") as runs:
        runs.write("x")
        assert runs.tell() > {failures}
"""


@pytest.mark.parametrize(
    ("suite", "tests", "failures", "status", "runs"),
    [("e2e", 4, 1, 0, 2), ("e2e", 1, 2, 1, 2), ("e2e", 5, 1, 1, 1), ("unit", 1, 1, 1, 1)],
)
def test_only_a_few_failures_of_real_programs_run_again(
    tmp_path, suite, tests, failures, status, runs
):
    (folder := tmp_path / "tests" / suite).mkdir(parents=True)
    (folder / "test_it.py").write_text(FAILS_AT_FIRST.format(tests=tests, failures=failures))
    (tmp_path / "pytest.ini").touch()
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "support.second_pass", "-n1", "--dist=loadgroup"],
        cwd=tmp_path,
        env={"PATH": os.environ["PATH"], "PYTHONPATH": Path(__file__).parents[1]},
        capture_output=True,
        text=True,
    )
    assert result.returncode == status, result.stdout
    assert (tmp_path / "runs0").read_text() == "x" * runs
    assert ("UNSTEADY" in result.stdout) == (status == 0)
