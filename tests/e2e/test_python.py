"""Python stacks, from a real interpreter of each version and layout.

`make test` gives most tests a few interpreters, since the replay cases cover the rest."""

import os
import re
from collections import Counter
from pathlib import Path

import pytest
from runtimes.python import (
    DEBIAN,
    GARBAGE,
    NATIVE,
    NESTED,
    PLUGINS,
    PYTHONS,
    SHAPES,
    START,
    VERSIONS,
    anywhere_in,
    at,
    interpreter,
    is_at_least,
)
from sampler.driver import Driver, share
from support.profiles import by_name, top
from support.programs import BUILD, ROOT, kiln, needs_root, run

ALL = os.environ.get("KILN_TEST_PYTHONS") == "all"
COMMANDS = {
    **{version: [interpreter(version)] for version in VERSIONS},
    "stripped": [DEBIAN],
    "libpython": ["/usr/bin/env", f"PYTHONHOME={PYTHONS}/3.9", BUILD / "python/embedded"],
}
STATIC = {"static": ["/usr/bin/env", "PYTHONHOME=/usr", BUILD / "python/static"]}
COLLECTOR = r"\[garbage collector] \.:0"
WHOLE = r"(?!\[truncated])(?:[^; ]+;)+"

pytestmark = [needs_root, pytest.mark.skipif(not PYTHONS.exists(), reason="needs micromamba")]


def on(few, every=COMMANDS):
    return pytest.mark.parametrize("python", list(every) if ALL else few.split())


@pytest.fixture(scope="module")
def started():
    with Driver() as driver:
        driver.ask("start", 999)
        yield driver


@pytest.fixture
def driver(started):
    yield started
    started.kill_all()


def profile(driver, python, *arguments, inside="burn shapes", count=100, workload=SHAPES):
    target = driver.run(999, *(COMMANDS | STATIC)[python], "-S", workload, *arguments)["target"]
    driver.gather(1, lambda sample: sample.target == target and re.search(inside, sample.stack))
    return driver.steady(target, count)


def assert_stacks(samples, pattern, least=0.95):
    """A few samples are on the line of a loop, and not in its body."""
    wrong = [sample.stack for sample in samples if not re.fullmatch(pattern, sample.user_stack)]
    assert 1 - share(samples, lambda sample: sample.stack in wrong) >= least, wrong[:3]


@pytest.mark.parametrize("python", COMMANDS)
def test_every_frame_has_its_function_file_and_line(driver, python):
    assert_stacks(profile(driver, python, "nested"), NESTED)


@on("3.8 3.9 3.10 3.12 3.15 stripped libpython", [each for each in COMMANDS if each[-1] != "t"])
def test_an_extensions_frames_lie_between_pythons(driver, python):
    samples = profile(driver, python, "mixed", BUILD / "python", inside="callback .*native_burn")
    frames = [at("mixed", "calling native"), "native_call", at("callback", "in callback")]
    assert_stacks(samples, ";".join([START, *frames, "native_burn"]), least=1)


@on("3.8 3.11 3.14t 3.15", VERSIONS)
def test_each_thread_has_its_own_stack(driver, python):
    samples = profile(driver, python, "threads", inside="second_thread", count=200)
    either = anywhere_in("(first|second)_thread")
    assert_stacks(samples, rf"(?!\[)(?:[^; ]+;)+{either};{anywhere_in('burn')}{NATIVE}", least=0.9)
    assert share(samples, lambda sample: "first_thread" in sample.stack) > 0
    assert share(samples, lambda sample: "second_thread" in sample.stack) > 0


def test_a_deep_stack_is_whole_up_to_the_limit(driver):
    leaf = f"{at('recurse', 'recursed')};{at('burn', 'burning')}{NATIVE}"
    recursing = at("recurse", "recursing")
    whole = rf"{START};{anywhere_in('deep')};({recursing};){{900}}{leaf}"
    assert_stacks(profile(driver, "3.13", "deep", 900), whole)
    driver.kill_all()
    cut = rf"\[truncated];(?:[^; ]+;)*({recursing};){{1022}}{leaf}"
    assert_stacks(profile(driver, "3.13", "deep", 2000), cut)


@pytest.mark.parametrize("python", ["3.9", "3.14"])
def test_a_new_function_at_a_freed_ones_address_has_its_own_name(driver, python):
    samples = profile(driver, python, "regenerate", inside="made_", count=300)
    calls = {m.groups() for s in samples if (m := re.search(r"call_(\w+) \S+;made_(\d+)", s.stack))}
    assert len(calls) >= 10
    assert all(parity == ("even", "odd")[int(index) % 2] for parity, index in calls), calls


def test_a_forked_worker_keeps_its_frames(driver):
    code = "import os\ndef work():\n  while os.getppid() == parent: sum(range(9999))\n"
    code += "parent = os.getpid()\nos.wait() if os.fork() else work()"
    target = driver.run(999, DEBIAN, "-c", f"exec({code!r})")["target"]
    driver.gather(1, lambda sample: sample.target == target and "work <string>" in sample.stack)
    assert_stacks(driver.steady(target, 100), rf".*;<module> <string>:5;work <string>:3{NATIVE}")


if ALL:

    def test_a_static_interpreter_is_known_by_its_symbols(driver):
        frames = NESTED.removeprefix(START)
        assert_stacks(profile(driver, "static", "nested"), at("<module>", "starting") + frames)


@on("3.12 3.14", [each for each in VERSIONS if is_at_least(each, "3.12")])
def test_the_stubs_of_x_perf_change_no_stack(driver, python):
    process = driver.run(999, interpreter(python), "-S", "-X", "perf", SHAPES, "nested")
    target = process["target"]
    driver.gather(1, lambda sample: sample.target == target and "burn shapes" in sample.stack)
    samples = driver.steady(target, 100)
    Path(f"/tmp/perf-{process['pid']}.map").unlink()
    assert_stacks(samples, NESTED)
    assert not [each.stack for each in samples if re.search(r"py::|\[anon]", each.stack)]


def in_plugins(*frames):
    """`frames` are pairs of a function and a comment, or None where an interpreter is entered."""
    entering = rf"{at('enter', 'entering', PLUGINS)}{NATIVE};<module> <\w+>:3"
    return ";".join(at(*frame, PLUGINS) if frame else entering for frame in frames)


@on("3.8 3.12 3.14", VERSIONS)
@pytest.mark.parametrize("gil", ["shared", "own"] if ALL else ["own"])
def test_a_sub_interpreters_frames_lie_above_those_that_entered_it(driver, python, gil):
    samples = profile(driver, python, "nested", gil, inside="score plugins", workload=PLUGINS)
    outer = [("<module>", "starting"), ("nested", "nesting"), None]
    inner = [("direct", "directly"), None, ("score", "scoring")]
    assert_stacks(samples, WHOLE + in_plugins(*outer, *inner) + NATIVE)


@on("3.9 3.12", VERSIONS)
def test_a_sub_interpreter_shows_in_the_thread_that_runs_it_and_not_in_its_maker(driver, python):
    samples = profile(driver, python, "lent", "own", inside="score plugins", workload=PLUGINS)
    maker = in_plugins(("<module>", "starting"), ("lent", "lending"))
    runner = in_plugins(("worker", "working"), None, ("score", "scoring"))
    samples += driver.gather(1, lambda sample: "score plugins" in sample.stack)
    assert_stacks(samples, f"{WHOLE}(?:{maker}|{runner}){NATIVE}", least=0.9)


@on("stripped 3.14t")
@pytest.mark.parametrize("threads", [1, 3] if ALL else [1])
def test_the_collector_has_a_frame_when_its_callbacks_say_that_it_runs(driver, python, threads):
    profile(driver, python, "library", threads, inside="work garbage", count=1, workload=GARBAGE)
    samples = Counter()
    for name in ("collecting", "working"):
        while sum(count for sample, count in samples.items() if sample.thread == name) < 300:
            samples += driver.gather(100, lambda sample: "rename_thread" not in sample.stack)
    shares = {
        name: share(
            Counter({sample: n for sample, n in samples.items() if sample.thread == name}),
            lambda sample: re.search(COLLECTOR, sample.stack),
        )
        for name in ("collecting", "working")
    }
    assert shares["collecting"] >= 0.9 and shares["working"] <= 0.01, shares


@on("3.8 3.13")
def test_a_finalizer_lies_above_the_collector(driver, python):
    samples = profile(driver, python, "finalize", inside="__del__ garbage", workload=GARBAGE)
    caller = at("finalize", "running a finalizer", GARBAGE)
    finalizer = at("__del__", "finalizing", GARBAGE)
    assert_stacks(samples, f"{WHOLE}<module> [^;]+;{caller};{COLLECTOR};{finalizer}{NATIVE}")


@on("3.12")
def test_a_thread_that_runs_during_anothers_collection_is_not_in_the_collector(driver, python):
    samples = profile(driver, python, "hold_up", inside="bystander garbage", workload=GARBAGE)
    assert share(samples, lambda sample: "bystander" in sample.stack) > 0.9
    assert not [each.stack for each in samples if re.search(f"bystander.*{COLLECTOR}", each.stack)]


def test_an_unsupported_version_is_reported_and_keeps_native_frames(tmp_path):
    output = tmp_path / "profile.pb.gz"
    code = "import sys, time\nwhile time.process_time() < 1: pass"
    result = kiln("record", "--out", output, "--", interpreter("3.7"), "-S", "-c", code)
    assert "Python before 3.8 is unsupported, so it shows only native frames" in result.stderr
    names = by_name(top(output))
    assert any("_PyEval_EvalFrameDefault" in each for each in names)
    assert "<module>" not in names


@pytest.mark.parametrize("version", VERSIONS)
def test_the_layout_is_that_of_the_versions_headers(tmp_path, version):
    headers = PYTHONS / version / f"include/python{version}"
    source, program = ROOT / "tests/runtimes/python_layout.c", tmp_path / "layout"
    run("cc", "-I", ROOT, "-I", headers, "-I", headers / "internal", source, "-o", program)
    table = (ROOT / "agent/runtimes/python/python_layouts.c").read_text()
    row = re.search(rf"\[{version[2:].rstrip('t')}] = {{(.*?)}}", table, re.DOTALL)[1]
    field = re.compile(r"\.(\w+) = ([\w()]+)")
    assert dict(field.findall(row)) == dict(field.findall(run(program).stdout))
