"""A pytest plugin: a few test files that failed beside the others are run once more, on their own.

Two clusters and five workers starve each other on a small machine. docs/testing.md has the rule."""

import subprocess
import sys

import pytest

MAX_FILES = 3
SUITES = ("tests/e2e/", "tests/cluster/")
FAILED = pytest.StashKey[list[pytest.TestReport]]()


def pytest_terminal_summary(terminalreporter, config):
    reports = terminalreporter.getreports("failed") + terminalreporter.getreports("error")
    config.stash[FAILED] = reports


def may_have_starved(report):
    return (
        report.nodeid.startswith(SUITES)
        and report.when in ("setup", "call")
        and "one_pass" not in report.keywords
    )


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config):
    status = yield
    if status != pytest.ExitCode.TESTS_FAILED or hasattr(config, "workerinput"):
        return status
    failed = config.stash[FAILED]
    # Whole files, since a test may check what the ones before it left.
    files = sorted({report.nodeid.partition("::")[0] for report in failed})
    if not 0 < len(files) <= MAX_FILES or not all(map(may_have_starved, failed)):
        return status
    print("These files failed beside the others, and run again alone:", *files, flush=True)
    again = [sys.executable, "-m", "pytest", "-m", config.option.markexpr, *files]
    status = subprocess.call(again, cwd=config.rootpath)
    if status == pytest.ExitCode.OK:
        tests = (report.nodeid for report in failed)
        print("UNSTEADY: these passed only on the second pass:", *tests, sep="\n  ")
    return status
