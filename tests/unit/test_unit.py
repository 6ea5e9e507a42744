"""Runs each C test program, as released and under ASan and UBSan."""

import os

import pytest
from support.programs import BUILD, ROOT, run

PROGRAMS = sorted(
    str(source.relative_to(ROOT).with_suffix("")) for source in ROOT.glob("tests/unit/*/test_*.c")
)

# ASan's strstr measures the whole text on each call, which makes splitting a long one quadratic.
ENVIRONMENT = {**os.environ, "ASAN_OPTIONS": "intercept_strstr=0"}


@pytest.mark.parametrize("build", [BUILD, BUILD / "asan"], ids=["plain", "sanitized"])
@pytest.mark.parametrize("program", PROGRAMS)
def test_c_program_passes(program, build):
    assert "[  PASSED  ]" in run(build / program, cwd=ROOT, env=ENVIRONMENT).stderr
