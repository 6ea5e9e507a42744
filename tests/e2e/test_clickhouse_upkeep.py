"""ClickHouse's replicas, storage policies and backups, as docs/scaling.md describes them."""

import pytest
from clickhouse.servers import Current, Shards, xml
from support.collector import Collector
from support.fake_agent import FakeAgent, Series
from support.programs import BIN, run, wait_for
from support.resender import hours_ago

WEB = Series({"namespace": "shop", "service": "web"})
PAST = {"from_": "now-9d", "to": "now+1h"}
DAYS = {"old": 1, "new": 2}


def send_days(collector):
    with FakeAgent(collector.url) as agent:
        agent.send_window(hours_ago(6 * 24), {WEB: {"old": 1}})
        agent.send_window(hours_ago(1), {WEB: {"new": 2}})


def test_a_read_has_every_acknowledged_write_or_says_that_it_may_not(tmp_path):
    with Shards(tmp_path, replicas=True) as cluster:
        lagging = cluster.servers[1]
        with (
            Collector(None, *cluster.flags) as writer,
            Collector(None, *lagging.flags, *cluster.flags[2:]) as reader,
        ):

            def write_and_read(count):
                """Whether the answer was free of warnings."""
                writer.upload(f"main;f{count} 1".encode())
                top = reader.query(format="top", **PAST)
                warned = any("may be behind" in warning for warning in top["warnings"])
                assert top["total"] == count or warned
                return not warned

            writer.upload(b"main 1")
            wait_for(lambda: reader.stacks(**PAST) == {"main": 1}, "the first write")
            for count in range(2, 6):
                write_and_read(count)
            lagging.sql("SYSTEM STOP FETCHES")
            assert not write_and_read(6)

            lagging.sql("SYSTEM START FETCHES")
            wait_for(lambda: not reader.query(format="top", **PAST)["warnings"], "the replica")
            assert reader.query(format="top", **PAST)["total"] == 6


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Its object storage is a folder."""
    server = Current(tmp_path_factory.mktemp("clickhouse"))
    bucket = {"type": "object_storage", "object_storage_type": "local", "metadata_type": "local"}
    cold = {"cold": {"disk": "bucket"}}
    storage = {
        "disks": {"bucket": bucket | {"path": f"{server.folder}/bucket/"}},
        "policies": {
            "tiered": {"volumes": {"default": {"disk": "default"}} | cold, "move_factor": 0},
            "renamed": {"volumes": {"hot": {"disk": "default"}} | cold},
        },
    }
    config = {"storage_configuration": storage, "backups": {"allowed_path": server.folder}}
    (server.folder / "config.xml").write_text(xml({"clickhouse": config}))
    with server:
        yield server


def test_old_days_of_an_existing_store_move_to_object_storage_and_still_answer(server):
    with Collector(None, *server.flags) as collector:
        send_days(collector)

    def disks():
        return server.sql(
            "SELECT DISTINCT table, toInt64(partition) < toInt64(today()) - 3, disk_name"
            " FROM system.parts WHERE active AND database = 'kiln'"
            " AND table IN ('names', 'profiles') ORDER BY ALL FORMAT Values"
        )

    moved = (
        "('names',0,'default'),('names',1,'bucket'),"
        "('profiles',0,'default'),('profiles',1,'bucket')"
    )
    flags = ["--clickhouse-storage-policy", "tiered", "--clickhouse-move-after", "2d"]
    for _ in range(2):
        with Collector(None, *server.flags, *flags, "--verbose") as collector:
            wait_for(lambda: disks() == moved, "old days in object storage", timeout=300)
            assert collector.stacks(**PAST) == DAYS
            log = collector.log
    assert "ALTER TABLE" not in log
    with Collector(None, *server.flags) as collector:
        assert collector.stacks(**PAST) == DAYS


@pytest.mark.parametrize(
    ("policy", "part"),
    [("absent", "has no policy"), ("default", "second volume"), ("renamed", "shall contain")],
)
def test_a_policy_that_cannot_be_used_stops_the_start(server, policy, part):
    flags = ["--clickhouse-database", "refused", "--clickhouse-storage-policy", policy]
    command = [BIN / "kiln-collector", "--listen", "127.0.0.1:0", *server.flags, *flags]
    message = run(*command, status=1).stderr
    assert "--clickhouse-storage-policy: " in message and part in message


def test_a_backup_that_is_taken_while_collectors_run_is_restored_whole(server):
    place = f"File('{server.folder}/backup')"
    with Collector(None, *server.flags, "--clickhouse-database", "saved") as collector:
        send_days(collector)
        upload = collector.upload(b"uploaded 4")
        server.sql(f"BACKUP DATABASE saved TO {place}")
        collector.upload(b"later 8")
    server.sql(f"RESTORE DATABASE saved AS restored FROM {place}")
    with Collector(None, *server.flags, "--clickhouse-database", "restored") as collector:
        assert collector.stacks(**PAST) == DAYS
        assert collector.stacks(upload["query"]) == {"uploaded": 4}
        assert collector.stacks(type="samples", **PAST) == {"uploaded": 4}
