"""What all suites share: under CI=true, a skipped test is a failure."""

import os

import pytest
from support.collector import collector  # noqa: F401 (a fixture)
from support.nobody import users_folder  # noqa: F401 (a fixture)
from support.profiles import go_profiles  # noqa: F401 (a fixture)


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
