"""Writes tests/fixtures/released, with the programs, chart and docs of a built release:

    export KILN_BIN=../release/build/bin PYTHONPATH=tests
    build/venv/bin/python -m released.record ../release

Names after the folder pick some of the fixtures.
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

from clickhouse.servers import Current, Engine, Server
from model.stores import roll_up
from support.collector import Collector
from support.programs import BIN, kiln

from released import chart, commands, history, routes, stores
from released.scene import staged


def fill(collector: Collector) -> dict[str, Any]:
    """Returns the ids that the release gave out."""
    history.stream(collector)
    history.push(collector)
    uploads = history.upload(collector)
    roll_up(collector)
    everything = {"from_": history.START - 6 * history.HOUR, "to": history.START + history.HOUR}
    query = '{source=~"ebpf|push"}'
    listed = {
        kind: collector.get("profiles", query=query, type=kind, limit=0, **everything)["profiles"]
        for kind in ("cpu", "inuse_space")
    }
    return {"uploads": uploads, "listed": listed}


def record_embedded(folder: Path) -> None:
    with Collector(folder, *history.RETENTION) as collector:
        notes = fill(collector)
    stores.save("embedded", stores.read_folder(folder), notes)


def record_clickhouse(name: str, engine: Engine) -> None:
    with engine:
        with Collector(None, *engine.flags, *history.RETENTION) as collector:
            notes = fill(collector)
        stores.save(name, stores.read_database(engine), notes)


def record_commands(folder: Path) -> None:
    commands.write_files(folder)
    kiln("export", "cpu.pb.gz", "--out", "released.kiln", cwd=folder)
    with staged(folder / "data") as stage:
        outcomes = {line: commands.outcome(line, *stage, folder) for line in commands.LINES}
    flags = {command: commands.flags(command) for command in commands.HELPS}
    exported = {"released.kiln": (folder / "released.kiln").read_bytes()}
    stores.save("commands", exported, {"outcomes": outcomes, "flags": flags})


def record_routes(folder: Path, release: Path) -> None:
    requests = routes.from_openapi(release / "docs/openapi.yaml")
    with staged(folder) as stage:
        answers = [[request, routes.answer(request, *stage)] for request in requests]
        stores.save("routes", {}, {"answers": answers, "others": routes.other_answers(*stage)})


def record_chart(release: Path) -> None:
    folder = release / "charts/kiln"
    rendered = {name: chart.essence(chart.render(folder, v)) for name, v in chart.VALUES.items()}
    stores.save("chart", {"values.yaml": (folder / "values.yaml").read_bytes()}, rendered)


def main(release: Path, names: list[str]) -> None:
    assert BIN.resolve().is_relative_to(release), "set KILN_BIN to the release's programs"
    recorders = {
        "embedded": record_embedded,
        "clickhouse-18": lambda folder: record_clickhouse("clickhouse-18", Server(folder)),
        "clickhouse-26": lambda folder: record_clickhouse("clickhouse-26", Current(folder)),
        "commands": record_commands,
        "routes": lambda folder: record_routes(folder, release),
        "chart": lambda folder: record_chart(release),
    }
    for name in names or recorders:
        with tempfile.TemporaryDirectory() as folder:
            recorders[name](Path(folder))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:])
