"""Whole, named stacks from code that was moved in memory, or rewritten after it was linked."""

import re
import subprocess

import pytest
from sampler.driver import Driver
from support.programs import ROOT, needs_root, run

pytestmark = needs_root

BOLT = "/usr/lib/llvm-19/bin/llvm-bolt"
MAIN = r"_start;(?:[^;]+;)*?main"
LAYOUTS = {
    "ld": [],
    "static": ["-static"],
    "code first": ["-Wl,-z,noseparate-code"],
    "2M pages": ["-no-pie", "-Wl,-z,max-page-size=0x200000"],
    "lld": ["-fuse-ld=lld"],
}


@pytest.fixture(scope="module")
def sampler():
    with Driver() as driver:
        driver.ask("start", 999)
        yield driver


def build(source, path, *flags):
    source = ROOT / "tests/workloads" / source
    run("gcc", "-O2", "-D_GNU_SOURCE", f"-I{ROOT}", source, "-o", path, *flags)
    return path


def stacks_in_burn(sampler, target):
    sampler.gather(1, lambda sample: sample.target == target and "burn" in sample.stack)
    return {sample.user_stack for sample in sampler.steady(target, 30)}


def assert_all_match(stacks, pattern):
    assert stacks and [stack for stack in stacks if not re.fullmatch(pattern, stack)] == []


@pytest.mark.parametrize(
    "layout, how",
    [(layout, f"{part} anonymous mremap") for layout in LAYOUTS for part in ("all", "inner")]
    + [("ld", "all memfd mremap"), ("lld", "inner memfd mmap")],
)
def test_code_that_was_moved_before_profiling_began(tmp_path, layout, how):
    path = build("moved_code.c", tmp_path / "moved", *LAYOUTS[layout])
    with subprocess.Popen([path, *how.split()], stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"moved\n"
            path.unlink()
            with Driver() as later:  # one that has heard of none of its mappings
                later.ask("start", 999)
                stacks = stacks_in_burn(later, later.ask("process", process.pid, 999)["target"])
        finally:
            process.kill()
    assert_all_match(stacks, rf"{MAIN};serve;burn")


@pytest.mark.parametrize(
    "how", ["all anonymous mremap", "inner anonymous mmap", "inner memfd mmap"]
)
def test_code_that_is_moved_while_it_is_profiled(sampler, tmp_path, how):
    path = build("moved_code.c", tmp_path / "moved")
    started = sampler.run(999, "/bin/sh", "-c", f"exec {path} {how} >/dev/null")
    stacks = stacks_in_burn(sampler, started["target"])
    sampler.kill_all()
    assert_all_match(stacks, rf"{MAIN};serve;burn")


@pytest.mark.parametrize("relocations", [["-Wl,-q"], []], ids=["moved", "in place"])
def test_a_program_that_bolt_has_rewritten(sampler, tmp_path, relocations):
    path = build("shapes.c", tmp_path / "shapes", "-fno-reorder-blocks-and-partition", *relocations)
    # Some functions stay behind, with their entries in the old section.
    options = ["--reorder-blocks=reverse", "--skip-funcs=deep.*,spin.*", "--lite=0"]
    run(BOLT, path, "-o", tmp_path / "bolted", *options)
    stacks = stacks_in_burn(sampler, sampler.run(999, tmp_path / "bolted", "deep", 3)["target"])
    sampler.kill_all()
    assert_all_match(stacks, rf"{MAIN};deep;(recurse;){{3}}burn(;spin)?")
