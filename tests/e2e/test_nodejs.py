"""JavaScript stacks from real builds of Node.js, which are already running when sampling starts."""

import json
import os
import re
import shlex
import signal
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest
from runtimes.nodejs import (
    ADDON,
    DEBIAN,
    SYSTEM,
    UNSUPPORTED,
    WORKLOADS,
    node,
    script_frames,
    shop,
    versions,
    whole_share,
)
from sampler.driver import Driver, share
from sampler.java import talking_to
from sampler.meters import process_clock
from support.programs import needs_root, wait_for

pytestmark = needs_root

FREQUENCY = 999
TIERS = WORKLOADS / "tiers.js"
USUAL = versions(SYSTEM, "24", "26")
ONE = versions("24")
# What is optimised, and when, is up to chance. So that is left to `make test-node`.
EXPRESS_TIERS = [["--max-opt=1"], *([[]] if "KILN_TEST_NODE" in os.environ else [])]
PERF_MAP = ["--perf-basic-prof", "--interpreted-frames-native-stack"]


def at(*names):
    """A pattern for these functions, each at the line that ends with its name in a comment."""
    lines = TIERS.read_text().splitlines()
    marks = {text.rpartition(" // ")[2]: number for number, text in enumerate(lines, 1)}
    return ";".join(re.escape(f"{name} tiers.js:{marks[name]}") for name in names)


TURN = rf"(?!\[truncated]).*;processImmediate node:internal/timers:\d+;{at('turn')};"
SPIN = r";spin tiers\.js:"
CHAIN = at("chain", "routes.checkout", "total", "spin") + "(;|$)"
# Where the leaf may be optimised, its line depends on how its instructions were laid out.
TO_SPIN = at("chain", "routes.checkout", "total") + SPIN


@pytest.fixture(scope="module")
def sampler():
    with Driver() as driver:
        driver.ask("start", FREQUENCY)
        yield driver


class Running:
    def __init__(self, sampler, process, target):
        self.sampler, self.process, self.target = sampler, process, target

    def gather(self, count, pattern=""):
        return self.sampler.gather(
            count, lambda s: s.target == self.target and re.search(pattern, s.stack)
        )

    def check(self, among, pattern, count=100):
        """Once there is such a stack, most of those with `among` in them match `pattern`."""
        self.gather(1, "^" + pattern)
        self.sampler.drain()
        samples = self.gather(count, among)
        assert share(samples, lambda s: re.match(pattern, s.stack)) > 0.7, samples.most_common(3)

    def late_samples(self):
        """Those of a fifth of a second of the process's work, during which the agent is stopped."""
        self.sampler.process.send_signal(signal.SIGSTOP)
        try:
            end = process_clock(self.process.pid) + 0.2
            wait_for(lambda: process_clock(self.process.pid) >= end, "work", interval=0.02)
        finally:
            self.sampler.process.send_signal(signal.SIGCONT)
        return self.gather(1)


@contextmanager
def sampled(sampler, process):
    target = sampler.ask("process", process.pid, FREQUENCY)["target"]
    try:
        yield Running(sampler, process, target)
    finally:
        sampler.ask("remove", target)


@contextmanager
def started(sampler, *command, **options):
    with talking_to(*command, **options) as process:
        assert process.stdout.readline() == "ready\n"
        with sampled(sampler, process) as running:
            yield running


def shape(sampler, version, words, *flags, **options):
    return started(sampler, node(version), *flags, TIERS, *words.split(), **options)


@pytest.mark.parametrize("version", USUAL)
@pytest.mark.parametrize(
    "flags",
    ["", "--max-opt=0", "--max-opt=1 --always-sparkplug"],
    ids=["default", "ignition", "sparkplug"],
)
def test_each_tier_gives_the_same_functions_and_lines(sampler, version, flags):
    with shape(sampler, version, "chain", *flags.split()) as running:
        running.check(SPIN, TURN + (CHAIN if flags else TO_SPIN))


@pytest.mark.parametrize("version", USUAL)
@pytest.mark.parametrize("tier", ["Maglev", "Function"], ids=["maglev", "turbofan"])
@pytest.mark.parametrize(
    ("name", "chain"),
    [("inlined", CHAIN), ("deoptimised", at("doomed", "victim", "undo", "spin"))],
    ids=["inlined", "deoptimised"],
)
def test_optimised_code_has_its_inlined_functions(sampler, version, tier, name, chain):
    """A build that lacks Maglev leaves the functions as they are."""
    flags = ["--allow-natives-syntax", *(["--max-opt=2"] if tier == "Maglev" else [])]
    with shape(sampler, version, f"{name} Optimize{tier}OnNextCall", *flags) as running:
        running.check(SPIN, TURN + at(name) + ";" + chain)


@pytest.mark.parametrize("version", ONE)
@pytest.mark.parametrize(
    ("name", "among", "pattern"),
    [
        ("builtin", SPIN, rf"builtin [^;]*;sort;{at('compare')}{SPIN}"),
        ("regexp", r"\[regular", at("regexp") + r";(.*;)?\[regular expression]"),
        ("wasm", r";\[WebAssembly]", at("wasm") + r"(;\[call to WebAssembly])?;\[WebAssembly]"),
        ("kernel", "readSync.*;k:", at("kernel") + r";readSync node:fs:\d+;.*uv_fs_read;.*;k:"),
        ("unicode", SPIN, r"unicode [^;]*;𠮷田 tiers\.js:\d+;spin "),
        ("deep", SPIN, rf"deep [^;]*(;{at('descend')}){{301}};spin "),
    ],
    ids=lambda it: it if it.isalpha() else "",
)
def test_other_code_continues_the_stack(sampler, version, name, among, pattern):
    with shape(sampler, version, name) as running:
        running.check(among, TURN + pattern)


@pytest.mark.parametrize("version", USUAL)
def test_an_addon_lies_between_its_caller_and_its_callback(sampler, version):
    with shape(sampler, version, f"addon {ADDON}") as running:
        inside = TURN + r"addon tiers\.js:\d+;.*addon_call;"
        running.check(";addon_spin", inside + "addon_spin")
        running.check(SPIN, inside + f"napi_call_function;.*{at('callback')}{SPIN}")


@pytest.mark.parametrize("version", USUAL)
def test_each_worker_has_its_own_functions(sampler, version):
    with shape(sampler, version, "workers") as running:
        running.check(";total .*" + SPIN, TURN + TO_SPIN)
        running.check(";𠮷田 ", TURN + r"unicode [^;]*;𠮷田 ")


@pytest.mark.parametrize("version", USUAL)
def test_a_blocked_thread_has_its_frames_in_wall_time(sampler, version):
    with shape(sampler, version, "blocked") as running:
        sampler.ask("waits", running.target)
        running.gather(1, f"^{TURN}{at('blocked')};.*;k:")


@pytest.mark.parametrize("version", [each for each in USUAL if each not in DEBIAN])
def test_a_container_with_another_user_and_a_read_only_root(sampler, version, tmp_path):
    """With no /proc, an official build runs a copy of its builtins that is in no file."""
    folders = {"opt": node(version).parent.parent, "app": WORKLOADS}
    folders |= {
        name: f"/{name}" for name in ("usr", "lib", "lib64", "dev") if Path("/", name).exists()
    }
    script = f"mount -t tmpfs -o mode=755 root {tmp_path} && cd {tmp_path}"
    for name, source in folders.items():
        script += f" && mkdir {name} && mount --bind -o ro {shlex.quote(str(source))} {name}"
    script += " && mount -o remount,ro . && export LD_LIBRARY_PATH=/opt/lib"
    script += " && exec chroot --userspec=4321:4321 . /opt/bin/node --max-opt=0 /app/tiers.js chain"
    with started(sampler, "unshare", "--pid", "--mount", "--kill-child", "sh", "-c", script) as it:
        it.check(SPIN, TURN + CHAIN)


@pytest.mark.parametrize("version", USUAL)
def test_code_that_the_collector_moves_keeps_its_names(sampler, version, tmp_path):
    log = tmp_path / "v8.log"
    flags = ["--expose-gc", "--compact-on-every-full-gc", "--always-sparkplug", "--max-opt=1"]
    flags += ["--log-code", f"--logfile={log}", "--no-logfile-per-isolate"]
    with shape(sampler, version, "moved", *flags) as running:
        wait_for(lambda: log.read_bytes().count(b"\ncode-move,") > 1000, "code that has moved")
        running.check(r"^(?!.*\[unknown).*" + SPIN, TURN + r"moved [^;]*;" + CHAIN)
        running.gather(20, f"^{TURN}{at('moved')};[^;]+;[^;]+;")  # in the collector itself


@pytest.mark.parametrize("version", USUAL)
@pytest.mark.parametrize("late", [False, True], ids=["prompt", "late"])
def test_reused_memory_never_gives_another_tenants_name(sampler, version, late):
    flags = ["--expose-gc", "--no-compilation-cache", "--single-threaded-gc"]
    flags += [] if late else ["--compact-on-every-full-gc"]
    with shape(sampler, version, "churn", *flags) as running:
        running.gather(1, f"^{TURN}churn ")
        samples, pairs = Counter(), set()

        def enough():
            fresh = running.late_samples() if late else running.gather(1)
            samples.update(fresh)
            for host, rest in re.findall(r";host(.) (.*)", "\n".join(s.stack for s in fresh)):
                pairs.update((host, it) for it in re.findall(r"(?:outer|inner|tenant)([AB])", rest))
            return samples.total() >= 1000 and len(pairs) >= 2

        wait_for(enough, "names of both tenants", timeout=300, interval=0)
    assert pairs == {("A", "A"), ("B", "B")}


@pytest.mark.parametrize("version", USUAL)
@pytest.mark.parametrize("flags", EXPRESS_TIERS, ids=" ".join)
def test_a_request_in_express_has_the_stack_that_v8_gives(sampler, version, flags):
    with shop(version, *flags) as server, server.under_load():
        wait_for(lambda: server.answers > (600 if flags else 10_000), "requests", timeout=300)
        with sampled(sampler, server.process) as running:
            sampler.ask("waits", running.target)
            running.gather(5, r"^(?!\[truncated]).*;show shop\.js")
            print(file=server.process.stdin)
            sites = json.loads(server.process.stdout.readline())
            (sample, *_) = running.gather(
                1, r"^(?!\[truncated]).*;hold [^;]*;(?!.* node:).*;k:.*futex"
            )
    theirs = [(file if file.startswith("node:") else Path(file).name, line) for file, line in sites]
    ours = [(file, int(line)) for _, file, line in reversed(script_frames(sample.stack))]
    assert len(theirs) > 15 and [file for file, _ in ours] == [file for file, _ in theirs]
    # Node's own modules come with no positions until something asks for them.
    differences = [(a, b) for a, b in zip(ours, theirs, strict=True) if a != b]
    assert [(a, b) for a, b in differences if a[1] or not a[0].startswith("node:")] == []


@pytest.mark.parametrize("version", ONE)
def test_stacks_of_express_under_load_are_whole(sampler, version):
    with shop(version) as server, server.under_load(), sampled(sampler, server.process) as running:
        running.gather(10, r"^(?!\[truncated]).*;search shop\.js")
        stacks = Counter()
        for sample, count in sampler.steady(running.target, 2000).items():
            stacks[sample.stack] += count
    assert whole_share(stacks) > 0.9


@pytest.mark.parametrize("version", ONE)
def test_a_perf_map_names_what_is_not_javascript(sampler, version, tmp_path):
    with shape(sampler, version, "regexp", *PERF_MAP, cwd=tmp_path) as running:
        try:
            running.gather(10, f"^{TURN}{at('regexp')};(.*;)?RegExp[^;]*\\(a\\+\\)\\+b")
        finally:
            Path(f"/tmp/perf-{running.process.pid}.map").unlink()


def test_an_unsupported_version_keeps_native_frames_and_is_reported(sampler):
    with shape(sampler, UNSUPPORTED, "chain") as running:
        (problem,) = wait_for(lambda: sampler.problems(running.target), "a problem")
        samples = running.gather(50, r"^(?!\[truncated]).*node::Start;.*\[anon]")
    assert re.match(r"this Node\.js \(V8 10\.2\) is unsupported.*--perf-basic-prof", problem)
    assert not any("tiers.js" in sample.stack for sample in samples)


def test_an_unsupported_version_is_named_from_its_perf_map(sampler, tmp_path):
    with shape(sampler, UNSUPPORTED, "chain", *PERF_MAP, cwd=tmp_path) as running:
        try:
            running.gather(10, r"^(?!\[truncated]).*;turn tiers\.js:0;chain tiers\.js:0")
            wait_for(lambda: not sampler.problems(running.target), "end of the warning")
        finally:
            Path(f"/tmp/perf-{running.process.pid}.map").unlink()
