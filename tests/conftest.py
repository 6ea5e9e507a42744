"""What all suites share: which tests run together, and that under CI=true a skip is a failure."""

import os

import pytest
from support.collector import collector  # noqa: F401 (a fixture)
from support.nobody import users_folder  # noqa: F401 (a fixture)
from support.profiles import go_profiles  # noqa: F401 (a fixture)

# About half of the time that tests spend on nodes.
SECOND_CLUSTER = {"test_access", "test_operations", "test_replicas"}


def group(item):
    """A group's tests run in order in one process, so they share its cluster and other fixtures."""
    if "nodes" in item.fixturenames:
        return "second-cluster" if item.path.stem in SECOND_CLUSTER else "first-cluster"
    return "control-plane" if "control_plane" in item.fixturenames else item.path.stem


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group(item)))
        if item.get_closest_marker("root") and os.geteuid() != 0:
            item.add_marker(pytest.mark.skip(reason="needs root"))


def pytest_terminal_summary(terminalreporter):
    for outcome in ("passed", "failed"):
        for report in terminalreporter.getreports(outcome):
            for name, text in report.user_properties:
                terminalreporter.write_line(f"{name}: {text}")


def fail_if_skipped(report):
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"CI allows no skips. {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_if_skipped((yield))
