"""A pytest plugin: a sanitizer's report fails the test during which it was written.

Reports go to files, so one is seen also if it comes from a daemon whose output nobody reads, or
from a command that was expected to fail."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

ENVIRONMENT = {
    # ASan's strstr measures the whole text on each call, so splitting a long one is quadratic.
    "ASAN_OPTIONS": "intercept_strstr=0:handle_abort=1",
    "UBSAN_OPTIONS": "print_stacktrace=1",
    "TSAN_OPTIONS": "second_deadlock_stack=1",
    # GLib's own allocator would hide its blocks from all of them.
    "G_SLICE": "always-malloc",
}
REPORTS = pytest.StashKey[Path]()


def pytest_configure(config):
    folder = config.stash[REPORTS] = Path(tempfile.mkdtemp(prefix="kiln-sanitizers-"))
    folder.chmod(0o1777)  # some programs run as another user
    config.add_cleanup(lambda: shutil.rmtree(folder))
    for name, value in ENVIRONMENT.items():
        if "SAN_" in name:
            value = f"{value}:{os.environ.get(name, '')}:log_path={folder}/report"
        os.environ[name] = value


def take_reports(config):
    paths = sorted(config.stash[REPORTS].iterdir())
    text = "\n".join(path.read_text(errors="replace") for path in paths)
    for path in paths:
        path.unlink()
    return text


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item):
    """After the fixtures, whose daemons report leaks as they end."""
    try:
        return (yield)
    finally:
        if reports := take_reports(item.config):
            pytest.fail(f"a sanitizer reported:\n{reports}", pytrace=False)
