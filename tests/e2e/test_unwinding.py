"""Whole stacks from programs with no frame pointers, on this kernel and on Debian's under qemu."""

import os
import re
import uuid
from collections import Counter

import pytest
from runtimes import python
from sampler import guest
from sampler.cgroups import hierarchy
from sampler.driver import Driver, share
from support.programs import wait_for

# Beside the clusters, an emulated kernel can take minutes to boot and to build its first tables.
pytestmark = pytest.mark.timeout(900)

# See guest.named. Unless machines are chosen, the tests marked `slice` also run on the oldest
# kernel, and on one that is locked down.
CHOSEN = os.environ.get("KILN_TEST_MACHINES", "").split()
MACHINES = CHOSEN or ["host", "amd64"]
SLICED_MACHINES = [] if CHOSEN else ["bullseye", "amd64,lockdown=confidentiality"]

# libc's inner functions have names only where its debug file is installed.
ANY = r"(?:[^;]+;)*?"
MAIN = rf"_start;{ANY}main"
THREAD = r"(?!\[truncated])[^;]+(?:;[^;]+)+?"
BURN = r"burn(;spin)?"


def pytest_generate_tests(metafunc):
    more = SLICED_MACHINES if metafunc.definition.get_closest_marker("slice") else []
    metafunc.parametrize("machine", MACHINES + more, indirect=True, scope="module")


@pytest.fixture(scope="module")
def machine(request, tmp_path_factory):
    if request.param == "host":
        if os.geteuid() != 0:
            pytest.skip("needs root")
        driver = Driver()
        driver.frequency, driver.count = 999, 100
    else:
        chosen = guest.named(request.param)
        if not guest.can_boot(chosen):
            pytest.skip("needs qemu and Debian's kernel")
        driver = guest.boot(chosen, tmp_path_factory.mktemp("guest"))
        driver.frequency, driver.count = 199, 30
    driver.name = request.param
    driver.mode = None
    with driver:
        yield driver


def start(machine, *mode):
    if machine.mode != mode:
        machine.status = machine.ask("start", machine.frequency, *mode)
        machine.mode = mode
    yield machine
    machine.kill_all()


@pytest.fixture
def tables(machine):
    yield from start(machine)


@pytest.fixture
def frame_pointers(machine):
    yield from start(machine, "frame-pointers")


def profile(machine, *command, inside="burn", frequency=None):
    """Samples from when the workload has got to a stack that holds the pattern `inside`."""
    target = machine.run(frequency or machine.frequency, *command)["target"]
    machine.gather(1, lambda sample: sample.target == target and re.search(inside, sample.stack))
    return machine.steady(target, machine.count)


def profile_deep(machine, build, depth):
    """In a starved guest a long walk can outlast the timer's period, and then little else runs."""
    return profile(machine, build, "deep", depth, frequency=machine.frequency // 10)


def those_in(machine, pattern, count=10):
    """More samples of the running workload, of only the stacks that hold the pattern."""
    return machine.gather(count, lambda sample: re.search(pattern, sample.stack))


def assert_stacks(samples, pattern):
    wrong = [sample.stack for sample in samples if not re.fullmatch(pattern, sample.user_stack)]
    assert samples and not wrong, wrong[:5]


@pytest.mark.slice
def test_tables_are_used(tables):
    assert tables.status["unwinder"] == "tables"
    assert tables.status["warnings"] == []
    assert tables.name != "amd64" or re.fullmatch(r"6\.1\.[1-9]\d+", tables.status["kernel"])
    assert tables.name != "bullseye" or tables.status["kernel"].startswith("5.10.")


@pytest.mark.parametrize("build", ["shapes", "shapes-static", "shapes-debug-frame", "shapes-fp"])
def test_every_frame_of_a_deep_stack_is_found(tables, build):
    assert_stacks(profile_deep(tables, build, 600), rf"{MAIN};deep;(recurse;){{600}}{BURN}")


def test_a_stack_past_the_depth_limit_says_so(tables):
    samples = profile_deep(tables, "shapes", 2000)
    assert_stacks(samples, rf"\[truncated];(recurse;){{1022,1023}}{BURN}")
    assert tables.status["truncated"]["too_deep"] >= samples.total()
    metrics = tables.ask("metrics")["text"]
    assert re.search(r'kiln_agent_stacks_truncated_total\{reason="too_deep"} [1-9]', metrics)


@pytest.mark.slice
def test_huge_variable_and_realigned_frames(tables):
    assert_stacks(profile(tables, "shapes", "large"), rf"{MAIN};large;realigned;{BURN}")


@pytest.mark.parametrize("stack", [(), ("alternate",)], ids=["same stack", "alternate stack"])
def test_a_signal_handler_shows_what_it_interrupted(tables, stack):
    samples = profile(tables, "shapes", "interrupted", *stack, inside="handler")
    assert_stacks(samples, rf"{MAIN};interrupted;{ANY}[^;]+;handler;{BURN}")


@pytest.mark.slice
def test_python_frames_have_their_lines(tables):
    profile(tables, python.DEBIAN, "-S", python.SHAPES, "nested", inside="burn shapes")
    assert_stacks(those_in(tables, python.at("burn", "burning")), python.NESTED)


@pytest.mark.slice
def test_a_python_deadlock_that_is_older_than_its_target_has_whole_stacks(tables):
    pid = tables.spawn(python.DEBIAN, "-S", python.SHAPES, "deadlock")
    stuck = python.at("take_both", "deadlocked")
    for _ in range(2):  # the first target only shows that the threads have got there
        target = tables.ask("process", pid, tables.frequency)["target"]
        tables.ask("waits", target)
        main = rf"{python.START};deadlock \S+;{stuck}"
        other = rf"{THREAD};left_then_right \S+;{stuck}"
        for stack in (main, other):
            tables.gather(2, lambda s, t=target, p=stack: s.target == t and re.match(p, s.stack))
        tables.ask("remove", target)
        tables.drain()


@pytest.mark.slice
def test_a_wait_has_the_stack_of_its_switch(tables):
    target = tables.run(tables.frequency, "burner", "shop", 0, 10)["target"]
    tables.ask("waits", target)
    assert_stacks(those_in(tables, "^_start.*nanosleep.*k:__schedule$"), rf"{MAIN};.*sleep\w*")
    tables.ask("remove", target)


def test_the_vdso_is_unwound(tables):
    samples = profile(tables, "shapes", "read_clock", inside="read_clock")
    assert_stacks(samples, rf"{MAIN};read_clock(;.*)?")
    in_vdso = those_in(tables, r"clock_gettime;(?!k:)")
    assert_stacks(in_vdso, rf"{MAIN};read_clock;\w*clock_gettime;.+")


def test_a_sample_in_the_kernel_has_both_stacks(tables):
    samples = profile(tables, "shapes", "read_zeros", inside="read_zeros")
    assert_stacks(samples, rf"{MAIN};read_zeros(;.*)?")
    assert_stacks(those_in(tables, ";k:vfs_read"), rf"{MAIN};read_zeros;{ANY}\w*read\w*")


def test_plt_stubs_are_unwound(tables):
    samples = profile(tables, "shapes", "call_library", inside="call_library;ffs$")
    assert_stacks(samples, rf"{MAIN};call_library(;[^;]+)?")
    in_stub = those_in(tables, r"(plt|shapes@[^;]+)$", count=3)
    assert_stacks(in_stub, rf"{MAIN};call_library;[^;]+")


def test_a_callback_shows_the_library_that_called_it(tables):
    samples = profile(tables, "shapes", "call_back", inside="call_back")
    assert_stacks(samples, rf"{MAIN};call_back(;.+)?")
    through_libc = rf"{MAIN};call_back;{ANY}[^;]*qsort[^;]*;{ANY}compare;spin"
    assert_stacks(those_in(tables, "spin$"), through_libc)


def test_a_library_loaded_where_another_was_has_its_own_frames(tables):
    libraries = f"{tables.workloads}/first.so,{tables.workloads}/second.so"
    samples = profile(tables, "shapes", "load", libraries, inside="second_work")
    assert_stacks(samples, rf"{MAIN};load(;plugin_enter(;second_work)?)?")


def test_threads_reach_their_entry_point_under_their_own_names(tables):
    profile(tables, "shapes", "threads")
    for name in ("worker-a", "worker-b"):
        samples = tables.gather(10, lambda s, name=name: s.thread == name and "burn" in s.stack)
        assert_stacks(samples, rf"{THREAD};worker;{BURN}")
        assert {sample.process for sample in samples} == {"shapes"}


def test_threads_outlive_the_first(tables):
    started = tables.run(tables.frequency, "shapes", "threads", "main exits")
    first_has_exited = f"until grep -q zombie /proc/{started['pid']}/status; do sleep 0.1; done"
    tables.wait(tables.spawn("sh", "-c", first_has_exited))
    assert_stacks(tables.steady(started["target"], tables.count), rf"{THREAD};worker;{BURN}")


def test_a_process_whose_first_thread_exited_before_profiling_began(tables):
    pid = tables.spawn(f"{tables.workloads}/shapes", "threads", "main exits")
    first_has_exited = f"until grep -q zombie /proc/{pid}/status; do sleep 0.1; done"
    tables.wait(tables.spawn("sh", "-c", first_has_exited))
    target = tables.ask("process", pid, tables.frequency)["target"]
    assert_stacks(tables.steady(target, tables.count), rf"{THREAD};worker;{BURN}")


def assert_vfork_keeps_its_callers(machine, build):
    profile(machine, build, "spawn_often", inside="spawn_often")
    assert_stacks(those_in(machine, r"vfork;k:"), rf"{MAIN};spawn_often;\w*vfork")


def test_vfork_keeps_its_callers(tables):
    assert_vfork_keeps_its_callers(tables, "shapes")


def test_musls_vfork_keeps_its_callers(tables):
    assert_vfork_keeps_its_callers(tables, "shapes-musl-static")


def test_a_forked_child_has_its_parents_tables(tables):
    assert_stacks(profile(tables, "shapes", "forked"), rf"{MAIN};forked;{BURN}")


def test_exec_replaces_the_tables(tables):
    command = f"exec {tables.workloads}/shapes-static deep 3"
    samples = profile(tables, "/bin/sh", "-c", command)
    assert_stacks(samples, rf"{MAIN};deep;(recurse;){{3}}{BURN}")


def test_generated_code_is_crossed_by_its_frame_pointer(tables):
    samples = profile(tables, "shapes", "generated")
    assert_stacks(samples, rf"{MAIN};generated;\[anon]@\+[0-9a-f]+;{BURN}")


def test_a_stripped_binary_keeps_its_build_id_and_offsets(tables):
    own = r"/\S*/shapes-stripped@[0-9a-f]{40}\+[0-9a-f]+"
    samples = profile(tables, "shapes-stripped", "deep", 5, inside=f"(;{own}){{7}}")
    assert_stacks(samples, rf"{own};{ANY}{own}(;{own}){{7,8}}")


def test_stripped_go(tables):
    profile(tables, "go-stripped", inside="main.spin")
    assert_stacks(those_in(tables, "main.spin$"), "runtime.goexit;main.work;main.spin")


def test_c_called_from_go_shows_its_goroutine(tables):
    profile(tables, "go-cgo", inside="c_inner")
    stack = rf"runtime.goexit;main.work;main.spin;{ANY}runtime.cgocall;{ANY}c_outer;c_inner"
    assert_stacks(those_in(tables, "c_inner$"), stack)


def test_a_brief_process_has_whole_stacks_once_its_binary_is_known(tables):
    profile(tables, "shapes", "deep", 1)
    tables.kill_all()

    least = 0.9 if tables.name == "host" else 0.5  # an emulated agent is slow to react

    # A loaded machine may keep the agent from one process, but not from each.
    def nearly_all_whole():
        script = f"{tables.workloads}/shapes brief; true"
        tables.wait(tables.run(tables.frequency, "/bin/sh", "-c", script)["pid"])
        samples = Counter({s: n for s, n in tables.drain().items() if s.stack.endswith(";spin")})
        whole = re.compile(rf"{MAIN};brief;spin")
        return samples and share(samples, lambda sample: whole.fullmatch(sample.stack)) >= least

    wait_for(nearly_all_whole, "brief process with whole stacks", timeout=120)


@pytest.mark.slice
def test_samples_go_to_their_own_cgroup_at_its_own_rate(tables):
    def shell(script):
        assert tables.wait(tables.spawn("sh", "-c", script))["status"] == 0

    top = f"{hierarchy(2) if tables.name == 'host' else '/sys/fs/cgroup'}/kiln-test-{uuid.uuid4()}"
    rates = {"shop": tables.frequency, "cart": 149, "search": 149}
    shell(f"mkdir {top} && cd {top} && for p in {' '.join(rates)}; do mkdir -p $p/$p-app; done")
    targets = {pod: tables.ask("cgroup", f"{top}/{pod}", rates[pod])["target"] for pod in rates}
    first = min(targets.values())
    try:
        for pod in rates:
            enter = f"echo $$ >{top}/{pod}/{pod}-app/cgroup.procs"
            tables.spawn("sh", "-c", f"{enter}; exec {tables.workloads}/burner {pod}")
        for pod, target in targets.items():
            name = f"{pod}_heavy"  # an earlier test's samples may still come
            samples = tables.gather(10, lambda s, n=name: s.target >= first and n in s.stack)
            seen = {(s.target, s.container, s.weight) for s in samples}
            assert seen == {(target, f"{pod}-app", 10**9 // rates[pod])}
    finally:
        tables.kill_all()
        for target in targets.values():
            tables.ask("remove", target)
        shell(f"rmdir {top}/*/*-app {top}/*/ {top}")
    tables.drain()


@pytest.mark.slice
def test_the_verifier_takes_every_runtimes_programs(tables):
    target = tables.run(tables.frequency, "burner", "shop", 0, 10)["target"]
    tables.ask("waits", target)
    features = tables.ask("runtimes")["features"]
    tables.ask("remove", target)
    tables.drain()
    assert tables.status["warnings"] == []
    problems = {each["name"]: each["problem"] for each in features}
    assert problems == {
        "python": None,
        "java": None,
        "php": None,
        "ruby": None,
        "node": None,
        "dotnet": None,
    }


MUSL_STACKS = {
    "call_back": rf"{MAIN};call_back(;.+)?",
    "read_zeros": rf"{MAIN};read_zeros(;.+)?",
    "interrupted": rf"{MAIN};interrupted;{ANY}handler;{BURN}",
    "threads": rf"{THREAD};worker;{BURN}",
}


@pytest.mark.parametrize("build", ["shapes-musl", "shapes-musl-static"])
@pytest.mark.parametrize("shape", MUSL_STACKS)
def test_musl_is_unwound_although_it_has_no_tables_of_its_own(tables, build, shape):
    samples = profile(tables, build, shape, inside="spin|read_zeros")
    assert_stacks(samples, MUSL_STACKS[shape])


def test_the_flag_forces_frame_pointers(frame_pointers):
    assert frame_pointers.status["unwinder"] == "frame_pointers"
    assert "--frame-pointers" in frame_pointers.status["warnings"][0]
    samples = profile(frame_pointers, "shapes-fp", "deep", 50)
    # In a prologue, the frame pointer is still the caller's.
    assert_stacks(samples, rf"{ANY}main;deep;(recurse;){{49,50}}(burn|spin|burn;spin)")
    assert frame_pointers.status["unwind_table_bytes"] == 0


def test_frame_pointers_admit_what_they_cannot_follow(frame_pointers):
    samples = profile(frame_pointers, "shapes-fp", "deep", 600)
    assert_stacks(samples, r"\[truncated];(recurse;)+.*")
    assert frame_pointers.status["truncated"]["too_deep"] > 0
