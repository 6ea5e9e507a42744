"""Targets, timers, privileges and bounds, on this kernel."""

import os
import re
import shutil
import subprocess
import sys
import uuid
from collections import Counter
from pathlib import Path

import pytest
from runtimes import python
from sampler.cgroups import hierarchy
from sampler.driver import DRIVER, WORKLOADS, Driver, SamplerError, refusing, seconds, share
from support.programs import needs_root, wait_for
from support.recording import burner_clock

pytestmark = needs_root

BURNER = WORKLOADS / "burner"
CAPABILITIES = ["bpf", "perfmon", "sys_ptrace", "dac_read_search", "checkpoint_restore", "syslog"]


@pytest.fixture
def sampler():
    with Driver() as driver:
        driver.ask("start", 999)
        yield driver
        driver.kill_all()


@pytest.fixture
def pods(request, sampler):
    """A cgroup to make pods' cgroups in."""
    top = hierarchy(getattr(request, "param", 2)) / f"kiln-test-{uuid.uuid4()}"
    top.mkdir()
    yield top
    sampler.kill_all()
    for folder, *_ in os.walk(top, topdown=False):
        os.rmdir(folder)


def add_pod(sampler, folder, frequency):
    folder.mkdir()
    return sampler.ask("cgroup", folder, frequency)["target"]


def start_in(sampler, folder, *command):
    folder.mkdir(parents=True, exist_ok=True)
    return sampler.spawn("sh", "-c", f'echo $$ >{folder}/cgroup.procs; exec "$@"', "-", *command)


@pytest.fixture
def timed_burner():
    """A command, and a function that gives its CPU time."""
    with burner_clock() as (path, clock):
        yield ["env", f"BURNER_CLOCK={path}", BURNER], clock


def gather_with(sampler, count, function):
    """All samples, up to when `count` of them are in `function`."""
    samples = Counter()

    def enough():
        samples.update(sampler.collect())
        return sum(n for sample, n in samples.items() if function in sample.stack) >= count

    wait_for(enough, f"samples in {function}")
    return samples


@pytest.mark.parametrize("pods", [2, 1], ids=["v2", "v1"], indirect=True)
def test_samples_go_to_their_own_pod_and_container(sampler, pods):
    shop, cart = add_pod(sampler, pods / "shop", 999), add_pod(sampler, pods / "cart", 499)
    container = f"cri-containerd-{'0123abcd' * 8}.scope"
    start_in(sampler, pods / "shop" / container / "nested", BURNER, "shop")
    start_in(sampler, pods / "cart" / "app", BURNER, "cart")
    start_in(sampler, pods / "opted-out" / "app", BURNER, "search")
    samples = gather_with(sampler, 50, "cart_heavy") + gather_with(sampler, 50, "shop_heavy")
    seen = {
        (match[1], sample.target, sample.container, sample.weight)
        for sample in samples
        if (match := re.search(r"(shop|cart|search)_(heavy|light)", sample.stack))
    }
    assert seen == {("shop", shop, container, 10**9 // 999), ("cart", cart, "app", 10**9 // 499)}
    assert sampler.status["outside_cpu_seconds"] > 0


@pytest.mark.alone
@pytest.mark.parametrize("frequency", [999, 1999], ids=["base timer", "own timers"])
def test_cpu_time_and_split_match_the_workload(sampler, pods, timed_burner, frequency):
    command, cpu_seconds = timed_burner
    add_pod(sampler, pods / "pod", frequency)
    pid = start_in(sampler, pods / "pod" / "app", *command)
    samples = gather_with(sampler, 1500, "shop_")
    sampler.kill(pid)
    samples += sampler.drain()
    assert seconds(samples) == pytest.approx(cpu_seconds(), rel=0.1)
    assert share(samples, lambda s: "shop_heavy" in s.stack) == pytest.approx(0.7, abs=0.05)
    assert share(samples, lambda s: "shop_light" in s.stack) == pytest.approx(0.3, abs=0.05)
    assert sampler.status["dropped"] == {"ring_full": 0, "queue_full": 0}


@pytest.mark.alone
def test_a_change_of_rate_counts_no_time_twice(sampler, pods, timed_burner):
    command, cpu_seconds = timed_burner
    target = add_pod(sampler, pods / "pod", 999)
    pid = start_in(sampler, pods / "pod" / "app", *command)
    samples = Counter()
    for frequency in (1999, 999, 1499):
        sampler.ask("frequency", target, frequency)
        samples += gather_with(sampler, frequency // 3, "shop_")
    sampler.kill(pid)
    samples += sampler.drain()
    assert {sample.weight for sample in samples} == {10**9 // hz for hz in (999, 1999, 1499)}
    assert seconds(samples) == pytest.approx(cpu_seconds(), rel=0.1)


def test_a_removed_target_only_counts_as_outside(sampler, pods):
    target = add_pod(sampler, pods / "pod", 999)
    start_in(sampler, pods / "pod" / "app", BURNER)
    sampler.gather(10)
    sampler.ask("remove", target)
    sampler.drain()
    before = sampler.status["outside_cpu_seconds"]

    def counted_outside():
        assert not sampler.collect()
        return sampler.status["outside_cpu_seconds"] > before + 0.3

    wait_for(counted_outside, "CPU time outside")
    assert sampler.status["processes"] == 0


def test_a_container_that_has_gone_keeps_its_name_and_functions(sampler, pods):
    target = add_pod(sampler, pods / "pod", 999)
    sampler.wait(start_in(sampler, pods / "pod" / "job", WORKLOADS / "shapes", "brief"))
    (pods / "pod" / "job").rmdir()
    samples = sampler.drain()
    assert {(sample.target, sample.container) for sample in samples} == {(target, "job")}
    assert seconds(samples, lambda sample: sample.user_stack.endswith("spin")) > 0.1


def test_a_process_tree_has_old_and_new_descendants_and_no_others(sampler, tmp_path):
    script = f"""{BURNER} shop 60 & echo $! >{tmp_path}/pids
        until [ -e {tmp_path}/go ]; do sleep 0.05; done
        ({BURNER} cart 60 & echo $! >>{tmp_path}/pids); wait"""
    (tmp_path / "script").write_text(script)
    parent = sampler.spawn("sh", tmp_path / "script")
    sampler.spawn(BURNER, "search")
    wait_for((tmp_path / "pids").exists, "first child")
    try:
        sampler.ask("process", parent, 999)
        (tmp_path / "go").touch()
        samples = gather_with(sampler, 20, "cart_heavy") + gather_with(sampler, 20, "shop_heavy")
    finally:
        subprocess.run(["kill", *(tmp_path / "pids").read_text().split()])
    assert not any("search_" in sample.stack for sample in samples)


def test_a_deleted_and_replaced_binary_keeps_its_names(sampler, tmp_path):
    program = Path(shutil.copy(BURNER, tmp_path / "app"))
    pid = sampler.spawn(program, "billing")
    wait_for(lambda: os.readlink(f"/proc/{pid}/exe") == str(program), "exec")
    program.unlink()
    shutil.copy(WORKLOADS / "shapes", program)
    samples = sampler.steady(sampler.ask("process", pid, 999)["target"], 100)
    assert share(samples, lambda s: re.match("_start;.*;main;serve_request;billing", s.stack)) > 0.9


def test_thread_names_are_bounded(sampler):
    sampler.run(999, "shapes", "rename_often")
    threads = set()

    def past_the_bound():
        threads.update(sample.thread for sample in sampler.collect())
        return "[other]" in threads

    wait_for(past_the_bound, "[other]")
    threads.update(sample.thread for sample in sampler.gather(100))
    assert len(threads) == 256 + 1


def test_binaries_that_come_and_go_are_let_go(sampler, tmp_path):
    programs = [shutil.copy(WORKLOADS / "shapes", tmp_path / f"app-{n}") for n in range(160)]
    for program in programs:
        pid = sampler.run(999, program, "deep", 1)["pid"]
        name = Path(program).name
        sampler.gather(1, lambda sample, name=name: sample.process == name, interval=0.002)
        sampler.kill(pid)

    def settled():
        sampler.collect()
        return sampler.status["processes"] == 0 and sampler.status["binaries"] <= 128

    wait_for(settled, "release of processes and binaries")
    assert len(os.listdir(f"/proc/{sampler.process.pid}/fd")) < 2 * 128 + 64 + 2 * os.cpu_count()


def test_pids_are_right_when_the_node_is_itself_a_container():
    node = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", DRIVER]
    with Driver(node) as sampler:
        sampler.ask("start", 999)
        pod = [shutil.which("unshare"), "--pid", "--fork", "--kill-child", BURNER]
        target = sampler.run(999, *pod)["target"]
        sampler.gather(1, lambda sample: sample.process == "burner")
        samples = sampler.steady(target, 100)
    assert share(samples, lambda sample: re.match("_start;.*;shop_", sample.stack)) > 0.9


def test_a_process_that_the_agent_cannot_see_is_explained(sampler, pods):
    start_in(sampler, pods / "pod" / "app", BURNER)
    with Driver(["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", DRIVER]) as blind:
        blind.ask("start", 999)
        blind.ask("cgroup", pods / "pod", 999)
        blind.gather(10, lambda sample: sample.user_stack == "[truncated]")
        assert "hostPID" in blind.status["warnings"][0]


def with_capabilities(names):
    bounds = ",".join(["-all", *(f"+{name}" for name in names)])
    return Driver(["setpriv", f"--bounding-set={bounds}", "--inh-caps=-all", DRIVER])


def test_the_named_capabilities_are_enough_for_another_users_process():
    command = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    with (
        subprocess.Popen([*command, "cat", "/dev/zero"], stdout=subprocess.DEVNULL) as other,
        with_capabilities(CAPABILITIES) as sampler,
    ):
        try:
            sampler.ask("start", 999)
            sampler.ask("process", other.pid, 999)
            sampler.gather(10, lambda s: re.search("__libc_start_main.*;k:vfs_read", s.stack))
        finally:
            other.kill()
    assert sampler.status["warnings"] == []


@pytest.mark.parametrize("missing", CAPABILITIES[:3])
def test_a_missing_capability_is_named(missing):
    with (
        with_capabilities(set(CAPABILITIES) - {missing}) as sampler,
        pytest.raises(SamplerError, match=rf"^cannot sample without CAP_{missing.upper()}: run as"),
    ):
        sampler.ask("start", 99)


def test_missing_btf_is_named():
    hidden = f"mount -t tmpfs none /sys/kernel/btf && exec {DRIVER}"
    with (
        Driver(["unshare", "--mount", "sh", "-c", hidden]) as sampler,
        pytest.raises(SamplerError, match="/sys/kernel/btf/vmlinux.*CONFIG_DEBUG_INFO_BTF"),
    ):
        sampler.ask("start", 99)


def test_a_kernel_that_can_freeze_gets_frame_pointers_unless_overridden():
    environment = {"LD_PRELOAD": str(WORKLOADS / "uname.so"), "FAKE_RELEASE": "6.2.0-39-generic"}
    with Driver(env=environment) as sampler:
        status = sampler.ask("start", 999)
        assert status["unwinder"] == "frame_pointers"
        assert re.search("6.2.0 can freeze.*--allow-freezing-kernel", status["warnings"][0])
        sampler.run(999, BURNER)
        sampler.gather(10, lambda sample: "main;serve_request;shop_heavy" in sample.stack)
        assert sampler.ask("start", 999, "allow-freezing")["unwinder"] == "tables"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (("cgroup", "/tmp", 99), "/tmp is not a cgroup"),
        (("cgroup", "/no/such", 99), "/no/such: No such file"),
        (("process", 2**22 + 1, 99), "cannot sample process 4194305: No such process"),
        (("process", 2**22 + 1, 0), "cannot sample at 0 Hz: use 1 to 10000"),
        (("frequency", 77, 99), "there is no target 77"),
    ],
)
def test_a_bad_target_is_refused(sampler, command, message):
    with pytest.raises(SamplerError, match=message):
        sampler.ask(*command)


MAPPER = """
import ctypes, os, sys, time
for number in range(2900):
    with open(f"{sys.argv[1]}/{os.getpid()}-{number}", "w+") as file:
        file.truncate(1)
        assert ctypes.CDLL(None).mmap(None, 1, 5, 2, file.fileno(), None) != -1
open(f"{sys.argv[1]}/done-{os.getpid()}", "w").close()
while True:
    sum(range(100_000)), time.sleep(0.01)
"""


def test_a_pod_that_maps_thousands_of_files_leaves_room_for_the_next(sampler, pods, tmp_path):
    (tmp_path / "mapper.py").write_text(MAPPER)
    add_pod(sampler, pods / "greedy", 999)
    command = [sys.executable, tmp_path / "mapper.py", tmp_path]
    pids = [start_in(sampler, pods / "greedy" / "app", *command) for _ in range(3)]

    def refused():
        sampler.collect()
        done = all((tmp_path / f"done-{pid}").exists() for pid in pids)
        return done and sampler.status["binaries"] >= 6144

    wait_for(refused, "the limit", timeout=400)
    assert sampler.status["binaries"] == 6144
    sampler.run(999, "shapes", "deep", 1)
    sampler.gather(5, lambda sample: re.match("_start;.*;deep;recurse;burn", sample.stack))


def test_a_process_that_moves_takes_its_samples_to_its_new_pod(sampler, pods):
    first, second = add_pod(sampler, pods / "first", 999), add_pod(sampler, pods / "second", 999)
    pid = start_in(sampler, pods / "first" / "old", BURNER)
    sampler.steady(first, 10)
    (pods / "second" / "new").mkdir()
    (pods / "second" / "new" / "cgroup.procs").write_text(str(pid))
    sampler.drain()
    assert {(s.target, s.container) for s in sampler.gather(50)} == {(second, "new")}


def test_a_refused_runtime_keeps_its_native_frames_and_its_target_says_why():
    with Driver(env=refusing("python_sample")) as sampler:
        assert sampler.ask("start", 999)["warnings"] == []  # it is loaded when first needed
        target = sampler.run(999, python.DEBIAN, "-S", python.SHAPES, "nested")["target"]
        sampler.gather(20, lambda sample: re.match("_start;.*_PyEval_EvalFrame", sample.stack))
        (problem,) = sampler.problems(target)
        sampler.kill_all()
    assert problem == "Python shows only native frames, since the kernel refused its BPF program"
    (warning,) = sampler.status["warnings"]
    assert re.match(r"there are no Python frames, since the verifier .*\(invalid func", warning)


def test_waits_that_are_refused_leave_cpu_time():
    with Driver(env=refusing("follow_switch")) as sampler:
        sampler.ask("start", 999)
        target = sampler.run(999, BURNER)["target"]
        with pytest.raises(SamplerError, match="^cannot measure time off the CPU: the verifier"):
            sampler.ask("waits", target)
        sampler.gather(10, lambda sample: re.match("_start;.*;shop_heavy", sample.stack))
        sampler.kill_all()
    (warning,) = sampler.status["warnings"]
    assert warning.startswith("cannot measure time off the CPU")
