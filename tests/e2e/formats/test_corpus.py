"""Public files from other tools, against the values that their own readers give."""

import json
import re

import pytest
from support.profiles import by_name, top
from support.programs import CORPUS, kiln

# The files are other people's and stay outside the repository; see docs/internals/coverage.md.
INDEX = CORPUS / "expected.json"
EXPECTED = json.loads(INDEX.read_text()) if INDEX.exists() else {}
pytestmark = pytest.mark.skipif(not EXPECTED, reason="KILN_CORPUS names no corpus")
UTF16 = "folded/utf16-le.txt"

JFR_TYPES = {
    "jdk.ExecutionSample": "samples",
    "jdk.JavaMonitorEnter": "mutex_contentions",
    "jdk.ObjectAllocationInNewTLAB": "alloc_in_new_tlab_objects",
    "jdk.ObjectAllocationOutsideTLAB": "alloc_outside_tlab_objects",
    "jdk.ObjectAllocationSample": "alloc_sample_objects",
    "jdk.ThreadPark": "block_contentions",
}


def tidy(name):
    """Kiln's name for the reference's, which keeps libraries and suffixes in names."""
    name = re.sub(r"^\S*\.so[.\d]*\.(?=\w)|_\[[ijk]\]$", "", name).strip()
    return "[unknown]" if name == "<unknown>" else name


@pytest.mark.parametrize(
    ("file", "sample_type"),
    [(file, kind) for file in EXPECTED for kind in EXPECTED[file] if file != UTF16],
)
def test_totals_and_top_functions_match_the_reference(file, sample_type):
    expected = EXPECTED[file][sample_type]
    answer = top(CORPUS / file, "--type", JFR_TYPES.get(sample_type, sample_type))
    assert (answer["total"], answer["unit"]) == (expected["total"], expected["unit"])
    functions = by_name(answer)
    for row in expected["top"]:
        self, total = functions[tidy(row["name"])]
        if namesakes := [
            own for own in answer["functions"] if "label" in own and own["name"] == row["name"]
        ]:
            # The reference goes by name alone.
            flags = ["--type", answer["type"], "--callees", row["name"], "--limit=1", "-ojson"]
            total = json.loads(kiln("tree", CORPUS / file, *flags).stdout)["root"]["total"]
            self = sum(own["self"] for own in namesakes)
        assert (self, total) == pytest.approx((row["self"], row.get("total", total)), rel=1e-15)


def test_one_recording_gives_the_same_time_as_jfr_and_as_pprof():
    jfr, pprof = top(CORPUS / "jfr/ap-cpu.jfr"), top(CORPUS / "pprof/java-cpu-raw.pb")
    assert (jfr["type"], jfr["total"]) == ("cpu", pprof["total"])


def test_utf16_is_refused_by_name():
    assert "UTF-16" in kiln("top", CORPUS / UTF16, status=1).stderr
