"""A container's FUSE mount whose server has stopped, beside a healthy container."""

import re
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from sampler import meters
from sampler.driver import WORKLOADS, Driver
from sampler.java import talking_to
from support.programs import needs_program, needs_root, run, wait_for

pytestmark = [needs_root, needs_program("bindfs")]


@contextmanager
def fuse(served, mount_point):
    """Gives the server, and the words that run a command where it is mounted."""
    with subprocess.Popen(["unshare", "--mount", "bindfs", "-f", served, mount_point]) as server:
        try:
            mounts = Path(f"/proc/{server.pid}/mounts")
            wait_for(lambda: str(mount_point) in mounts.read_text(), "the mount")
            yield server, ["nsenter", f"--target={server.pid}", "--mount"]
        finally:
            server.kill()


@contextmanager
def container(folder, mount_point):
    """Runs /app/jit in a root where `mount_point` is FUSE. Gives its PID and the FUSE server."""
    root = folder / "root"
    for name in ("app", "tmp", "usr/lib/debug"):
        (root / name).mkdir(parents=True)
    run("strip", "--strip-debug", WORKLOADS / "jit", "-o", root / "app/jit")
    (root / mount_point).rename(folder / "served")
    (root / mount_point).mkdir()
    with (
        fuse(folder / "served", root / mount_point) as (server, inside),
        talking_to(*inside, "chroot", root, "/app/jit") as jit,
    ):
        try:
            wait_for(lambda: "10000000-" in Path(f"/proc/{jit.pid}/maps").read_text(), "JIT")
            tmp = folder / "served" if mount_point == "tmp" else root / "tmp"
            (tmp / f"perf-{jit.pid}.map").write_text("10000000 6 generated\n")
            yield jit.pid, server
        finally:
            server.kill()  # first, so that nothing waits for it


def wait_for_whole_stacks(sampler, target):
    sampler.gather(5, lambda s: s.target == target and re.match("_start;.*main;generated", s.stack))


def assert_a_new_program_is_profiled(sampler):
    started = sampler.run(999, "shapes", "deep", 1)
    sampler.gather(5, lambda sample: re.match("_start;.*;deep;recurse;burn", sample.stack))
    sampler.kill(started["pid"])


@pytest.mark.parametrize("mount_point", ["app", "tmp", "usr/lib/debug"])
def test_others_are_profiled_meanwhile_and_the_container_afterwards(tmp_path, mount_point):
    with Driver() as sampler, container(tmp_path, mount_point) as (pid, server):
        sampler.ask("start", 999)
        server.send_signal(signal.SIGSTOP)
        target = sampler.ask("process", pid, 99)["target"]
        assert_a_new_program_is_profiled(sampler)
        counted = 'kiln_agent_symbol_problems_total{reason="mount_hung"} 1'
        assert (counted in sampler.ask("metrics")["text"]) == (mount_point == "app")
        server.send_signal(signal.SIGCONT)
        wait_for_whole_stacks(sampler, target)


@pytest.mark.parametrize("mount_point", ["app", "tmp"])
def test_files_that_were_in_use_can_be_let_go(tmp_path, mount_point):
    with Driver() as sampler, container(tmp_path, mount_point) as (pid, server):
        sampler.ask("start", 999)
        wait_for_whole_stacks(sampler, sampler.ask("process", pid, 99)["target"])
        server.send_signal(signal.SIGSTOP)
        assert_a_new_program_is_profiled(sampler)
        sampler.ask("start", 999)  # frees the sampler, and starts new children
        assert_a_new_program_is_profiled(sampler)


def is_stuck_in_a_scan(pid):
    stacks = map(meters.read, Path(f"/proc/{pid}/task").glob("*/stack"))
    copying = re.compile("bpf_copy_from_user_task|process_vm_r")  # the second before Linux 5.18
    return any(copying.search(stack) and "filemap_fault" in stack for stack in stacks)


def warns_of_a_stuck_scan(sampler):
    sampler.collect()
    return any("waiting threads is stuck" in line for line in sampler.status["warnings"])


@pytest.mark.parametrize("ending", ["target", "sampler"])
def test_a_stuck_scan_for_waiting_threads_stalls_nothing_else(tmp_path, ending):
    for name in ("served", "mount"):
        (tmp_path / name).mkdir()
    with (
        Driver() as sampler,
        fuse(tmp_path / "served", tmp_path / "mount") as (server, inside),
        talking_to(*inside, WORKLOADS / "paged-out", tmp_path / "mount/stack") as sleeper,
    ):
        try:
            assert sleeper.stdout.readline() == "ready\n"
            sampler.ask("start", 999)
            server.send_signal(signal.SIGSTOP)
            sampler.ask("waits", target := sampler.ask("process", sleeper.pid, 99)["target"])
            wait_for(lambda: (sampler.collect(), is_stuck_in_a_scan(sampler.process.pid))[1], "it")
            sampler.ask(*(["remove", target] if ending == "target" else ["start", 999]))
            assert_a_new_program_is_profiled(sampler)
            if ending == "target":
                wait_for(lambda: warns_of_a_stuck_scan(sampler), "a warning", interval=0.5)

            server.send_signal(signal.SIGCONT)
            sampler.ask("waits", sampler.ask("process", sleeper.pid, 99)["target"])
            sampler.gather(1, lambda sample: ";sleep_for_ever;" in sample.stack)
            assert not warns_of_a_stuck_scan(sampler)
        finally:
            server.kill()
