"""Collectors on either store."""

import contextlib
import uuid

from support.collector import Collector
from support.programs import wait_for

STORES = ["embedded", "clickhouse"]


def new_database(server):
    return [*server.flags, "--clickhouse-database", f"model_{uuid.uuid4().hex}"]


@contextlib.contextmanager
def empty_collector(folder, server=None, *flags):
    """On ClickHouse if there is a `server`."""
    store = [None, *new_database(server)] if server else [folder]
    with Collector(*store, *flags) as collector:
        yield collector


def await_rollups(collector):
    def built():
        store = collector.get("status")["store"]
        return not store[
            "rollups_awaited" if "database" in store else "partitions_awaiting_rollups"
        ]

    wait_for(built, "roll-ups", timeout=300, interval=0.3)
