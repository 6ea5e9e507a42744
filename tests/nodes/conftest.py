"""A module's tests share one guest, which its SETUP describes."""

import pytest

from nodes.setups import booted


def pytest_collection_modifyitems(items):
    for item in items:
        if "tests/nodes/" in item.nodeid:
            item.add_marker(pytest.mark.timeout(3600))


@pytest.fixture(scope="module")
def guest(request):
    with booted(request.module.SETUP) as node_and_workload:
        yield node_and_workload


@pytest.fixture
def node(guest):
    """pytest shows its logs after a failure."""
    yield guest[0]
    print(guest[0].all_logs())


@pytest.fixture
def workload(guest):
    return guest[1]
