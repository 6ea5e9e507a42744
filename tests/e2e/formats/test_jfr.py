"""Recordings made here by the JDK and by async-profiler, against the JDK's own reader."""

import gzip
import json
import re
from collections import Counter

import pytest
from support.profiles import by_name, top
from support.programs import BUILD, ROOT, kiln, needs_program, run

pytestmark = needs_program("jfr")
SECRET = "hunter2-in-a-property"
MILLISECOND = 1_000_000


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jfr")
    run("javac", "-d", folder, ROOT / "tests/workloads/formats/Mixed.java")

    def record(name, option):
        path = folder / name
        run("java", option.format(path), f"-Dpassword={SECRET}", "-cp", folder, "Mixed", "1")
        return path

    return record


@pytest.fixture(scope="module")
def jdk(record):
    tlab = "jdk.ObjectAllocationInNewTLAB#enabled=true,jdk.ObjectAllocationOutsideTLAB#enabled=true"
    return record("jdk.jfr", f"-XX:StartFlightRecording=settings=profile,{tlab},filename={{}}")


def profiler(record, version, options):
    library = BUILD / "async-profiler" / version / "libasyncProfiler.so"
    return record(f"{version}.jfr", f"-agentpath:{library}=start,{options},file={{}}")


def events(path, name):
    text = run("jfr", "print", "--json", "--stack-depth", "1", "--events", name, path).stdout
    return [event["values"] for event in json.loads(text)["recording"]["events"]]


def leaf(event):
    method = event["stackTrace"]["frames"][0]["method"]
    return f"{method['type']['name'].replace('/', '.')}.{method['name']}"


def test_jdk_samples_match_jfr_print(jdk):
    expected = Counter(map(leaf, events(jdk, "jdk.ExecutionSample")))
    counts = by_name(top(jdk, "--type", "samples"))
    assert counts["Mixed.compute"][0] == expected["Mixed.compute"] > 0
    assert top(jdk)["total"] == expected.total() * 10 * MILLISECOND  # the `profile` settings


def test_lock_time_matches_jfr_print(jdk):
    waits = events(jdk, "jdk.JavaMonitorEnter")
    seconds = sum(float(re.fullmatch(r"PT(.*)S", wait["duration"])[1]) for wait in waits)
    assert top(jdk, "--type", "mutex_contentions")["total"] == len(waits) > 0
    assert top(jdk, "--type", "mutex_delay")["total"] == pytest.approx(seconds * 1e9, rel=1e-5)


def test_allocations_seen_by_two_kinds_of_event_count_once(jdk):
    in_tlab = sum(event["tlabSize"] for event in events(jdk, "jdk.ObjectAllocationInNewTLAB"))
    outside = top(jdk, "--type", "alloc_outside_tlab_bytes")["total"]
    assert top(jdk, "--type", "alloc_sample_bytes")["total"] > 0
    assert top(jdk, "--type", "alloc_space")["total"] == in_tlab + outside


def test_properties_never_reach_a_profile(jdk, tmp_path):
    assert SECRET in run("jfr", "print", "--events", "jdk.InitialSystemProperty", jdk).stdout
    for sample_type in top(jdk)["types"]:
        kiln("export", jdk, "--type", sample_type, "--out", tmp_path / "out.pb.gz")
        assert SECRET.encode() not in gzip.decompress((tmp_path / "out.pb.gz").read_bytes())


@pytest.mark.parametrize("version", ["3.0", "4.1"])
def test_async_profiler_keeps_wall_time_apart_from_cpu(record, version):
    path = profiler(record, version, "event=itimer,interval=5ms,wall=20ms")
    samples = events(path, "jdk.ExecutionSample")
    on_cpu = sum(sample["state"] == "STATE_DEFAULT" for sample in samples)
    batched = sum(event["samples"] for event in events(path, "profiler.WallClockSample"))

    cpu, wall = top(path, "--type", "cpu"), top(path, "--type", "wall")
    assert cpu["total"] == on_cpu * 5 * MILLISECOND > 0
    assert wall["total"] == (len(samples) - on_cpu + batched) * 20 * MILLISECOND
    assert by_name(wall)["Mixed.holdLock"][1] > 5 * by_name(cpu).get("Mixed.holdLock", (0, 0))[1]


def test_joined_files_add_up_and_a_cut_off_one_leaves_the_rest(jdk, record, tmp_path):
    other = profiler(record, "4.1", "event=itimer,interval=7ms")
    joined = tmp_path / "joined"
    joined.write_bytes(jdk.read_bytes() + other.read_bytes())
    assert top(joined)["total"] == top(jdk)["total"] + top(other)["total"]

    joined.write_bytes(gzip.compress(joined.read_bytes()[:-100]))
    answer = top(joined)
    assert answer["total"] == top(jdk)["total"]
    # The recording has a warning of its own if it happened to sample a native method.
    assert any("cut off" in warning for warning in answer["warnings"])

    joined.write_bytes(other.read_bytes()[:-100])
    assert "cut off" in kiln("top", joined, status=1).stderr


def test_cpu_time_samples_weigh_their_own_period():
    # Debian's JDK lacks the event. This is Mixed on JDK 25, with settings=none and only
    # jdk.CPUTimeSample on; `jfr print` shows 13 samples of 20 ms.
    answer = top(ROOT / "tests/fixtures/cpu-time.jfr.gz")
    assert answer["type"] == "cpu_time"
    assert by_name(answer)["Mixed.compute"][0] == 13 * 20 * MILLISECOND


def test_native_method_samples_have_a_type_and_names_are_as_in_the_source(tmp_path):
    path = tmp_path / "native.jfr"
    source = ROOT / "tests/workloads/formats/Packer.java"
    run("java", f"-XX:StartFlightRecording=filename={path}", source, "1")
    answer = top(path, "--type", "native_samples")
    assert answer["total"] == len(events(path, "jdk.NativeMethodSample"))
    assert by_name(answer)["Packer.𠮷田_pack"][1] > 0
    assert any("native_samples" in warning for warning in top(path)["warnings"])


def test_other_events_with_stacks_are_named(jdk):
    assert events(jdk, "jdk.ThreadSleep")
    assert any("jdk.ThreadSleep" in warning for warning in top(jdk)["warnings"])
