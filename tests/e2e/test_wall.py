"""Wall-clock and off-CPU profiles, from the real scheduler."""

import re
import time
from collections import Counter
from pathlib import Path

import pytest
from runtimes.python import DEBIAN, SHAPES, SHARES, at
from runtimes.switcher import Comparison
from sampler.driver import Driver, seconds
from sampler.java import CLASSES, java, talking_to
from support.profiles import by_name, top
from support.programs import kiln, needs_program, needs_root, wait_for
from support.recording import recording, started

pytestmark = needs_root


def totals(path):
    return {name: total / 1e9 for name, (_, total) in by_name(top(path)).items()}


def threads_in_futex(pid):
    return sum("futex" in path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/wchan"))


@pytest.fixture(scope="module")
def deadlocked():
    with started(DEBIAN, "-S", SHAPES, "deadlock") as process:
        wait_for(lambda: threads_in_futex(process.pid) == 2, "a deadlock")
        time.sleep(0.1)  # not just a wait for the interpreter's lock
        wait_for(lambda: threads_in_futex(process.pid) == 2, "a deadlock")
        yield process


@pytest.mark.alone
def test_sleeping_functions_have_their_shares_and_no_cpu_time():
    """Reads on until the part of a cycle at either end no longer matters."""
    with Driver() as driver:
        driver.ask("start", 99)
        target = driver.run(99, DEBIAN, "-S", SHAPES, "sleepers", 1000)["target"]
        driver.ask("waits", target)
        driver.gather(1, lambda sample: "sleep_3" in sample.stack)
        driver.steady(target, 1)
        samples, start = Counter(), time.monotonic()

        def shares_match():
            samples.update(driver.collect())
            times = {name: seconds(samples, lambda s, n=name: n in s.stack) for name in SHARES}
            total = sum(times.values())
            return total > 3.8 and all(abs(times[n] / total - SHARES[n]) < 0.02 for n in SHARES)

        wait_for(shares_match, "the shares 3:5:7:9", timeout=30)
        assert seconds(samples) == pytest.approx(time.monotonic() - start, rel=0.2)
        assert seconds(samples, lambda sample: sample.weight == 10**9 // 99) < 0.1


@pytest.mark.parametrize("kind", ["wall", "offcpu"])
def test_an_existing_deadlock_shows_its_stacks_and_full_time(deadlocked, tmp_path, kind):
    path = tmp_path / "profile.pb.gz"
    start = time.monotonic()
    with recording(deadlocked, "--type", kind, "--out", path):
        began = time.monotonic()
        time.sleep(1.5)
        least = time.monotonic() - began
    most = time.monotonic() - start
    found = totals(path)
    assert 2 * least <= top(path)["total"] / 1e9 <= 2 * most
    for name in ("deadlock", "left_then_right"):
        assert found[name] == pytest.approx(found["take_both"] / 2, rel=0.01)
    assert found["take_both"] >= 2 * least


def test_a_sleeping_thread_is_in_every_collection(deadlocked):
    with Driver() as driver:
        driver.ask("start", 99)
        driver.ask("waits", driver.ask("process", deadlocked.pid, 99)["target"])
        stack = rf"(?!\[).*;{at('take_both', 'deadlocked')};.*futex.*"
        driver.gather(2, lambda sample: re.fullmatch(stack, sample.stack))
        for _ in range(3):
            samples = driver.gather(2)
            assert all(re.fullmatch(stack, sample.stack) for sample in samples), samples


def test_with_frame_pointers_an_existing_wait_has_its_time_and_a_reason(deadlocked):
    with Driver() as driver:
        driver.ask("start", 99, "frame-pointers")
        driver.ask("waits", driver.ask("process", deadlocked.pid, 99)["target"])
        samples = driver.gather(4)
        assert all(re.fullmatch(r"\[truncated];.*k:futex_wait.*", s.stack) for s in samples)
        assert driver.status["truncated"]["already_waiting"] == samples.total()


def test_java_threads_that_sleep_or_were_blocked_have_their_methods():
    with Driver() as driver, talking_to(java(17), "-Xmx64m", "-cp", CLASSES, "Shapes") as jvm:
        assert jvm.stdout.readline() == "ready\n"
        driver.ask("start", 99)
        driver.ask("waits", driver.ask("process", jvm.pid, 99)["target"])
        for methods in (r"Shapes\.main .*Thread\.sleep", r"Shapes\.listen .*Scanner\.hasNextLine"):
            driver.gather(3, lambda s, m=methods: re.match(rf"(?!\[).*;{m}.*;k:", s.stack))


NODE_SLEEPERS = """
const cell = new Int32Array(new SharedArrayBuffer(4));
function short() { Atomics.wait(cell, 0, 0, 30); }
function long() { Atomics.wait(cell, 0, 0, 70); }
function stuck() { console.log("ready"); require("fs").readSync(0, Buffer.alloc(1)); }
stuck();
for (;;) { short(); long(); }
"""


@needs_program("node")
def test_javascript_that_was_blocked_or_sleeps_has_its_functions_and_shares(tmp_path):
    command = ["node", "--perf-basic-prof", "--interpreted-frames-native-stack", "-e"]
    own_tmp = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs tmp /tmp && exec "$@"', "sh"]
    with Driver() as driver, talking_to(*own_tmp, *command, NODE_SLEEPERS, cwd=tmp_path) as node:
        assert node.stdout.readline() == "ready\n"
        driver.ask("start", 99)
        driver.ask("waits", driver.ask("process", node.pid, 99)["target"])
        driver.gather(2, lambda s: re.match(r"_start;.*;stuck;readSync [^;]*;.*;k:", s.stack))
        print(file=node.stdin)
        samples = Counter()

        def shares_match():
            samples.update(driver.collect())
            short = seconds(samples, lambda s: re.match("_start;.*;short;", s.stack))
            long = seconds(samples, lambda s: re.match("_start;.*;long;", s.stack))
            return short + long > 1 and abs(long / (short + long) - 0.7) < 0.05

        wait_for(shares_match, "the shares 3:7")


def test_a_cpu_profile_leaves_out_waiting(deadlocked, tmp_path):
    result = kiln(
        "record", "--pid", deadlocked.pid, "--duration=1s", f"--out={tmp_path}/x.pb.gz", status=None
    )
    assert "no samples" in result.stderr


@pytest.mark.alone
@pytest.mark.parametrize(
    "run", [(40000, 5000), (5000, 100000, "apart")], ids=["one CPU", "two CPUs"]
)
def test_heavy_switching_is_sampled_and_still_adds_up(tmp_path, run):
    """The estimate is random, so runs are added until it has converged, as a biased one cannot.

    On two CPUs the waits far outlast a stack walk. bench_wall.py measures those that do not."""
    with Driver() as driver:
        driver.ask("start", 99)
        comparison = Comparison(driver, tmp_path / "report")

        def converged():
            comparison.add_run(*run)
            print("total and share are off by", errors := comparison.errors())
            return max(map(abs, errors)) < 0.1

        wait_for(converged, "total within 10%, with shares within 10 points", timeout=200)
    assert comparison.samples.total() < 1500 * comparison.in_both
