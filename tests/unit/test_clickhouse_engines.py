"""Runs the store's conformance suite, and the comparison with SQLite, on each ClickHouse engine."""

import os

import pytest
from clickhouse.servers import CLUSTER, Current, Server, Shards
from support.programs import BUILD, run

PROGRAMS = [
    "tests/unit/collector/test_store",
    "tests/unit/collector/test_parts",
    "tests/unit/collector/test_covers",
    "tests/clickhouse/test_engine",
]


@pytest.mark.parametrize("seed, engine", [(0, Server), (1, Shards), (2, Current)])
def test_the_store_conforms(seed, engine, tmp_path):
    with engine(tmp_path) as running:
        shards = running.servers if engine is Shards else [running]
        environment = {
            "KILN_TEST_CLICKHOUSE": " ".join(shard.url for shard in shards),
            "KILN_TEST_DATABASE": "conformance",
            "KILN_TEST_SEED": str(seed),
            **({"KILN_TEST_CLUSTER": CLUSTER} if engine is Shards else {}),
        }
        for program in PROGRAMS:
            result = run(BUILD / program, env=environment | os.environ, timeout=280)
            assert "[  PASSED  ]" in result.stderr
