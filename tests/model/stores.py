"""Collectors on either store."""

import contextlib
import os
import uuid
from collections import Counter

from support.collector import Collector
from support.programs import wait_for

STORES = ["embedded", "clickhouse"]
HOURS_FOR_A_DAY_FILE = 4
TIME_LIMIT = 0 if os.environ.get("SEEDS") else 1200  # seconds for one test; 0 is none


def new_database(server):
    return [*server.flags, "--clickhouse-database", f"model_{uuid.uuid4().hex}"]


@contextlib.contextmanager
def empty_collector(folder, server=None, *flags):
    """On ClickHouse if there is a `server`."""
    store = [None, *new_database(server)] if server else [folder]
    with Collector(*store, *flags) as collector:
        yield collector
    if server:
        server.sql(f"DROP DATABASE {store[-1]}")


def roll_up(collector):
    """Waits for roll-ups of every size. The embedded store builds a day's only once its hours have
    long been quiet, or as it starts, so its collector is restarted."""

    def status(member):
        return collector.get("status")["store"][member]

    awaited = "partitions_awaiting_rollups" if collector.data_dir else "rollups_awaited"
    wait_for(lambda: not status(awaited), "roll-ups", timeout=600, interval=0.3)
    if collector.data_dir:
        collector.stop()
        collector.start()
        hours = Counter(file.name[:10] for file in collector.data_dir.glob("*T[0-2][0-9]-*.db"))
        days = sum(count >= HOURS_FOR_A_DAY_FILE for count in hours.values())
        wait_for(lambda: status("day_rollups") >= days, "roll-ups of days", timeout=600)
