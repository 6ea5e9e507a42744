"""A fixture is one archive of files and notes. A ClickHouse table is saved as the server's own
statement that makes it, and its rows."""

import io
import json
import tarfile
from pathlib import Path
from typing import Any

from clickhouse.servers import Engine
from support.programs import ROOT

FIXTURES = ROOT / "tests/fixtures/released"
DATABASE = "kiln"
NOTES = "notes.json"


def save(name: str, files: dict[str, bytes], notes: Any) -> None:
    with tarfile.open(FIXTURES / f"{name}.tar.xz", "w:xz") as archive:
        for path, data in sorted({**files, NOTES: json.dumps(notes).encode()}.items()):
            member = tarfile.TarInfo(path)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))


def load(name: str) -> tuple[dict[str, bytes], Any]:
    with tarfile.open(FIXTURES / f"{name}.tar.xz") as archive:
        files = {member.name: archive.extractfile(member).read() for member in archive}
    notes = json.loads(files.pop(NOTES))
    return files, notes


def read_folder(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def write_folder(folder: Path, files: dict[str, bytes]) -> None:
    folder.mkdir()
    for name, data in files.items():
        (folder / name).write_bytes(data)


def post(engine: Engine, body: bytes, **params: str) -> bytes:
    reply = engine.session.post(engine.url, params=params, data=body, timeout=600)
    assert reply.ok, reply.text
    return reply.content


def read_database(engine: Engine) -> dict[str, bytes]:
    files = {}
    for table in engine.sql(f"SHOW TABLES FROM {DATABASE}").split():
        statement = f"SHOW CREATE TABLE {DATABASE}.{table}".encode()
        files[f"{table}.sql"] = post(engine, statement, default_format="TabSeparatedRaw")
        statement = f"SELECT * FROM {DATABASE}.{table}".encode()
        files[f"{table}.rows"] = post(engine, statement, default_format="RowBinary")
    return files


def write_database(engine: Engine, files: dict[str, bytes]) -> None:
    engine.sql(f"CREATE DATABASE {DATABASE}")
    for table in (name.removesuffix(".sql") for name in files if name.endswith(".sql")):
        post(engine, files[f"{table}.sql"])
        if rows := files[f"{table}.rows"]:
            post(engine, rows, query=f"INSERT INTO {DATABASE}.{table} FORMAT RowBinary")
