""".NET stacks from real processes, against the runtime's own traces of them."""

import itertools
import re
import shutil
import signal
from collections import Counter

import pytest
from sampler.dotnet import (
    ENVIRONMENT,
    FREQUENCY,
    OPTIMISED,
    PROGRAMS,
    command,
    has_trace,
    home,
    methods_of,
    shapes,
    versions,
)
from sampler.driver import Driver
from sampler.java import talking_to
from sampler.meters import process_clock
from support.programs import kiln, needs_root, wait_for
from support.recording import top

pytestmark = needs_root

SHAPES = ["chain", "looping", "large", "deep", "generic", "precompiled", "iterator", "async"]
SHAPES += ["native", "emitted", "collectible", "bytes"]

# From .NET 9 on, these have an assembly's code take the addresses of one that was unloaded at once,
# and not only when a large reserve has run out. A dynamic method's always does.
CRAMPED = ["/usr/bin/prlimit", f"--as={16 << 30}"]
NO_RESERVE = {"DOTNET_InitialExecMemoryPercent": "0", "DOTNET_GCHeapHardLimit": "10000000"}

# A root with the system's libraries, the runtime at /dotnet and the programs at /app.
CONTAINER = """
mount -t tmpfs -o mode=755 root "$0" && cd "$0" && mkdir usr dotnet app proc dev
ln -s usr/lib usr/lib64 .
mount -o bind,ro /usr usr && mount -o bind,ro "$1" dotnet && mount -o bind,ro "$2" app
mount -t proc proc proc && touch dev/urandom && mount --bind /dev/urandom dev/urandom
mount -o remount,ro "$0"
exec chroot --userspec=65534:65534 . /dotnet/dotnet /app/Shapes.dll
"""


@pytest.fixture(scope="module")
def sampler():
    with Driver() as driver:
        driver.ask("start", FREQUENCY)
        yield driver


@pytest.fixture(scope="module", params=versions("8", "9", "10"))
def version(request):
    return request.param


def without_lines(frames):
    return [frame.rpartition(":")[0] + ":0" for frame in frames]


@pytest.mark.parametrize("variables", [{}, OPTIMISED], ids=["tiered", "optimised"])
def test_each_shape_has_the_runtimes_own_methods_and_lines(sampler, version, variables):
    with shapes(sampler, *command(version, "Shapes"), **variables) as program:
        stacks = {shape: program.check(shape) for shape in SHAPES}
        assert sampler.problems(program.target) == []
    assert re.search(r"Shapes\.Native [^;]*;.*qsort_r;.*;Kiln\.Shapes\.Compare ", stacks["native"])
    assert ";Kiln.Shapes.Box<T>.Lid<U>.Open<V> Shapes.cs:" in stacks["generic"]
    assert ";Kiln.Orders.Price<T> Shapes.cs:" in stacks["async"]
    assert ";System.Collections.Generic.List<T>.Sort .:0;" in stacks["precompiled"]
    assert re.search(r";Apple\.Work Plugin\.cs:[1-9]", stacks["bytes"])


def test_a_handler_runs_above_the_method_that_threw(sampler, version):
    with shapes(sampler, *command(version, "Shapes")) as program:
        trace, stack = program.start("catch"), program.stack()
    found = methods_of(stack)
    assert not stack.startswith("[truncated]")
    assert [name for name, _ in (frame.split(":") for frame in found[:3])] == [
        f"Kiln.Shapes.{name}" for name in ("Main", "Catching", "Throw")
    ]
    # The runtime gives the handler the line that threw.
    assert found[-5].startswith("Kiln.Shapes.Catching:") and found[-5] != found[1]
    assert [found[1], *found[-4:-1]] == trace[-5:-1]


def test_a_process_in_a_container_is_read_as_it_runs(sampler, version, tmp_path):
    isolated = ["/usr/bin/unshare", "--mount", "--pid", "--kill-child", "sh", "-ec", CONTAINER]
    words = [*isolated, tmp_path, home(version), PROGRAMS]
    with shapes(sampler, *words, first="chain", PATH="/usr/sbin:/usr/bin") as program:
        assert has_trace(program.stack(), program.first_trace)
        assert not any(frame.endswith(":0") for frame in program.first_trace)


@pytest.mark.parametrize("version", versions("10"))
def test_a_thread_that_was_already_waiting_has_its_methods(version, tmp_path):
    """Listen waits throughout for input, and the main thread sleeps and wakes."""
    out = tmp_path / "wall.pb.gz"
    seconds = (2**power for power in itertools.count(1))  # each recording builds its tables anew
    with talking_to(*command(version, "Shapes"), env=ENVIRONMENT) as process:
        print("sleeping", file=process.stdin)
        assert "Kiln.Shapes.Stay" in process.stdout.readline()

        def recorded():
            kiln(
                "record",
                "--pid",
                process.pid,
                "--type=wall",
                f"--duration={next(seconds)}s",
                "--out",
                out,
            )
            names = {row["name"] for row in top(out)["functions"]}
            return {"Kiln.Shapes.Main", "Kiln.Shapes.Listen", "Kiln.Shapes.Middle"} <= names

        wait_for(recorded, "the waiting threads' methods", timeout=300)


def test_another_builds_pdb_gives_no_lines(sampler, tmp_path):
    for name in ("Shapes.dll", "Shapes.runtimeconfig.json"):
        shutil.copy(PROGRAMS / name, tmp_path)
    shutil.copy(PROGRAMS / "Split.pdb", tmp_path / "Shapes.pdb")
    with shapes(sampler, home("10") / "dotnet", tmp_path / "Shapes.dll") as program:
        found = methods_of(program.check("chain"))
    assert found == without_lines(found)


def test_a_single_file_program_has_its_methods(sampler):
    home("8")
    with shapes(sampler, PROGRAMS / "single/Shapes") as program:
        for shape in ("precompiled", "async"):
            program.check(shape)


def plugins_by_visitor(samples):
    """Counts which plugin's code each visitor has called, directly or through a delegate."""
    counts = Counter()
    for sample, count in samples.items():
        pattern = r"Shapes\.Visit(Apple|Lemon) [^;]*;Kiln\.Shapes\.Visit [^;]*;"
        if found := re.search(pattern + r"((?:Apple|Lemon)\.\w+|\[unknown)", sample.stack):
            counts[found[1], found[2]] += count
    return counts


def test_freed_code_never_gets_the_name_of_what_took_its_place(sampler, version):
    right = {(name, f"{name}.{it}") for name in ("Apple", "Lemon") for it in ("Work", "Emitted")}
    counts = Counter()

    def seen_all(late):
        if late:
            sampler.process.send_signal(signal.SIGSTOP)
            try:
                end = process_clock(program.process.pid) + 0.3
                wait_for(lambda: process_clock(program.process.pid) >= end, "CPU time", timeout=300)
            finally:
                sampler.process.send_signal(signal.SIGCONT)
        counts.update(plugins_by_visitor(sampler.gather(50)))
        if late:
            return counts["Apple", "[unknown"] >= 10
        return all(counts[pair] >= 10 for pair in right)

    with shapes(sampler, *CRAMPED, *command(version, "Shapes"), **NO_RESERVE) as program:
        program.start("churn")
        wait_for(lambda: seen_all(False), "each plugin's names", timeout=300)
        counts.subtract({("Apple", "[unknown"): counts["Apple", "[unknown"]})
        wait_for(lambda: seen_all(True), "samples of code that has gone", timeout=300)
    assert {pair for pair in counts if pair[1] != "[unknown"} == right


def test_an_unsupported_version_keeps_its_native_frames_and_says_so(sampler):
    with talking_to(*command("6", "OldSplit"), "cpu", env=ENVIRONMENT) as process:
        assert process.stdout.readline() == "ready\n"
        target = sampler.ask("process", process.pid, FREQUENCY)["target"]
        wait_for(lambda: ".NET 6 is unsupported" in str(sampler.problems(target)), "report", 300)
        samples = sampler.steady(target, 30)
    assert any("coreclr_execute_assembly" in sample.stack for sample in samples)
    assert not any("Split.Spend" in sample.stack for sample in samples)
