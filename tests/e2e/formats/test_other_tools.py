"""The output of perf, bpftrace, DTrace, jemalloc, V8 and speedscope."""

import json
import math
import os
import re

import pytest
from support.profiles import by_name, top
from support.programs import ROOT, kiln, needs_program, run

FIXTURES = ROOT / "tests/fixtures/formats"
MS = 1_000_000
CHECKED = 'prüfen "]}'


def unsampled(count, size):
    return round(count * size / (1 - math.exp(-size / 524288)))


CASES = [
    (
        "perf-script.txt",
        ("cpu", "nanoseconds"),
        {"main;shop::parse;vfs_read": 5 * MS, "main;Cart::add(int, char) const": 2 * MS},
    ),
    ("perf-script.txt", ("page-faults", "count"), {"main;[libc.so.6]": 30}),
    ("perf-script.txt", ("sched:sched_switch_samples", "count"), {"__schedule": 1}),
    ("perf-script-flat.txt", ("cpu", "nanoseconds"), {"copy": MS, "read": 3 * MS}),
    ("perf-script-flat.txt", ("samples", "count"), {"copy": 1, "read": 1}),
    (
        "bpftrace.txt",
        ("samples", "count"),
        {"": 1, "main;read;entry_SYSCALL_64_after_hwframe;vfs_read": 12, "main;parse": 5},
    ),
    ("bpftrace.txt", ("@bytes", "count"), {"main;malloc": 4096}),
    ("dtrace.txt", ("samples", "count"), {"main;__read;[unix];read": 7, "main;parse": 35}),
    (
        "jemalloc.heap",
        ("inuse_space", "bytes"),
        {"[libc.so.6];[shop]": unsampled(2, 524288), "[shop]": unsampled(1, 1024)},
    ),
    (
        "speedscope.json",
        ("time", "nanoseconds"),
        {"main": 12 * MS, f"main;{CHECKED}": 24 * MS, CHECKED: MS},
    ),
    ("speedscope.json", ("memory", "bytes"), {f"main;{CHECKED}": 64}),
    ("v8.cpuprofile", ("cpu", "nanoseconds"), {"(anonymous)": MS, "(anonymous);parse": 4 * MS}),
    (
        "v8.cpuprofile",
        ("wall", "nanoseconds"),
        {"(anonymous)": MS, "(anonymous);parse": 4 * MS, "(idle)": 5 * MS},
    ),
    ("comparison.folded", ("after", "count"), {"main;load": 95, "main": 4.5}),
    ("comparison.folded", ("before", "count"), {"main;load": 40, "main;render": 31, "main": 3}),
    ("comparison.folded", ("change", "count"), {"main;load": 55, "main;render": -31, "main": 1.5}),
]


def stacks(source, tmp_path, *flags):
    kiln("export", source, *flags, "--out", tmp_path / "out.folded")
    lines = (line.rpartition(" ") for line in (tmp_path / "out.folded").read_text().splitlines())
    return {stack: float(value) for stack, _, value in lines}


@pytest.mark.parametrize(("name", "kind", "expected"), CASES)
def test_each_stack_has_its_value_however_the_file_was_saved(name, kind, expected, tmp_path):
    windows = tmp_path / "windows"
    windows.write_bytes(b"\xef\xbb\xbf" + (FIXTURES / name).read_bytes().replace(b"\n", b"\r\n"))
    for path in (FIXTURES / name, windows):
        answer = top(path, "--type", kind[0])
        assert (answer["type"], answer["unit"]) == kind
        assert not any("skipped" in warning for warning in answer["warnings"])
        assert stacks(path, tmp_path, "--type", kind[0]) == expected


@pytest.mark.parametrize(
    ("name", "selector", "total"),
    [
        ("perf-script.txt", 'thread="worker 2"', 2 * MS),
        ("bpftrace.txt", "key1=shop", 17),
        ("dtrace.txt", "key1=shop", 35),
        ("speedscope.json", "thread=two", 7 * MS),
    ],
)
def test_threads_and_keys_are_sample_labels(name, selector, total):
    assert top(FIXTURES / name, "-l", selector)["total"] == total


@pytest.mark.parametrize(
    ("name", "cut", "message"),
    [
        ("perf-script.txt", 8, "skipped 1 line"),
        ("bpftrace.txt", 34, "skipped entries"),
        ("dtrace.txt", 18, "skipped stacks"),
        ("jemalloc.heap", 140, "cut off"),
        ("speedscope.json", 10, "cut off"),
        ("v8.cpuprofile", 10, "cut off"),
    ],
)
def test_a_file_that_is_cut_off_says_so(name, cut, message):
    assert (
        message in kiln("top", "-", input=(FIXTURES / name).read_text()[:-cut], status=None).stderr
    )


@needs_program("node")
def test_a_profile_from_node_has_its_samples_and_its_duration(tmp_path):
    script = "function burn() { for (let i = 0, s = 0; i < 3e8; i++) s += i } burn()"
    run("node", "--cpu-prof", "--cpu-prof-name=a.cpuprofile", "-e", script, cwd=tmp_path)
    path = tmp_path / "a.cpuprofile"
    file = json.loads(path.read_text())
    ids = {node["id"] for node in file["nodes"] if node["callFrame"]["functionName"] == "burn"}
    hits = sum(sample in ids for sample in file["samples"])
    assert by_name(top(path, "--type", "samples"))["burn"][0] == hits > 0
    microseconds = file["endTime"] - file["startTime"] - file["timeDeltas"][0]
    assert top(path, "--type", "wall")["total"] == pytest.approx(microseconds * 1000, rel=0.02)


@needs_program("jeprof")
def test_a_jemalloc_dump_has_the_bytes_that_jeprof_finds(tmp_path):
    (tmp_path / "a.c").write_text(
        "#include <stdlib.h>\n"
        "int main(void) {\n"
        "    for (int i = 0; i < 50000; i++) { malloc(1000); free(malloc(300)); }\n"
        "    for (int i = 0; i < 40; i++) malloc(1 << 20);\n"
        "}\n"
    )
    run("cc", "-w", "a.c", "-o", "a", "-ljemalloc", cwd=tmp_path)
    settings = {"MALLOC_CONF": "prof:true,prof_final:true,prof_accum:true"}
    run(tmp_path / "a", cwd=tmp_path, env=os.environ | settings)
    (dump,) = tmp_path.glob("*.heap")
    for kind in ("inuse_space", "alloc_space"):
        report = run("jeprof", "--text", "--show_bytes", f"--{kind}", tmp_path / "a", dump).stdout
        expected = int(re.search(r"Total: (\d+) B", report)[1])
        assert top(dump, "--type", kind)["total"] == pytest.approx(expected, abs=10)
