"""Java stacks with each collector, archives of classes, virtual threads, and no symbols."""

import os
import shutil
import zipfile

import pytest
from sampler.driver import Driver
from sampler.java import CLASSES, SHAPES, java, talking_to, versions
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
from support.programs import needs_root, run

pytestmark = needs_root

# The flags, and the first and last version that has them.
HEAPS = {
    "serial": ("-XX:+UseSerialGC", 8, 99),
    "parallel": ("-XX:+UseParallelGC", 8, 99),
    "cms": ("-XX:+UseConcMarkSweepGC", 8, 13),
    "g1": ("-XX:+UseG1GC", 8, 99),
    "z": ("-XX:+UseZGC", 11, 99),
    "generational-z": ("-XX:+UseZGC -XX:+ZGenerational", 21, 22),
    "shenandoah": ("-XX:+UseShenandoahGC", 17, 99),
    "compact-headers": ("-XX:+UseG1GC -XX:+UseCompactObjectHeaders", 24, 99),
    "wide-references": ("-XX:+UseG1GC -XX:-UseCompressedOops", 8, 99),
}

# The flags that write an archive and that use it, and the first version that has them.
ARCHIVES = {
    "static": ("-Xshare:dump -XX:SharedArchiveFile=a", "-Xshare:on -XX:SharedArchiveFile=a", 8),
    "dynamic": ("-XX:ArchiveClassesAtExit=a", "-Xshare:on -XX:SharedArchiveFile=a", 17),
    "aot": ("-XX:AOTCacheOutput=a", "-XX:AOTMode=on -XX:AOTCache=a", 25),
}


def with_each_heap(chosen):
    cases = [
        pytest.param(
            version, f"-XX:+UnlockExperimentalVMOptions {flags}".split(), id=f"{version}-{name}"
        )
        for version in chosen
        for name, (flags, first, last) in HEAPS.items()
        if first <= version <= last
    ]
    return pytest.mark.parametrize(("version", "flags"), cases)


@pytest.fixture(scope="module")
def sampler():
    with Driver() as driver:
        driver.ask("start", FREQUENCY)
        yield driver


@with_each_heap(versions(25))
def test_a_collectors_barriers_keep_their_callers(sampler, version, flags):
    with shapes(sampler, version, *flags) as jvm:
        jvm.check("garbage", JAVA_MAIN + r"Shapes\.garbage ", count=500)


@with_each_heap(versions(25, since=21))
def test_a_virtual_thread_has_the_frames_that_it_left_in_the_heap(sampler, version, flags):
    climb = frame("climb")
    frames = rf"[^\[]*;{frame('climber')}(;{climb}){{150}}"
    if "-XX:+UseZGC" in flags:  # which leaves references to what it has moved
        frames = rf"({frames}|[^\[]*\[unread frames of a virtual thread][^\[]*)"
    pattern = (
        rf"(?!\[truncated]).*Continuation\.run {frames};{frame('climb', 'summit')};Shapes\.spin "
    )
    with (
        shapes(sampler, version, ONE_COPY, *flags) as jvm,
        jvm.running("virtual", ".*Shapes.spin "),
    ):
        samples = sampler.gather(
            200, lambda s: s.target == jvm.target and "Shapes.spin " in s.stack
        )
    assert_stacks(samples, pattern)


@pytest.mark.parametrize(
    ("version", "kind"),
    [
        (version, kind)
        for kind, (_, _, first) in ARCHIVES.items()
        for version in versions(first, since=first)
    ],
)
def test_archived_methods_have_their_names(sampler, version, kind, tmp_path):
    """Much of an archive is never touched by the JVM, and so cannot be read by BPF."""
    with zipfile.ZipFile(tmp_path / "work.jar", "w") as jar:
        jar.write(CLASSES / "Work.class", "Work.class")
    write, use = (
        [java(version), "-XX:+UnlockDiagnosticVMOptions", *each.split()]
        for each in ARCHIVES[kind][:2]
    )
    program = ["-Xmx64m", "-cp", "work.jar", "Work", SHAPES]
    run(*write, *program, input="library 1", cwd=tmp_path)
    with talking_to(*use, "-Xint", *program, cwd=tmp_path) as process:
        print("library 1 library 999999", file=process.stdin)
        float(process.stdout.readline())
        target = sampler.ask("process", process.pid, FREQUENCY)["target"]
        sampler.gather(20, lambda s: s.target == target and "Work.library" in s.stack)
        samples = sampler.steady(target, 500)
    assert_stacks(samples, r"(?!.*\[(truncated|unknown))")


def link_or_strip(source, copy):
    """The JVM finds its home from the real paths of these files."""
    if source.endswith(("/java", "/libjli.so", "/libjvm.so")):
        run("strip", "-o", copy, source)
    else:
        os.symlink(source, copy)


@pytest.mark.parametrize("version", [each for each in versions(8) if each <= 25])
def test_a_jvm_with_no_symbols_has_the_same_java_frames(sampler, version, tmp_path):
    home = java(version).parents[1]
    shutil.copytree(
        home, tmp_path / "jdk", copy_function=link_or_strip, ignore_dangling_symlinks=True
    )
    with shapes(sampler, version, program=tmp_path / "jdk/bin/java") as jvm:
        jvm.check("chain", CHAIN.replace("JavaCalls::call_helper", r"[^;]*libjvm\.so@"), least=MOST)
