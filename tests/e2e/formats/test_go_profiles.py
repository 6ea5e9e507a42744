"""Files from Go's own profiler, and Kiln's exports in Go's own tools."""

import json
import xml.etree.ElementTree as ElementTree

import pytest
from support.profiles import by_name, pprof_top, top
from support.programs import kiln, needs_program, run

pytestmark = needs_program("go")


@pytest.fixture
def folder(go_profiles):
    return go_profiles


def test_cpu_profile_and_its_export_match_go_tool_pprof(folder):
    expected = pprof_top(folder / "cpu.pb.gz", "cpu", "ns")
    assert "main.mix" in expected  # it is inlined
    assert by_name(top(folder / "cpu.pb.gz")) == expected

    kiln("export", folder / "cpu.pb.gz", "--out", folder / "export.pb.gz")
    assert pprof_top(folder / "export.pb.gz", "cpu", "ns") == expected
    assert "/cart" in run("go", "tool", "pprof", "-tags", folder / "export.pb.gz").stdout


def test_heap_profile_shows_allocated_and_in_use_memory(folder):
    allocated = by_name(top(folder / "heap.pb.gz", "--type", "alloc_space"))
    in_use = by_name(top(folder / "heap.pb.gz", "--type", "inuse_space"))
    # The runtime adds a few small objects of its own when an allocation starts a collection.
    assert allocated["main.allocate"][0] == pytest.approx(10 << 20, abs=1 << 16)
    assert in_use["main.allocate"][0] == pytest.approx(4 << 20, abs=1 << 16)


def test_the_go_compiler_finds_hot_calls_in_an_export(folder):
    if "-pgo" not in run("go", "help", "build").stdout:
        pytest.skip("needs Go 1.21 or later")
    kiln("export", folder / "cpu.pb.gz", "--out", folder / "default.pgo")
    # What `go build -pgo` runs first; the build itself would recompile the whole runtime.
    edges = run("go", "tool", "preprofile", "-i", folder / "default.pgo").stdout
    assert "main.compute\nmain.mix\n3 " in edges


def test_speedscope_weights_add_up_to_the_total(folder):
    kiln("export", folder / "cpu.pb.gz", "--out", folder / "cpu.speedscope.json")
    file = json.loads((folder / "cpu.speedscope.json").read_text())
    (profile,) = file["profiles"]
    names = [frame["name"] for frame in file["shared"]["frames"]]
    in_compute = sum(
        weight
        for stack, weight in zip(profile["samples"], profile["weights"], strict=True)
        if names.index("main.compute") in stack
    )
    answer = top(folder / "cpu.pb.gz")
    assert sum(profile["weights"]) == answer["total"]
    assert in_compute == by_name(answer)["main.compute"][1]


def test_markup_in_a_name_stays_text_in_svg(tmp_path):
    name = '</title><script>alert("&\'")</script>'
    (tmp_path / "in.folded").write_text(f"main;{name} 3\nmain;bell\a\uffff 1\n")
    kiln("flame", tmp_path / "in.folded", "--out", tmp_path / "out.svg")
    svg = ElementTree.parse(tmp_path / "out.svg")
    assert not svg.findall(".//{*}script")
    assert f"{name}\ntotal 3 (75.0%), self 3" in [t.text for t in svg.findall(".//{*}title")]
