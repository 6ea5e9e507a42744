"""Processes with more than one runtime, and runtimes that have only their perf map."""

import os
import re
from contextlib import contextmanager
from pathlib import Path

import pytest
from runtimes import mixed, ruby
from runtimes.python import DEBIAN
from runtimes.supported import SUPPORTED
from sampler.driver import Driver, refusing, share
from sampler.java import CLASSES, java, talking_to
from support.programs import needs_root, run, wait_for

pytestmark = needs_root

GENERATOR = """
import ctypes, mmap, os
page = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, 7)
page.write(bytes.fromhex("55 4889e5 ebfe" if os.uname().machine == "x86_64" else
                         "fd7bbfa9 fd030091 00000014"))
address = ctypes.addressof(ctypes.c_char.from_buffer(page))
with open(f"/tmp/perf-{os.getpid()}.map", "w") as names:
    print(f"{address:x} 10 kernel_of_ours", file=names)
def launch():
    ctypes.CFUNCTYPE(None)(address)()
launch()
"""


@pytest.fixture(scope="module")
def sampler():
    with Driver() as driver:
        driver.ask("start", 999)
        yield driver


@contextmanager
def sampled(sampler, *command, **options):
    with talking_to(*command, **options) as process:
        target = sampler.ask("process", process.pid, 999)["target"]
        try:
            yield process, target
        finally:
            sampler.ask("remove", target)
            Path(f"/tmp/perf-{process.pid}.map").unlink(missing_ok=True)


def both(sampler, host, **more):
    command, environment = mixed.command(host)
    return sampled(sampler, *command, env=os.environ | environment | more, cwd=mixed.FOLDER)


def languages(sample):
    """Only Python's and Java's frames have a line."""
    return re.findall(r"(?:^|;)([^; ]+) [^; ]+:\d+", sample.stack)


@pytest.mark.parametrize("host", mixed.HOSTS)
def test_python_and_java_frames_are_in_their_order(sampler, host):
    leaves = [[*mixed.callers(host), leaf] for leaf in ("burn", "Guest.spin")]
    with both(sampler, host) as (_, target):
        for leaf in leaves:
            sampler.gather(1, lambda s, leaf=leaf: s.target == target and languages(s) == leaf)
        sampler.steady(target, 1)
        working = re.compile(r";(burn|Guest\.spin) ")
        samples = sampler.gather(300, lambda s: s.target == target and working.search(s.stack))
        assert sampler.problems(target) == []
        assert sampler.status["runtimes"].keys() >= {"HotSpot", "Python"}
    assert share(samples, lambda s: languages(s) in leaves and s.stack[0] != "[") >= 0.97, samples


def test_a_blocked_thread_has_the_frames_of_both(sampler):
    """It blocks before waits are wanted, so only a scan can walk it."""
    with both(sampler, "python", BLOCK="1") as (process, target):
        assert process.stdout.readline() == "blocked\n"
        sampler.ask("waits", target)
        whole = mixed.callers("python")
        sampler.gather(
            1, lambda s: s.weight > 10**7 and languages(s) == whole and s.stack[0] != "["
        )
    assert sampler.status["warnings"] == []


def test_a_kernel_that_refuses_the_walker_for_both_leaves_java():
    with Driver(env=refusing("mixed_sample")) as sampler:
        sampler.ask("start", 999)
        with both(sampler, "python") as (_, target):
            sampler.gather(20, lambda s: languages(s) == ["Guest.middle", "Guest.python"])
            (warning,) = sampler.status["warnings"]
    assert "there are no frames of a process's second runtime" in warning


def test_code_that_python_generates_is_named_from_its_perf_map(sampler):
    with sampled(sampler, DEBIAN, "-c", GENERATOR) as (_, target):
        whole = r"[^[].*;<module> \S+;launch \S+;.*;kernel_of_ours$"
        sampler.gather(20, lambda s: s.target == target and re.match(whole, s.stack))


def test_a_jvm_that_cannot_be_read_is_named_from_its_perf_map():
    """Frame-pointer mode reads no JVM, and so takes the path of a version that is unknown."""
    command = [java(17), "-XX:+PreserveFramePointer", "-cp", CLASSES, "Shapes", "chain"]
    with Driver() as sampler:
        sampler.ask("start", 999, "frame-pointers")
        with sampled(sampler, *command) as (process, target):

            def named():
                run(java(17).with_name("jcmd"), process.pid, "Compiler.perfmap", status=None)
                samples = sampler.gather(100, lambda s: s.target == target)
                return any(re.search(r"Shapes\.\w+\(", s.stack) for s in samples)

            assert process.stdout.readline() == "ready\n"
            wait_for(named, "a method from the map", timeout=300)
            assert sampler.problems(target) == [
                "HotSpot shows only native frames in frame-pointer mode"
            ]


RUBY_CALLS_PYTHON = """
require "fiddle"
def call(name, *texts) = Fiddle::Function.new(PYTHON[name], texts.map { :voidp }, :int).call(*texts)
def host = call("PyRun_SimpleString", "def guest():\\n while True: pass\\nguest()")
PYTHON = Fiddle.dlopen(ARGV[0])
call("Py_Initialize")
host
"""


def test_two_interpreters_frames_are_in_their_order(sampler):
    command = ruby.interpreter("3.3"), "-e", RUBY_CALLS_PYTHON, mixed.LIBPYTHON
    order = (
        r"[^[].*;<main> \S+;Object#host \S+;Object#call .*;ffi_call;.*;<module> \S+;guest [^;]+$"
    )
    with sampled(sampler, *command, env=os.environ | mixed.EMBEDDING) as (_, target):
        sampler.gather(100, lambda s: s.target == target and re.match(order, s.stack))


@pytest.mark.parametrize(
    "name, version", [("Node.js", "24"), ("Ruby", "3.3"), ("PHP", "8.4"), (".NET", "10")]
)
def test_a_runtime_keeps_its_frames_beside_a_python_that_it_never_runs(sampler, name, version):
    (runtime,) = (it for it in SUPPORTED if (it.name, it.version) == (name, version))
    preload = os.environ | {"LD_PRELOAD": str(mixed.LIBPYTHON)}
    with sampled(sampler, *runtime.command(), "cpu", env=preload) as (_, target):
        for function in (runtime.heavy, runtime.light):
            whole = rf"[^[].*;{re.escape(function)} "
            sampler.gather(20, lambda s, w=whole: s.target == target and re.match(w, s.stack))
        assert len(sampler.status["runtimes"]) > 1 and "Python" in sampler.status["runtimes"]
