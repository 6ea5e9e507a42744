"""`kiln-collector migrate` on a store with corrupt hours."""

import sqlite3
from contextlib import closing

from clickhouse.servers import Server
from support.collector import Collector
from support.fake_agent import FakeAgent, Series
from support.programs import BIN, run
from support.resender import hours_ago


def test_migrate_copies_the_other_hours_names_the_corrupt_ones_and_fails(tmp_path):
    folder, web = tmp_path / "data", Series({"service": "web"})
    starts = [hours_ago(age) for age in (6, 5, 4, 3)]
    with Collector(folder) as collector, FakeAgent(collector.url) as agent:
        for hour, start in enumerate(starts):
            agent.send_window(start, {web: {f"hour{hour}": 1}})

    # One is found out as the store opens, and the other only as its samples are read.
    _, unreadable, _, damaged = sorted(folder.glob("*T[0-9][0-9]-*.db"))
    unreadable.write_text("not a database" * 100)
    with closing(sqlite3.connect(damaged)) as file, file:
        file.execute("UPDATE samples SET data = x'0102030405060708'")
    set_aside = [path.with_suffix(".corrupt") for path in (unreadable, damaged)]

    with Server(tmp_path / "clickhouse") as server:
        migrate = [BIN / "kiln-collector", "migrate", "--data-dir", folder, *server.flags]
        for _ in range(2):
            result = run(*migrate, status=1)
            assert "Hours in ClickHouse: 2 of 4." in result.stdout
            error = result.stderr.splitlines()[-1]
            assert error.startswith("error: ")
            assert f": {set_aside[0].name}, {set_aside[1].name}. " in error
        with Collector(None, *server.flags) as collector:
            assert collector.stacks(from_="now-1d") == {"hour0": 1, "hour2": 1}

        for path in set_aside:
            path.rename(tmp_path / path.name)
        assert "Hours in ClickHouse: 2 of 2." in run(*migrate).stdout
