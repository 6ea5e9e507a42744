"""Runs every fuzzer briefly, with a fixed seed and a fixed number of inputs."""

import re

import pytest

from fuzz.runner import FUZZERS, fuzz

# By fuzzer: how many inputs, and functions that they must reach. A seed that has gone stale would
# otherwise leave a fuzzer knocking at the first check.
READERS = ["jfr", "pprof", "folded", "speedscope", "cpuprofile", "jemalloc", "perf_script"]
READERS += ["bpftrace", "dtrace", "native"]
BRIEF_RUNS = {
    "agent_stream": (600, ["history_expand", "embedded_merge", "message_delta", "rollup_hour"]),
    "assembly": (1000, ["native_methods_find", "pdb_lines_find", "il_bounds_locate"]),
    "elf": (2000, ["unwind_table_rows", "frame_codec_write"]),
    "formats": (3000, [f"{reader}_decode" for reader in READERS]),
    "frames": (20000, ["frame_codec_read"]),
    "live": (3000, ["message_snapshot", "top_write", "tree_write", "flamegraph_write"]),
    "peer_stream": (5000, ["labels_to_proto", "message_delta", "reports_merge", "registry_learn"]),
    "push": (600, ["labelled_jfr_decode", "baseline_subtract", "connect_unpack", "store_merge"]),
    "selector": (20000, ["selector_to_string"]),
}


@pytest.mark.parametrize("name", FUZZERS)
def test_a_brief_run_finds_nothing(name, tmp_path):
    runs, functions = BRIEF_RUNS[name]
    flags = ["-seed=1", f"-runs={runs}", "-reload=0", "-print_coverage=1"]
    log = (result := fuzz(name, tmp_path, *flags, capture_output=True, text=True)).stderr
    assert result.returncode == 0, log.partition("COVERAGE:")[0][-3000:]
    assert set(functions) <= set(re.findall(r"^COVERED_FUNC: .*edges: \S+ (\w+)", log, re.M))
