"""Python stacks, from a real interpreter of each version and layout."""

import re

import pytest
from runtimes.python import (
    DEBIAN,
    NATIVE,
    NESTED,
    PYTHONS,
    SHAPES,
    START,
    VERSIONS,
    anywhere_in,
    at,
    interpreter,
)
from sampler.driver import Driver, share
from support.profiles import by_name, top
from support.programs import BUILD, ROOT, kiln, needs_root, run

COMMANDS = {
    **{version: [interpreter(version)] for version in VERSIONS},
    "stripped": [DEBIAN],
    "libpython": ["/usr/bin/env", f"PYTHONHOME={PYTHONS}/3.9", BUILD / "python/embedded"],
}

pytestmark = [needs_root, pytest.mark.skipif(not PYTHONS.exists(), reason="needs micromamba")]


@pytest.fixture(scope="module")
def started():
    with Driver() as driver:
        driver.ask("start", 999)
        yield driver


@pytest.fixture
def driver(started):
    yield started
    started.kill_all()


def profile(driver, python, *arguments, inside="burn shapes", count=100):
    target = driver.run(999, *COMMANDS[python], "-S", SHAPES, *arguments)["target"]
    driver.gather(1, lambda sample: sample.target == target and re.search(inside, sample.stack))
    return driver.steady(target, count)


def assert_stacks(samples, pattern, least=0.95):
    """A few samples are on the line of a loop, and not in its body."""
    wrong = [sample.stack for sample in samples if not re.fullmatch(pattern, sample.user_stack)]
    assert 1 - share(samples, lambda sample: sample.stack in wrong) >= least, wrong[:3]


@pytest.mark.parametrize("python", COMMANDS)
def test_every_frame_has_its_function_file_and_line(driver, python):
    assert_stacks(profile(driver, python, "nested"), NESTED)


@pytest.mark.parametrize("python", COMMANDS)
def test_an_extensions_frames_lie_between_pythons(driver, python):
    samples = profile(driver, python, "mixed", BUILD / "python", inside="callback .*native_burn")
    frames = [at("mixed", "calling native"), "native_call", at("callback", "in callback")]
    assert_stacks(samples, ";".join([START, *frames, "native_burn"]), least=1)


@pytest.mark.parametrize("python", VERSIONS)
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


@pytest.mark.parametrize(
    ("version", "name"), [("3.8", "Python before 3.9"), ("3.13t", "Python 3.13 (free-threaded)")]
)
def test_an_unsupported_version_is_reported_and_keeps_native_frames(tmp_path, version, name):
    output = tmp_path / "profile.pb.gz"
    code = "import sys, time\nwhile time.process_time() < 1: pass"
    command = [interpreter(version), "-S", "-c", code]
    result = kiln("record", "--out", output, "--", *command)
    assert f"{name} is unsupported, so it shows only native frames" in result.stderr
    names = by_name(top(output))
    assert any("_PyEval_EvalFrameDefault" in each for each in names)
    assert "<module>" not in names


@pytest.mark.parametrize("version", VERSIONS)
def test_the_layout_is_that_of_the_versions_headers(tmp_path, version):
    headers = PYTHONS / version / f"include/python{version}"
    source, program = ROOT / "tests/runtimes/python_layout.c", tmp_path / "layout"
    run("cc", "-I", headers, "-I", headers / "internal", source, "-o", program)
    table = (ROOT / "agent/runtimes/python/python_layouts.c").read_text()
    row = re.search(rf"\[{version[2:]}] = {{(.*?)}}", table, re.DOTALL)[1]
    field = re.compile(r"\.(\w+) = (\d+)")
    assert dict(field.findall(row)) == dict(field.findall(run(program).stdout))
