"""Runs each C test program as released and under ASan and UBSan, and with threads under TSan."""

import re

import pytest
from support.programs import BUILD, ROOT, run

PROGRAMS = sorted(
    str(source.relative_to(ROOT).with_suffix("")) for source in ROOT.glob("tests/unit/*/test_*.c")
)
STARTS_THREADS = re.compile("g_thread_new|ingest_test|http_server_start|scripted_server_new")
THREADED = [
    program
    for program in PROGRAMS
    if "/collector/" in program and STARTS_THREADS.search((ROOT / f"{program}.c").read_text())
]


def check(program):
    assert "[  PASSED  ]" in run(program, cwd=ROOT, timeout=550).stderr


@pytest.mark.parametrize("program", PROGRAMS)
def test_c_program_passes(program):
    check(BUILD / program)


@pytest.mark.parametrize("program", PROGRAMS)
def test_c_program_passes_under_asan(program):
    check(BUILD / "asan" / program)


@pytest.mark.parametrize("program", THREADED)
def test_c_program_passes_under_tsan(program):
    check(BUILD / "tsan" / program)
