"""SEEDS=FIRST-LAST, or one number, replaces the seeds that a test takes by default."""

import os

import pytest
from clickhouse.servers import Server

from model.stores import STORES, empty_collector


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("clickhouse")) as running:
        yield running


@pytest.fixture(params=STORES)
def store(request):
    return request.param


@pytest.fixture
def new_collector(request, store, tmp_path_factory):
    server = request.getfixturevalue("server") if store == "clickhouse" else None
    return lambda: empty_collector(tmp_path_factory.mktemp("data"), server)


@pytest.fixture
def seeds():
    def pick(count):
        first, _, last = (os.environ.get("SEEDS") or f"1-{count}").partition("-")
        return range(int(first), int(last or first) + 1)

    return pick
