"""Runs each C test program as released and under ASan and UBSan, and the collector's under TSan."""

import pytest
from support.programs import BUILD, ROOT, run

PROGRAMS = sorted(
    str(source.relative_to(ROOT).with_suffix("")) for source in ROOT.glob("tests/unit/*/test_*.c")
)


@pytest.mark.parametrize("program", PROGRAMS)
def test_c_program_passes(program):
    assert "[  PASSED  ]" in run(BUILD / program, cwd=ROOT).stderr


@pytest.mark.parametrize("program", PROGRAMS)
def test_c_program_passes_under_asan(program):
    assert "[  PASSED  ]" in run(BUILD / "asan" / program, cwd=ROOT).stderr


@pytest.mark.parametrize("program", [p for p in PROGRAMS if "/collector/" in p])
def test_c_program_passes_under_tsan(program):
    assert "[  PASSED  ]" in run(BUILD / "tsan" / program, cwd=ROOT).stderr
