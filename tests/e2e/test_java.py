"""Java stacks from real JVMs, which are already running when sampling starts."""

import re
from contextlib import contextmanager

import pytest
from sampler.driver import Driver, share
from sampler.java import (
    CLASSES,
    EXACT,
    SHAPES,
    java,
    largest_gap,
    side_by_side,
    talking_to,
    whole_share,
    work,
)
from support.programs import needs_root, wait_for

pytestmark = needs_root

SOURCE = SHAPES.read_text().splitlines()
FREQUENCY = 999
JAVA_MAIN = r"(?!\[truncated]).*;JavaCalls::call_helper[^;]*;Shapes\.main Shapes\.java:\d+;"


def frame(method):
    (line,) = (n for n, text in enumerate(SOURCE, 1) if text.endswith(f"// line: {method}"))
    return re.escape(f"Shapes.{method} Shapes.java:{line}")


CHAIN = JAVA_MAIN + ";".join(map(frame, ("chain", "outer", "inner", "spin")))


@pytest.fixture(scope="module")
def sampler():
    with Driver() as driver:
        driver.ask("start", FREQUENCY)
        yield driver


class Shapes:
    def __init__(self, sampler, process):
        self.sampler, self.process = sampler, process
        self.target = sampler.ask("process", process.pid, FREQUENCY)["target"]

    def profile(self, shape, inside=None, count=300):
        """The main thread's samples, from when it has been seen `inside` a method."""
        print(shape, file=self.process.stdin)
        name = f"Shapes.{inside or shape} "
        self.sampler.gather(20, lambda s: s.target == self.target and name in s.stack)
        self.sampler.steady(self.target, 1)
        return self.sampler.gather(count, lambda s: (s.target, s.thread) == (self.target, "java"))


@contextmanager
def shapes(sampler, version, *flags):
    with talking_to(java(version), "-Xmx64m", *flags, "-cp", CLASSES, "Shapes") as process:
        assert process.stdout.readline() == "ready\n"
        yield Shapes(sampler, process)


@pytest.fixture(scope="module", params=[17, 21])
def version(request):
    return request.param


@pytest.fixture(scope="module")
def jvm(sampler, version):
    with shapes(sampler, version) as running:
        yield running


def assert_stacks(samples, pattern, least=0.97):
    wrong = [sample.stack for sample in samples if not re.match(pattern, sample.stack)]
    assert 1 - share(samples, lambda sample: sample.stack in wrong) >= least, wrong[:5]


def test_a_jvm_with_no_flags_shows_its_methods_and_lines(jvm):
    assert_stacks(jvm.profile("chain"), CHAIN, least=0.9)


@pytest.mark.parametrize(
    "flags",
    [
        ["-Xint"],
        ["-Xbatch", "-XX:TieredStopAtLevel=1"],
        ["-Xbatch", "-XX:-TieredCompilation", "-XX:CompileThreshold=200", "-XX:+UseG1GC"],
    ],
    ids=["interpreter", "c1", "c2"],
)
def test_each_tier_gives_the_same_stack(sampler, version, flags):
    with shapes(sampler, version, *flags) as jvm:
        assert_stacks(jvm.profile("chain"), CHAIN, least=0.9)


def test_stubs_prologues_and_epilogues_keep_their_callers(jvm):
    samples = jvm.profile("calls", count=1000)
    assert_stacks(samples, JAVA_MAIN + r"Shapes\.calls ")
    assert any("[vtable chunks]" in sample.stack for sample in samples)


def test_jni_code_continues_the_java_stack(jvm):
    native = r"Deflater\.deflateBytesBytes [^;]*;Java_java_util_zip_Deflater_deflateBytesBytes"
    assert_stacks(jvm.profile("jni"), JAVA_MAIN + rf"Shapes\.jni .*{native}", least=0.9)


def test_kernel_frames_continue_the_java_stack(jvm):
    pattern = JAVA_MAIN + r"Shapes\.kernel .*FileInputStream\.readBytes .*;k:"
    assert_stacks(jvm.profile("kernel"), pattern, least=0.5)


def test_a_deep_stack_has_every_frame(jvm):
    pattern = JAVA_MAIN + r"Shapes\.deep [^;]*(;Shapes\.descend [^;]*){301};Shapes\.spin "
    assert_stacks(jvm.profile("deep"), pattern, least=0.5)


def test_a_deoptimised_frame_keeps_its_line(sampler, version):
    flags = ["-Xbatch", "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Shapes::doomed"]
    with shapes(sampler, version, *flags) as jvm:
        samples = jvm.profile("deoptimised", inside="undo")
    assert_stacks(samples, JAVA_MAIN + rf"Shapes\.deoptimised [^;]*;{frame('doomed')};.*\.undo ")


def test_reused_memory_never_gives_the_last_tenants_name(sampler, version):
    with shapes(sampler, version, "-XX:+UseSerialGC", "-XX:ReservedCodeCacheSize=4m") as jvm:
        samples = jvm.profile("reuse", count=1000)
    pairs = {re.search(r"host(.) .*Tenant(.)\.|$", sample.stack).groups() for sample in samples}
    assert pairs - {(None, None)} == {("A", "A"), ("B", "B")}
    assert_stacks(samples, JAVA_MAIN)


def test_an_unknown_version_keeps_native_frames_and_is_reported(sampler):
    with shapes(sampler, 25) as jvm:
        (problem,) = wait_for(lambda: sampler.problems(jvm.target), "a problem")
        print("jni", file=jvm.process.stdin)
        samples = sampler.gather(50, lambda s: s.target == jvm.target and "Java_java" in s.stack)
    assert re.match(r"HotSpot 25\S* is unsupported", problem)
    assert not any("Shapes" in sample.stack for sample in samples)


@pytest.mark.alone
def test_self_shares_are_async_profilers_and_stacks_are_whole(sampler, tmp_path):
    with work(21, tmp_path, *EXACT) as jvm:
        ours, theirs = side_by_side(sampler, jvm, "library", 5000)
    assert largest_gap(ours, theirs)[0] <= 3
    assert whole_share(ours) >= 0.97
