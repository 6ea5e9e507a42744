"""Java stacks from real JVMs, which are already running when sampling starts."""

import re
import signal
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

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
from support.programs import ROOT, needs_root, wait_for

pytestmark = needs_root

SOURCE = SHAPES.read_text().splitlines()
FREQUENCY = 999
CRAMPED = ("-XX:+UseSerialGC", "-XX:ReservedCodeCacheSize=4m")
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

    def in_main(self, sample):
        return (sample.target, sample.thread) == (self.target, "java")

    @contextmanager
    def running(self, shape, pattern):
        """Starts once stacks match `pattern`: by then the shape's libraries have been loaded and
        read. Afterwards the JVM is idle."""
        print(shape, file=self.process.stdin)
        self.sampler.gather(20, lambda s: self.in_main(s) and re.match(pattern, s.stack))
        self.sampler.steady(self.target, 1)
        yield
        print("idle", file=self.process.stdin)

    def check(self, shape, pattern, least=0.97, count=300):
        with self.running(shape, pattern):
            assert_stacks(self.sampler.gather(count, self.in_main), pattern, least)

    def cpu_ticks(self):
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return int(fields[11]) + int(fields[12])

    def late_samples(self):
        """Those of a fifth of a second of the JVM's work, during which the agent is stopped."""
        self.sampler.process.send_signal(signal.SIGSTOP)
        try:
            end = self.cpu_ticks() + 20
            wait_for(lambda: self.cpu_ticks() >= end, "work by the JVM", interval=0.02)
        finally:
            self.sampler.process.send_signal(signal.SIGCONT)
        return self.prompt_samples()

    def prompt_samples(self):
        return self.sampler.gather(1, self.in_main)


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
    jvm.check("chain", CHAIN, least=0.9)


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
        jvm.check("chain", CHAIN, least=0.9)


def test_a_name_past_u_ffff_reads_as_in_the_source(sampler, version):
    with talking_to(java(version), ROOT / "tests/workloads/formats/Packer.java", "600") as process:
        process.stdout.readline()
        target = sampler.ask("process", process.pid, FREQUENCY)["target"]
        samples = sampler.gather(5, lambda s: s.target == target and "_pack " in s.stack)
    assert all(";Packer.𠮷田_pack " in sample.stack for sample in samples)


def test_stubs_prologues_and_epilogues_keep_their_callers(jvm):
    pattern = JAVA_MAIN + r"Shapes\.calls "
    with jvm.running("calls", pattern + r".*\[vtable chunks]"):
        assert_stacks(jvm.sampler.gather(1000, jvm.in_main), pattern)


def test_jni_code_continues_the_java_stack(jvm):
    native = r"Deflater\.deflateBytesBytes [^;]*;Java_java_util_zip_Deflater_deflateBytesBytes"
    jvm.check("jni", JAVA_MAIN + rf"Shapes\.jni .*{native}", least=0.9)


def test_kernel_frames_continue_the_java_stack(jvm):
    pattern = JAVA_MAIN + r"Shapes\.kernel .*FileInputStream\.readBytes .*;k:"
    jvm.check("kernel", pattern, least=0.5)


def test_a_deep_stack_has_every_frame(jvm):
    pattern = JAVA_MAIN + r"Shapes\.deep [^;]*(;Shapes\.descend [^;]*){301};Shapes\.spin "
    jvm.check("deep", pattern, least=0.5)


def test_a_deoptimised_frame_keeps_its_line(sampler, version):
    flags = ["-Xbatch", "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Shapes::doomed"]
    with shapes(sampler, version, *flags) as jvm:
        pattern = JAVA_MAIN + rf"Shapes\.deoptimised [^;]*;{frame('doomed')};.*\.undo "
        jvm.check("deoptimised", pattern)


def assert_tenants_are_their_hosts(jvm, shape, take):
    """Takes 1,000 samples, and more until both tenants have been named."""
    samples, pairs = Counter(), set()

    def enough():
        fresh = take()
        samples.update(fresh)
        found = (re.search(r"host(.) .*(?:Tenant|step)(.)", sample.stack) for sample in fresh)
        pairs.update(match.groups() for match in found if match)
        return samples.total() >= 1000 and len(pairs) >= 2

    with jvm.running(shape, JAVA_MAIN + rf"Shapes\.{shape} "):
        wait_for(enough, "names of both tenants", timeout=120, interval=0)
    assert pairs == {("A", "A"), ("B", "B")}
    assert_stacks(samples, JAVA_MAIN)


def test_reused_memory_never_gives_the_last_tenants_name(sampler, version):
    with shapes(sampler, version, *CRAMPED) as jvm:
        assert_tenants_are_their_hosts(jvm, "reuse", jvm.prompt_samples)


@pytest.mark.parametrize(
    ("shape", "flags"),
    [("churn", []), ("reload", []), ("reload", ["-Xint", "-Xshare:off"])],
    ids=["freed-code", "same-class-name", "interpreter"],
)
def test_an_agent_that_is_late_never_gives_the_next_tenants_name(sampler, version, shape, flags):
    with shapes(sampler, version, *CRAMPED, *flags) as jvm:
        assert_tenants_are_their_hosts(jvm, shape, jvm.late_samples)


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
        ours, theirs = side_by_side(sampler, jvm, "library", 10_000)
    assert largest_gap(ours, theirs)[0] <= 3
    assert whole_share(ours) >= 0.97
