"""Bad files and failing parsers cost one binary its names, and nothing else."""

import os
import random
import re
import shutil
import signal
import struct
from pathlib import Path

import pytest
from support.programs import needs_root
from support.symbol_probe import Probe, symbols_of
from support.symbol_samples import (
    C_CHAIN,
    call_in,
    chain_at,
    compile_c,
    section_of,
    stripped_copy,
)


@pytest.fixture(scope="module")
def with_dwarf(tmp_path_factory):
    return compile_c(tmp_path_factory.mktemp("dwarf"), "-g")


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return compile_c(tmp_path_factory.mktemp("plain"))


@pytest.fixture
def probe():
    with Probe() as started:
        yield started


def name_of(binary, path, function):
    return binary.names(symbols_of(path)[function][0])[0]


@needs_root
@pytest.mark.plain
def test_child_has_no_privileges_and_holds_no_file_open(probe, plain):
    assert name_of(probe.open(plain), plain, "outer") == "outer"
    child = Path(f"/proc/{probe.children()['kiln-symbols']}")
    status = dict(line.split(":\t", 1) for line in (child / "status").read_text().splitlines())
    assert [int(status[key], 16) for key in ["CapEff", "CapPrm", "CapInh", "CapAmb"]] == [0] * 4
    assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")
    assert re.search(rf"Max data size +{96 << 20} +{96 << 20}", (child / "limits").read_text())
    assert b"PATH=/" not in (child / "environ").read_bytes().replace(b"LIBRARY_PATH", b"")
    probe.open(plain).close()
    assert {fd.name for fd in (child / "fd").iterdir()} <= {"0", "1", "2", "3"}


def test_file_that_is_not_elf_has_no_names_and_no_table(probe, tmp_path):
    (tmp_path / "text").write_text("#!/bin/sh\n" * 100)
    binary = probe.open(tmp_path / "text")
    assert [(frame["name"], frame["offset"]) for [frame] in binary.resolve([16])] == [("", 16)]
    assert binary.build_table() == {"rows": 0, "rules": 0}
    assert probe.problems() == {"not_elf": 1}


def test_truncated_file_is_counted_and_still_unwinds(probe, plain, tmp_path):
    (tmp_path / "cut").write_bytes(plain.read_bytes()[:-100])
    binary = probe.open(tmp_path / "cut")
    assert name_of(binary, plain, "outer") == ""
    assert binary.table(tmp_path).at(symbols_of(plain)["outer"][0]).kind == "sp"
    assert probe.problems() == {"damaged": 1}


def test_corrupted_files_leave_a_good_one_its_names(probe, with_dwarf, tmp_path):
    original, choose = with_dwarf.read_bytes(), random.Random(1)
    used = [offset for offset, byte in enumerate(original) if byte]
    offsets = [start for start, _ in symbols_of(with_dwarf).values()]
    for number in range(200):
        data = bytearray(original)
        for offset in choose.sample(used, 20):
            data[offset] = choose.choice([0, 0x7F, 0xFF, choose.randrange(256)])
        (tmp_path / str(number)).write_bytes(data)
        binary = probe.open(tmp_path / str(number))
        assert all(binary.resolve(offsets))
        binary.build_table()
        binary.close()
    assert chain_at(probe.open(with_dwarf), call_in(with_dwarf, "outer", "sink")) == C_CHAIN


def test_file_overwritten_in_place_gets_no_wrong_names(probe, plain, tmp_path):
    shutil.copy(plain, tmp_path / "program")
    binary = probe.open(tmp_path / "program")
    other = compile_c(tmp_path, "-Douter=another_name")
    (tmp_path / "program").write_bytes(other.read_bytes())
    assert name_of(binary, plain, "outer") == ""
    assert probe.problems() == {"changed": 1}


def test_killed_child_is_replaced_and_no_binary_is_blamed(probe, plain):
    binary = probe.open(plain)
    assert name_of(binary, plain, "outer") == "outer"
    os.kill(probe.children()["kiln-symbols"], signal.SIGKILL)
    assert name_of(binary, plain, "main") == "main"
    assert probe.problems() == {}


def test_stuck_dwarf_parser_leaves_symbol_names(with_dwarf):
    with Probe(time_limit_ms=3000) as probe:
        binary = probe.open(with_dwarf)
        assert name_of(binary, with_dwarf, "main") == "main"
        os.kill(probe.children()["kiln-dwarf"], signal.SIGSTOP)
        assert chain_at(binary, call_in(with_dwarf, "outer", "sink")) == [("outer", 0)]
        assert probe.problems() == {"parser_timed_out": 1}


@pytest.mark.plain
def test_file_that_exhausts_the_parsers_memory_costs_only_itself(probe, plain, tmp_path):
    """Its unit claims five million address ranges, in three bytes each."""
    path = compile_c(tmp_path, "-gdwarf-5")
    _, offset, size = section_of(path, ".debug_rnglists")
    data = bytearray(path.read_bytes())
    table = data[offset + 4 : offset + size - 1] + b"\4\1\2" * 5_000_000 + b"\0"
    header = data.rindex(struct.pack("<QQ", offset, size))
    struct.pack_into("<QQ", data, header, len(data), 4 + len(table))
    path.write_bytes(data + struct.pack("<I", len(table)) + table)

    assert chain_at(probe.open(path), call_in(path, "outer", "sink")) == [("outer", 0)]
    assert probe.problems() == {"parser_crashed": 1}
    assert name_of(probe.open(plain), plain, "outer") == "outer"


@needs_root
def test_closed_binaries_leave_no_descriptor_or_mapping(probe, plain, with_dwarf, tmp_path):
    sources = [plain, with_dwarf, stripped_copy(plain, tmp_path / "stripped")]
    counts = set()
    for number in range(60):
        binary = probe.open(shutil.copy(sources[number % 3], tmp_path / f"copy-{number}"))
        binary.resolve([binary.segments[0][0]])
        binary.build_table()
        binary.close()
        held = [os.readlink(fd) for fd in Path(f"/proc/{probe.process.pid}/fd").iterdir()]
        counts.add(sum(not target.startswith("socket:") for target in held))
    assert len(counts) == 1
    for child in probe.children().values():
        assert "copy-" not in Path(f"/proc/{child}/maps").read_text()
    assert probe.metric("binaries") == 0
