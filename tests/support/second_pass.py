"""A pytest plugin: a few tests that failed beside the others are run once more, on their own.

Two clusters and five workers starve each other on a small machine. docs/testing.md has the rule."""

import subprocess
import sys

import pytest

MAX_FAILURES = 4
SUITES = ("tests/e2e/", "tests/cluster/")
FAILED = pytest.StashKey[list[str]]()


def pytest_terminal_summary(terminalreporter, config):
    reports = terminalreporter.getreports("failed") + terminalreporter.getreports("error")
    # xdist adds "@GROUP" to a test's name.
    names = (report.nodeid.rsplit("@", 1)[0] for report in reports)
    config.stash[FAILED] = list(dict.fromkeys(names))


def deserve_second_pass(tests):
    return 0 < len(tests) <= MAX_FAILURES and all(t.startswith(SUITES) and "::" in t for t in tests)


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config):
    status = yield
    if status != pytest.ExitCode.TESTS_FAILED or hasattr(config, "workerinput"):
        return status
    if not deserve_second_pass(tests := config.stash[FAILED]):
        return status
    print(
        "These failed beside the other tests, and run again alone:", *tests, sep="\n  ", flush=True
    )
    status = subprocess.call([sys.executable, "-m", "pytest", *tests], cwd=config.rootpath)
    if status == pytest.ExitCode.OK:
        print("UNSTEADY: these passed only on the second pass:", *tests, sep="\n  ")
    return status
