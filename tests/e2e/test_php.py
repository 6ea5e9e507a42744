"""PHP stacks, from the real CLI. `make test` runs three versions, and `make test-php` all."""

import re
import subprocess
from collections import Counter

import pytest
from runtimes.php import ALL, FROM_CONDA, SHAPES, at, closure, home, line_of, needs_php, on, php
from sampler.driver import Driver, share
from support.profiles import by_name, top
from support.programs import ROOT, kiln, needs_root, run, wait_for
from support.recording import started

pytestmark = [needs_root, needs_php]

NATIVE = r"(?:;[^; ]+)*"
START = rf"(?!\[truncated])(?:[^; ]+;)+{at('{main}', 'starting')}"
BURNING = at(r"Shop\recurse", "recursed") + rf";Shop\\burn shapes\.php:\d+{NATIVE}"


def built_in(name):
    return re.escape(f"{name} .:0")


@pytest.fixture(scope="module")
def sampler():
    with Driver() as driver:
        driver.ask("start", 999)
        yield driver


@pytest.fixture
def driver(sampler):
    yield sampler
    sampler.kill_all()


def profile(driver, version, mode, *arguments, inside="burn shapes", extensions=()):
    target = driver.run(999, *php(version, mode, extensions), SHAPES, *arguments)["target"]
    driver.gather(1, lambda sample: sample.target == target and inside in sample.stack)
    return driver.steady(target, 100)


def assert_stacks(samples, *frames, start=START, least=0.9):
    """A few samples are in a loop's caller."""
    pattern = ";".join([start, *frames])
    wrong = [sample.stack for sample in samples if not re.fullmatch(pattern, sample.user_stack)]
    assert 1 - share(samples, lambda sample: sample.stack in wrong) >= least, wrong[:3]


@on("7.4-plain 7.4-opcache 8.2-tracing 8.2-function 8.4-plain 8.4-tracing 8.4-function")
def test_every_frame_has_its_function_file_and_line(driver, version, mode):
    samples = profile(driver, version, mode, "nested")
    assert_stacks(
        samples,
        at(r"Shop\nested", "consuming"),
        at(r"Shop\forward", "forwarding"),
        at(r"Shop\relay", "relaying"),
        at(r"Shop\Cart::produce", "producing"),
        at(r"Shop\Cart::__construct", "mapping"),
        built_in("array_map"),
        at(closure(version), "in the closure"),
        *[at(r"Shop\recurse", "recursing")] * 2,
        BURNING,
    )
    if mode in ("plain", "opcache"):
        assert share(samples, lambda s: re.search(at(r"Shop\burn", "burning"), s.stack)) > 0.9


def test_the_jits_code_is_crossed_in_other_kinds_of_shared_memory(driver):
    """It looks like a file, as huge pages do, unless its id is 0. So another takes that id."""
    command = [*php("8.4", "function"), "-dopcache.preferred_memory_model=shm", SHAPES, "deep", 0]
    with started(*command[:-2], "waiting", stdout=subprocess.PIPE) as first:
        assert first.stdout.readline() == "ready\n"
        target = driver.run(999, *command)["target"]
        driver.gather(1, lambda sample: sample.target == target and "burn shapes" in sample.stack)
        assert_stacks(driver.steady(target, 100), at(r"Shop\deep", "descending"), BURNING)


@on("8.2-plain 8.4-tracing", lambda version, _: version >= "8.1")
def test_a_fiber_lies_above_what_resumed_it(driver, version, mode):
    assert_stacks(
        profile(driver, version, mode, "fibers"),
        at(r"Shop\fibers", "starting a fiber"),
        built_in("Fiber::start"),
        at(r"Shop\outer_fiber", "resuming"),
        built_in("Fiber::resume"),
        at(r"Shop\inner_fiber", "in the inner fiber"),
        BURNING,
    )


@on("8.4-plain", lambda version, _: version >= "8.1")
def test_a_fiber_that_often_switches_keeps_its_callers(driver, version, mode):
    samples = profile(driver, version, mode, "switches")
    samples += driver.gather(20, lambda sample: re.search("{closure.*burn", sample.stack))
    resumed = rf"{START};Shop\\switches [^;]+;(?:Fiber::resume [^;]+;{{closure[^;]+;)?Shop\\burn "
    burning = Counter({sample: n for sample, n in samples.items() if "burn shapes" in sample.stack})
    assert share(burning, lambda sample: re.match(resumed, sample.stack)) > 0.9, burning


@on("7.4-plain 8.4-tracing")
def test_a_compiled_regular_expression_has_its_callers(driver, version, mode):
    samples = profile(driver, version, mode, "regex", inside="[regular expression]")
    matching = [
        built_in("preg_match_all") + "(;pcre2_jit_match_8)?",
        built_in("[regular expression]"),
    ]
    assert_stacks(samples, at(r"Shop\regex", "matching"), *matching, least=0.8)


@on("8.2-function", lambda version, _: any(home(version).glob("lib/php/*/ffi.so")))
def test_a_librarys_frames_lie_between_phps(driver, version, mode):
    samples = profile(driver, version, mode, "foreign", extensions=["ffi"])
    between = rf"{built_in('qsort')}{NATIVE};qsort(?:_r)?{NATIVE};[^;]*ffi\.so[^;]*"
    assert_stacks(
        samples, at(r"Shop\foreign", "sorting"), between, at(r"Shop\compare", "comparing"), BURNING
    )


@on("8.4-plain")
def test_a_destructor_lies_above_the_collector(driver, version, mode):
    assert_stacks(
        profile(driver, version, mode, "garbage"),
        at(r"Shop\garbage", "collecting"),
        built_in("gc_collect_cycles"),
        built_in("[garbage collector]"),
        at(r"Shop\Cycle::__destruct", "destructing"),
        BURNING,
    )


@on("8.2-plain", lambda _, mode: mode == "plain")
def test_compiling_has_a_frame(driver, version, mode, tmp_path):
    samples = profile(driver, version, mode, "compiling", tmp_path, inside="[compiler]")
    frames = at(r"Shop\compiling", "compiling"), built_in("[compiler]") + NATIVE
    assert_stacks(samples, *frames, least=0.5)


@on("7.4-opcache 8.4-plain")
def test_code_with_no_name_gets_one(driver, version, mode, tmp_path):
    assert_stacks(
        profile(driver, version, mode, "included", tmp_path),
        at(r"Shop\included", "including"),
        re.escape("{include:part.php} part.php:3;{eval} part.php(3) : eval()'d code:1"),
        BURNING,
    )
    driver.kill_all()
    assert_stacks(
        profile(driver, version, mode, "anonymous"),
        at(r"Shop\anonymous", "calling what is missing"),
        at("class@anonymous::__call", "in an anonymous class"),
        at(f"{{closure:shapes.php:{line_of('in an anonymous class')}}}", "in an anonymous class"),
        BURNING,
    )


def test_a_deep_stack_is_whole_up_to_the_limit(driver):
    recursing = at(r"Shop\recurse", "recursing")
    samples = profile(driver, "8.4", "plain", "deep", 900)
    assert_stacks(samples, at(r"Shop\deep", "descending"), f"(?:{recursing};){{900}}{BURNING}")
    driver.kill_all()
    samples = profile(driver, "8.4", "plain", "deep", 2000)
    assert_stacks(samples, f"(?:{recursing};){{1022}}{BURNING}", start=rf"\[truncated]{NATIVE}")


@on("8.4-tracing", lambda version, _: version not in FROM_CONDA)  # whose builds cannot fork
def test_a_forked_child_has_names_from_pages_that_it_never_touched(driver, version, mode):
    frames = [at(r"Shop\forked", "in the child"), rf"Shop\\burn [^;]+{NATIVE}"]
    target = driver.run(999, *php(version, mode, ["posix"]), SHAPES, "forked")["target"]
    whole = ";".join([START, *frames])
    driver.gather(1, lambda s: s.target == target and re.fullmatch(whole, s.user_stack))
    assert_stacks(driver.steady(target, 100), *frames)


@pytest.mark.parametrize(
    ("field", "value", "start"),
    [
        ("caller", 0, rf"\[truncated]{NATIVE}(?:;Shop\\corrupt [^;]+){{1022}}"),
        ("caller", 8, rf"\[truncated]{NATIVE};" + at(r"Shop\corrupt", "corrupted")),
        ("function", 8, rf"{START};{built_in('[unknown PHP function]')}"),
    ],
    ids=["circle", "unmapped caller", "unmapped function"],
)
def test_a_damaged_frame_says_so_and_spares_its_callees(driver, field, value, start):
    samples = profile(driver, "8.2", "plain", "corrupt", field, value, extensions=["ffi"])
    assert_stacks(samples, BURNING, start=start)


@on("8.4-tracing")
def test_a_sleep_that_began_before_profiling_has_its_stack(driver, version, mode):
    with started(*php(version, mode), SHAPES, "waiting", stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == "ready\n"
        target = driver.ask("process", process.pid, 999)["target"]
        driver.ask("waits", target)
        stack = ";".join([START, at(r"Shop\waiting", "sleeping"), built_in("sleep"), ".*;k:.*"])
        driver.gather(2, lambda sample: re.fullmatch(stack, sample.stack))
        driver.ask("remove", target)


IMPOSTOR = """
#include <time.h>
int php_version_id(void) { return VERSION; }
void zend_eval_string(void) { for (volatile int i = 0; i < 1000000; i++); }
int main(void) { while (clock() < CLOCKS_PER_SEC) zend_eval_string(); }
"""


@pytest.mark.parametrize(
    ("number", "name"), [(90102, "PHP 9.1"), (80401, "PHP 8.4 (thread-safe)")], ids=["new", "zts"]
)
def test_an_unknown_build_is_reported_and_keeps_native_frames(tmp_path, number, name):
    """Its prologue is a long one, so the version is read from the process."""
    program, out = tmp_path / "php", tmp_path / "profile.pb.gz"
    options = [f"-DVERSION={number}", "-fpatchable-function-entry=8", "-rdynamic", "-o", program]
    run("cc", "-xc", "-", *options, input=IMPOSTOR)
    result = kiln("record", "--out", out, "--", program)
    assert f"{name} is unsupported, so it shows only native frames" in result.stderr
    assert "zend_eval_string" in by_name(top(out))


if ALL:

    def test_an_old_version_is_reported_and_keeps_native_frames(driver):
        target = driver.run(999, *php("7.3"), "-r", "for (;;);")["target"]
        driver.gather(1, lambda sample: sample.target == target and "execute_ex" in sample.stack)
        wait_for(lambda: driver.problems(target), "a report")
        assert driver.problems(target)[0].startswith("PHP before 7.4 is unsupported")


@on("7.4-plain 8.2-plain 8.4-plain", lambda _, mode: mode == "plain")
def test_the_layout_is_that_of_the_versions_headers(tmp_path, version, mode):
    headers = next(home(version).glob("**/Zend/zend.h")).parent.parent
    folders = [f"-I{each}" for each in (ROOT, headers, headers / "Zend", headers / "main")]
    source, program = ROOT / "tests/runtimes/php_layout.c", tmp_path / "layout"
    run("cc", "-D_GNU_SOURCE", *folders, source, "-o", program)
    row = "".join(run(program).stdout.split()).replace(",}", "}")
    assert row in "".join((ROOT / "agent/runtimes/php/php_layouts.c").read_text().split())
