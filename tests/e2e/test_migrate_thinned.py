"""`kiln-collector migrate` on a store that is thinned."""

import uuid

import pytest
from clickhouse.servers import Server
from support.collector import Collector
from support.fake_agent import FakeAgent, Series
from support.pprof import pprof_of
from support.programs import BIN, BUILD, run
from support.resender import hours_ago

HOUR, DAY = 3600, 86400
WEB = Series({"service": "web"})


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("clickhouse")) as running:
        yield running


@pytest.fixture
def flags(server):
    return [*server.flags, "--clickhouse-database", f"test_{uuid.uuid4().hex}"]


def migrate(folder, flags, status=0):
    return run(BIN / "kiln-collector", "migrate", "--data-dir", folder, *flags, status=status)


def thin(folder, seconds):
    run(BUILD / "drivers/thin", folder, seconds)


def send(folder, start, stack):
    with Collector(folder) as collector, FakeAgent(collector.url, run_id=stack) as agent:
        agent.send_window(start, {WEB: {stack: 1}})


@pytest.mark.parametrize(("before", "after"), [(None, DAY), (60, 600), (6 * HOUR, DAY)])
def test_what_is_thinned_between_two_runs_is_not_copied_again(tmp_path, flags, before, after):
    folder, day = tmp_path / "data", hours_ago(72) // DAY * DAY
    send(folder, day, "first")
    if before:
        thin(folder, before)
    migrate(folder, flags)
    assert "1 profile" not in migrate(folder, flags).stdout

    send(folder, day + 10, "late")
    send(folder, day + DAY, "next")
    thin(folder, after)
    for _ in range(2):
        error = migrate(folder, flags, status=1).stderr.splitlines()[-1]
        assert "would count twice" in error and "empty database" in error
    with Collector(None, *flags) as collector:
        assert collector.stacks(from_="now-6d") == {"first": 1, "next": 1}


def test_thinned_snapshots_of_pods_without_names_are_still_added(tmp_path, flags):
    folder, start = tmp_path / "data", hours_ago(5)
    asked = {"type": "inuse_space", "from_": start, "to": start + 60}
    with Collector(folder) as collector:
        for size in (100, 200, 300):
            for at in (start, start + 30):
                file = pprof_of({"main": [size]}, ["inuse_space/bytes"])
                options = {"name": "web{pod=[dropped]}", "from_": at, "until": at + 30}
                assert collector.request("POST", "/ingest", file, format="pprof", **options).ok
    thin(folder, 60)
    with Collector(folder) as collector:
        assert collector.query(**asked)["total"] == 600
    migrate(folder, flags)
    with Collector(None, *flags) as collector:
        assert collector.query(**asked)["total"] == 600
