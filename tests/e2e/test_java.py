"""Java stacks from real JVMs, which are already running when sampling starts."""

import re
from collections import Counter

import pytest
from sampler.driver import Driver
from sampler.java import (
    CLASSES,
    EXACT,
    java,
    largest_gap,
    side_by_side,
    talking_to,
    versions,
    whole_share,
    work,
)
from sampler.java_shapes import (
    CHAIN,
    FREQUENCY,
    JAVA_MAIN,
    MOST,
    ONE_COPY,
    assert_stacks,
    frame,
    shapes,
)
from support.programs import ROOT, needs_root, wait_for

pytestmark = needs_root

CRAMPED = ("-XX:+UseSerialGC", "-XX:ReservedCodeCacheSize=4m")


@pytest.fixture(scope="module")
def sampler():
    with Driver() as driver:
        driver.ask("start", FREQUENCY)
        yield driver


@pytest.fixture(scope="module", params=versions(8, 25))
def version(request):
    return request.param


@pytest.fixture(scope="module")
def jvm(sampler, version):
    with shapes(sampler, version) as running:
        yield running


def test_a_jvm_with_no_flags_shows_its_methods_and_lines(jvm):
    jvm.check("chain", CHAIN, least=MOST)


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
    with shapes(sampler, version, *EXACT, *flags) as jvm:
        jvm.check("chain", CHAIN, least=MOST)


@pytest.mark.parametrize("version", versions(17, since=11))
def test_a_name_past_u_ffff_reads_as_in_the_source(sampler, version):
    with talking_to(
        java(version), "-Dfile.encoding=UTF-8", ROOT / "tests/workloads/formats/Packer.java", "600"
    ) as process:
        process.stdout.readline()
        target = sampler.ask("process", process.pid, FREQUENCY)["target"]
        samples = sampler.gather(5, lambda s: s.target == target and "_pack " in s.stack)
    assert all(";Packer.𠮷田_pack " in sample.stack for sample in samples)


def test_stubs_prologues_and_epilogues_keep_their_callers(jvm):
    pattern = JAVA_MAIN + r"Shapes\.calls "
    with jvm.running("calls", pattern + r".*\[vtable chunks]"):
        assert_stacks(jvm.sampler.gather(1000, jvm.in_main), pattern)


def test_jni_code_continues_the_java_stack(jvm):
    native = r"Deflater\.deflateBytes\w* [^;]*;Java_java_util_zip_Deflater_deflateBytes"
    jvm.check("jni", JAVA_MAIN + rf"Shapes\.jni .*{native}", least=0.9)


def test_kernel_frames_continue_the_java_stack(jvm):
    pattern = JAVA_MAIN + r"Shapes\.kernel .*FileInputStream\.readBytes .*;k:"
    jvm.check("kernel", pattern, least=0.5)


def test_a_deep_stack_has_every_frame(sampler, version):
    pattern = JAVA_MAIN + r"Shapes\.deep [^;]*(;Shapes\.descend [^;]*){301};Shapes\.spin "
    with shapes(sampler, version, ONE_COPY) as jvm:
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


def test_an_unsupported_version_keeps_native_frames_and_is_reported(sampler):
    with talking_to(java(7), "-cp", CLASSES, "Split", "cpu") as process:
        assert process.stdout.readline() == "ready\n"
        target = sampler.ask("process", process.pid, FREQUENCY)["target"]
        (problem,) = wait_for(lambda: sampler.problems(target), "a problem")
        samples = sampler.gather(50, lambda sample: sample.target == target)
    assert re.match(r"Java 7 \(HotSpot 24\S*\) is unsupported", problem)
    assert not any("Split." in sample.stack for sample in samples)


@pytest.mark.alone
def test_self_shares_are_async_profilers_and_stacks_are_whole(sampler, tmp_path):
    with work(21, tmp_path, *EXACT) as jvm:
        ours, theirs = side_by_side(sampler, jvm, "library", 10_000)
    assert largest_gap(ours, theirs)[0] <= 3
    assert whole_share(ours) >= 0.99
