"""Ruby stacks, from real interpreters.

`make test` gives most tests two or three, since the replay cases cover the rest."""

import json
import os
import random
import re
import signal
import subprocess
import time
import urllib.request
from collections import Counter

import pytest
from runtimes.ruby import (
    BURN,
    COLLECTOR,
    DEBIAN,
    EXTENSION,
    LIBRARY,
    NATIVE,
    RUBIES,
    SHAPES,
    START,
    UNKNOWN,
    VERSIONS,
    WHOLE,
    WITH_YJIT,
    agree,
    anywhere_in,
    at,
    built_in,
    interpreter,
)
from sampler.driver import Driver, share
from sampler.meters import cpu_seconds, family
from support.profiles import by_name, top
from support.programs import free_port, kiln, needs_root, wait_for
from support.recording import started

ALL = os.environ.get("KILN_TEST_RUBIES") == "all"
YJIT = ["--yjit", "--yjit-call-threshold=1"]
COMMANDS = {
    **{version: [interpreter(version)] for version in VERSIONS},
    **{f"{version}+yjit": [interpreter(version), *YJIT] for version in WITH_YJIT},
    "4.0+zjit": [interpreter("4.0"), "--zjit"],
    "3.4+frame-pointers": [interpreter("3.4"), *YJIT, "--yjit-perf=fp"],
    "3.1+stripped": [DEBIAN],
    "3.2+jemalloc": ["/usr/bin/env", "LD_PRELOAD=libjemalloc.so.2", interpreter("3.2")],
}

pytestmark = [needs_root, pytest.mark.skipif(not RUBIES.exists(), reason="needs micromamba")]


def on(few):
    return pytest.mark.parametrize("ruby", list(COMMANDS) if ALL else few.split())


@pytest.fixture(scope="module")
def sampler():
    with Driver() as driver:
        driver.ask("start", 999)
        yield driver


@pytest.fixture
def driver(sampler):
    yield sampler
    sampler.kill_all()


def shape(ruby, *arguments):
    return [*COMMANDS[ruby], "--disable-gems", SHAPES, *arguments]


def settle(driver, target, inside, count=100):
    driver.gather(1, lambda sample: sample.target == target and re.search(inside, sample.stack))
    return driver.steady(target, count)


def profile(driver, ruby, *arguments, inside="#burn ", count=100):
    return settle(driver, driver.run(999, *shape(ruby, *arguments))["target"], inside, count)


def having(samples, pattern):
    return Counter({sample: n for sample, n in samples.items() if re.search(pattern, sample.stack)})


def assert_stacks(samples, pattern, least=0.95):
    """A few samples are in the loop round the work, or in the collector."""
    wrong = [sample.stack for sample in samples if not re.fullmatch(pattern, sample.user_stack)]
    assert 1 - share(samples, lambda sample: sample.stack in wrong) >= least, wrong[:3]


def assert_few_are_unknown(samples):
    """A page cannot be read while the kernel moves it."""
    assert share(samples, lambda sample: UNKNOWN in sample.stack) <= 0.05


NESTED = ";".join(
    [
        START,
        at("Object#nested", "nesting"),
        built_in("Kernel#loop"),
        at("block in Object#nested", "nesting"),
        at("Shop::Cart.open", "constructing"),
        built_in("Class#new"),
        at("Shop::Cart#initialize", "yielding"),
        at("block (2 levels) in Object#nested", "nesting"),
        *[at("Shop::Cart#total", "recursing")] * 2,
        at("Shop::Cart#total", "iterating"),
        built_in("Array#each"),
        at("block in Shop::Cart#total", "iterating"),
        built_in("Array#each"),
        at("block (2 levels) in Shop::Cart#total", "iterating"),
        at("Shop::Cart#checked", "handling"),
        at("block in <class:Cart>", "defining"),
        at("go", "defining"),
        BURN,
    ]
)


@on("3.1+stripped 3.2+jemalloc 4.0+yjit")
def test_every_frame_has_its_class_method_file_and_line(driver, ruby):
    assert_stacks(having(profile(driver, ruby, "nested"), "#burn "), NESTED)


@on("3.1+stripped")
def test_a_line_is_found_far_into_a_long_method(driver, ruby):
    frames = [START, anywhere_in("Object#long"), r"Object#lengthy lengthy\.rb:702", BURN]
    assert_stacks(profile(driver, ruby, "long"), ";".join(frames))


def frames_of(stack):
    parts = (re.fullmatch(r"(.+?) ([^ ]+|\(eval at .*|[^ ]+\)):(\d+)", each) for each in stack)
    return [(part[1], part[2], int(part[3])) for part in parts if part]


@on("3.1+stripped 3.2 4.0+yjit")
def test_stacks_in_the_standard_library_are_those_of_rubys_backtraces(driver, ruby):
    backtraces, wrong, compared = {}, {}, set()
    with started(*COMMANDS[ruby], LIBRARY, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == "ready\n"
        target = driver.ask("process", process.pid, 999)["target"]
        settle(driver, target, "Object#work ", 1)
        while len(compared) < (300 if ALL else 60):
            for _ in range(30):
                time.sleep(random.uniform(0, 0.003))
                process.send_signal(signal.SIGUSR1)
                backtraces[len(backtraces) + 1] = json.loads(process.stdout.readline())
            for sample in having(driver.drain(), r"#stop_\d+ "):
                number = int(re.search(r"#stop_(\d+) ", sample.stack)[1])
                frames = frames_of(sample.stack.partition(";Object#stop_")[0].split(";"))[:-1]
                compared.add(number)
                if not agree(ruby[:3], backtraces[number], frames) or sample.stack[0] == "[":
                    wrong[number] = (sample.stack, backtraces[number])
        driver.ask("remove", target)
    assert len(wrong) <= (0 if ALL else len(compared) // 10), (
        f"{len(wrong)}: {[*wrong.values()][0]}"
    )


@on("3.1+yjit 4.0+yjit")
def test_an_extensions_frames_lie_between_rubys(driver, ruby):
    frames = [
        START,
        at("Object#mixed", "calling native"),
        built_in("Kernel#loop"),
        at("block in Object#mixed", "calling native"),
        r"Native\.call \.:0;native_call",
        at("block (2 levels) in Object#mixed", "calling native"),
        at("Object#callback", "in callback"),
        r"Native\.each \.:0;native_each;Array#each_index \.:0",
        at("block in Object#callback", "in callback"),
        r"Native\.burn \.:0;native_burn",
    ]
    samples = profile(driver, ruby, "mixed", EXTENSION, inside=r"Native\.burn .*native_burn")
    assert_stacks(having(samples, "native_burn"), ";".join(frames))


@on("3.2")
def test_an_extension_that_is_being_loaded_has_only_its_native_frames(driver, ruby):
    frames = [START, at("Object#loading", "loading"), r"Kernel#require \.:0;Init_native"]
    frames += [at("Native.singleton_method_added", "hooked"), BURN]
    samples = profile(driver, ruby, "loading", EXTENSION, inside="Init_native.*#burn ")
    assert_stacks(samples, ";".join(frames))


def assert_each_has_its_own(driver, ruby, kind, unit):
    target = driver.run(999, *shape(ruby, kind))["target"]
    settle(driver, target, f"second_{unit}", 1)
    for one, other in (("first", "second"), ("second", "first")):
        samples = driver.gather(50, lambda s, name=one: f"#{name}_{unit} " in s.stack)
        start = rf"{WHOLE}(?:Enumerator[^;]+;)*{anywhere_in(f'block in Object#{kind}')}"
        assert_stacks(having(samples, "#burn "), rf"{start};.*;{BURN}")
        assert not having(samples, f"{other}_{unit}|<main>")


@on("3.1+stripped 4.0+yjit")
def test_each_thread_has_its_own_stack(driver, ruby):
    assert_each_has_its_own(driver, ruby, "threads", "thread")


@on("3.1+stripped 4.0+yjit")
def test_each_fiber_has_its_own_stack(driver, ruby):
    assert_each_has_its_own(driver, ruby, "fibers", "fiber")


@on("4.0")
def test_each_ractor_has_its_own_stack(driver, ruby):
    assert_each_has_its_own(driver, ruby, "ractors", "thread")


@on("3.2 4.0+yjit")
def test_a_forked_child_keeps_its_frames(driver, ruby):
    frames = [START, at("Object#forking", "forking"), built_in("Kernel#fork")]
    frames += [at("block in Object#forking", "forking"), at("Object#worker", "working"), BURN]
    assert_stacks(having(profile(driver, ruby, "forking"), "#burn "), ";".join(frames))


def test_pumas_forked_workers_have_their_applications_frames(driver):
    port = free_port()
    options = ["--workers=2", "--threads=2:2", "--preload", "--environment=production", "--silent"]
    command = [DEBIAN, "--yjit", "/usr/bin/puma", *options, f"--bind=tcp://127.0.0.1:{port}"]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    samples = Counter()

    def has_served():
        try:
            return opener.open(f"http://127.0.0.1:{port}/", timeout=300).read()
        except OSError:
            return None

    def has_samples():
        has_served()
        samples.update(having(driver.collect(), r"Store#total "))
        return samples.total() >= 100

    with started(*command, SHAPES.with_name("sinatra.ru"), start_new_session=True) as puma:
        try:
            wait_for(has_served, "an answer", timeout=300)
            target = driver.ask("process", puma.pid, 999)["target"]
            wait_for(has_samples, "samples", timeout=300)
            wait_for(lambda: has_samples() and not driver.status["tables_pending"], "tables", 300)
            driver.drain()
            samples.clear()
            wait_for(has_samples, "samples", timeout=300)
            driver.ask("remove", target)
        finally:
            os.killpg(puma.pid, signal.SIGKILL)
    frames = [
        r"block in Puma::ThreadPool#spawn_thread thread_pool\.rb:\d+",
        r"Puma::Request#handle_request request\.rb:\d+",
        r"Sinatra::Base\.call base\.rb:\d+",
        r"block in <class:Store> sinatra\.ru:4;Store#total sinatra\.ru:6",
    ]
    assert_stacks(samples, WHOLE + ";.*;".join(frames) + ".*", least=0.9)
    assert_few_are_unknown(samples)


def test_a_deep_stack_is_whole_up_to_the_limit(driver):
    recursing = at("Object#recurse", "going down")
    whole = rf"{START};{anywhere_in('Object#deep')};({recursing};){{901}}{BURN}"
    assert_stacks(profile(driver, "4.0", "deep", 900), whole)
    driver.kill_all()
    cut = rf"\[truncated];(?:[^; ]+;)*({recursing};){{1023}}{BURN}"
    assert_stacks(profile(driver, "4.0", "deep", 2000), cut)


def checked_turns(samples):
    """The workload calls what it has made at even turns from one method, and the rest from another.
    Each turn's class, method and file have its number. Returns how many turns were sampled."""
    turns = set()
    for sample in having(samples, r"#call_\w+ .*made_\d+\.rb"):
        parity, made = re.search(r"#call_(\w+) (.*)", sample.user_stack).groups()
        (number,) = set(re.findall(r"[Mm]ade_?(\d+)", made))
        assert parity == ("even", "odd")[int(number) % 2], sample.stack
        turns.add(number)
    return len(turns)


@on("3.1+stripped 4.0+yjit")
@pytest.mark.parametrize("kind", ["regenerate", "redefine"])
def test_code_that_is_freed_moved_and_made_anew_has_its_own_name(driver, ruby, kind):
    samples = profile(driver, ruby, kind, inside="made_", count=500)
    while checked_turns(samples) < 20:
        samples += driver.gather(200)
    assert_few_are_unknown(having(samples, "#burn "))


def test_an_agent_that_is_late_names_code_that_has_long_gone(driver):
    process = driver.run(999, *shape("4.0", "regenerate"))
    settle(driver, process["target"], "made_", 1)
    samples = Counter()
    while checked_turns(samples) < 10:
        driver.drain()
        driver.process.send_signal(signal.SIGSTOP)
        try:
            end = cpu_seconds(process["pid"]) + 0.5
            wait_for(lambda end=end: cpu_seconds(process["pid"]) > end, "CPU time", timeout=300)
        finally:
            driver.process.send_signal(signal.SIGCONT)
        samples += driver.drain()
    assert_few_are_unknown(having(samples, "#burn "))


@on("3.1+stripped 4.0")
def test_only_the_collecting_thread_is_in_the_collector(driver, ruby):
    target = driver.run(999, *shape(ruby, "bystander", EXTENSION))["target"]
    settle(driver, target, r"GC\.start", 1)
    samples = driver.gather(100, lambda sample: "GC.start" in sample.stack)
    frames = [at("block in Object#collect", "collecting"), built_in("GC.start")]
    assert_stacks(samples, rf"{START};.*;{';'.join(frames)};{re.escape(COLLECTOR)} .*", least=0.8)
    samples = driver.gather(100, lambda sample: "Native.burn_unlocked" in sample.stack)
    assert not having(samples, re.escape(COLLECTOR))


# The shell stays, since a process that changes its user is not killed with its parent.
CONTAINER = """
mount -t tmpfs root "$1" && cd "$1" && mkdir usr ruby app && ln -s usr/lib usr/lib64 . &&
mount --rbind /usr usr && mount --bind "$2" ruby && mount --bind "$3" app &&
for each in usr ruby app .; do mount -o remount,bind,ro $each || exit; done && shift 3 &&
LD_LIBRARY_PATH=/ruby/lib chroot --userspec=65534:65534 . /ruby/bin/ruby --disable-gems "$@"
exit
"""


def in_a_container(version, root, *arguments):
    inside = ["sh", "-c", CONTAINER, "sh", root, RUBIES / version, SHAPES.parent]
    return ["unshare", "--pid", "--mount", "--kill-child", *inside, "/app/shapes.rb", *arguments]


@pytest.mark.parametrize("version", VERSIONS if ALL else ["4.0"])
def test_a_process_that_was_running_in_a_container_has_its_frames(driver, version, tmp_path):
    with started(*in_a_container(version, tmp_path, "nested")) as process:
        wait_for(lambda: cpu_seconds(process.pid) > 0.5, "CPU time", timeout=300)
        assert os.stat(f"/proc/{family(process.pid)[-1]}").st_uid == 65534
        target = driver.ask("process", process.pid, 999)["target"]
        assert_stacks(having(settle(driver, target, "#burn "), "#burn "), NESTED)
        assert driver.problems(target) == []


@pytest.mark.parametrize("version", VERSIONS if ALL else ["3.2"])
def test_threads_that_were_already_waiting_have_their_frames(version, tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    waiting = anywhere_in("block in Object#waiting")
    stacks = [
        rf"{START};{at('Object#waiting', 'reading')};{built_in('IO#read')}",
        rf"{WHOLE}{waiting};{at('Object#nap', 'napping')};{built_in('Kernel#sleep')}",
        rf"{WHOLE}{waiting};{at('Object#wait_for', 'popping')};{built_in('Thread::Queue#pop')}",
    ]
    command = in_a_container(version, tmp_path, "waiting")
    with Driver() as driver, started(*command, **pipes) as process:
        assert process.stdout.readline() == "ready\n"
        driver.ask("start", 99)
        driver.ask("waits", driver.ask("process", process.pid, 99)["target"])
        for stack in stacks:
            driver.gather(1, lambda s, stack=stack: re.match(rf"{stack}{NATIVE};k:", s.stack))


def test_an_old_wait_whose_names_are_on_many_pages_gets_them_all():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    steps = "".join(rf"Step{n}#go step\.rb:1;" for n in reversed(range(90)))
    whole = rf"{START};{anywhere_in('Object#scattered')};{steps}Object#waiting "
    with Driver() as driver, started(*shape("4.0", "scattered", 90), **pipes) as process:
        assert process.stdout.readline() == "ready\n"
        driver.ask("start", 99)
        profile(driver, "4.0", "nested", count=1)  # so that no scan waits for tables
        driver.kill_all()
        driver.ask("waits", driver.ask("process", process.pid, 99)["target"])
        driver.gather(1, lambda sample: re.match(whole, sample.stack))


def test_an_unsupported_version_is_reported_and_keeps_native_frames(tmp_path):
    output = tmp_path / "profile.pb.gz"
    code = "nil while Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) < 1"
    result = kiln("record", "--out", output, "--", interpreter("2.7"), "--disable-gems", "-e", code)
    assert "Ruby 2.7 is unsupported, so it shows only native frames" in result.stderr
    names = by_name(top(output))
    assert "vm_exec_core" in names and "<main>" not in names


REPORT = """
class Report
  def render(seconds)
    until Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) > seconds
      rows = 0
      rows += 1 while rows < 20_000
    end
  end
end
Report.new.render(Float(ARGV[0]))
"""


def test_the_ci_gate_shows_the_method_that_has_become_slower(tmp_path):
    """Ruby does not wait for the agent, so on a busy machine the runs must be longer."""
    for scale in (1, 4, 16):
        for name, seconds in (("base", 0.3), ("new", 1.2)):
            command = [DEBIAN, "--disable-gems", "-e", REPORT, scale * seconds]
            kiln("ci", "run", "--repeat=2", f"--out-dir={tmp_path / name}", "--", *command)
        result = kiln("ci", "compare", tmp_path / "base", tmp_path / "new", "-ojson", status=None)
        functions = {each["name"]: each for each in json.loads(result.stdout)["functions"]}
        if "Report#render" in functions:
            break
    assert functions["Report#render"]["new"] > functions["Report#render"]["base"]
