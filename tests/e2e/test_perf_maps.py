"""Names for generated code, from Node.js and from maps that the test writes."""

import os
import re
import shutil
from pathlib import Path

import pytest
from sampler.driver import WORKLOADS, Driver, share
from sampler.java import talking_to
from support.programs import ROOT, needs_program, needs_root, wait_for

pytestmark = [needs_root, needs_program("node")]

SCRIPT = ROOT / "tests/workloads/node/shapes.js"
FLAGS = ["--perf-basic-prof", "--interpreted-frames-native-stack"]
CONTAINER = ["unshare", "--pid", "--mount", "--kill-child"]
UNNAMED = "[anon]@+10000004"


@pytest.fixture(scope="module")
def sampler():
    with Driver() as driver:
        driver.ask("start", 999)
        yield driver


def test_node_in_a_container_is_named_as_its_map_grows(sampler, tmp_path):
    own_tmp = ["sh", "-c", 'mount -t tmpfs tmp /tmp && exec "$@"', "sh"]
    command = [*CONTAINER, *own_tmp, "node", *FLAGS, "-e", SCRIPT.read_text()]
    with talking_to(*command, cwd=tmp_path) as node:
        target = sampler.ask("process", node.pid, 999)["target"]
        sampler.gather(50, lambda sample: ";early" in sample.stack)
        print(file=node.stdin)
        sampler.gather(50, lambda sample: ";late" in sample.stack)
        samples = sampler.steady(target, 300)
        wait_for(lambda: not sampler.problems(target), "end of all warnings")
    whole = r"_start;.*node::Start.*;processImmediate .*(turn|late)"
    assert share(samples, lambda s: bool(re.match(whole, s.stack))) > 0.5, list(samples)[:3]


class Jit:
    """A JIT that is PID 1 in a root of its own."""

    def __init__(self, sampler, root, process):
        self.sampler, self.root, self.map = sampler, root, root / "tmp/perf-1.map"
        self.target = sampler.ask("process", process.pid, 999)["target"]
        self.wait_for_leaf(UNNAMED)

    def wait_for_leaf(self, name):
        self.sampler.gather(
            5, lambda s: s.target == self.target and s.stack.endswith(f";main;{name}")
        )

    def assert_unnamed(self):
        """For long enough that the agent has looked for the map again."""
        samples = self.sampler.steady(self.target, 400)
        assert {sample.user_stack.split(";")[-1] for sample in samples} == {UNNAMED}


@pytest.fixture
def jit(sampler, tmp_path):
    root = tmp_path / "root"
    (root / "tmp").mkdir(parents=True)
    shutil.copy(WORKLOADS / "jit", root)
    with talking_to(*CONTAINER, f"--root={root}", "/jit") as process:
        yield Jit(sampler, root, process)


def test_a_map_may_appear_grow_and_be_written_anew(jit):
    jit.map.write_text("10000000 6 first\n")
    jit.wait_for_leaf("first")
    with jit.map.open("a") as file:
        file.write("0x10000002 0x4 second tenant\n")
    jit.wait_for_leaf("second tenant")
    jit.map.write_text("10000000 6 third\n" + "20000000 6 other\n" * 9)
    jit.wait_for_leaf("third")


def test_a_link_resolves_only_inside_the_root(jit, tmp_path):
    outside = tmp_path / "names"
    outside.write_text("10000000 6 outside\n")
    jit.map.symlink_to(outside)
    jit.assert_unnamed()
    inside = jit.root / outside.relative_to(Path("/"))
    inside.parent.mkdir(parents=True)
    inside.write_text("10000000 6 inside\n")
    jit.wait_for_leaf("inside")


def test_a_fifo_is_not_opened(jit):
    os.mkfifo(jit.map)
    jit.assert_unnamed()


@pytest.mark.parametrize(
    "spoil", [lambda p: os.utime(p, (1, 1)), lambda p: os.chown(p, 4321, 0)], ids=["old", "foreign"]
)
def test_the_map_of_another_process_is_ignored(jit, spoil):
    draft = jit.root / "draft"
    draft.write_text("10000000 6 wrong\n")
    spoil(draft)
    draft.rename(jit.map)
    jit.assert_unnamed()


def test_only_the_end_of_a_huge_map_is_read(jit):
    draft = jit.root / "draft"
    with draft.open("w") as file:
        file.seek(1 << 36)
        file.write("\n10000000 6 last\n")
    draft.rename(jit.map)
    jit.wait_for_leaf("last")


def test_a_native_program_has_no_runtime():
    with Driver() as sampler, talking_to("sha256sum", "/dev/zero") as native:
        sampler.ask("start", 999)
        sampler.steady(sampler.ask("process", native.pid, 999)["target"], 1)
        assert sampler.status["runtimes"] == {}
