"""What the agent says of samples that lack the application's frames, for `why`."""

import shutil

import pytest
from runtimes.nodejs import node
from runtimes.python import DEBIAN
from sampler.driver import WORKLOADS, Driver
from support.programs import needs_root, run

pytestmark = needs_root

PYTHON = "while True: pass"
NODE = "function f(n) { return n < 2 ? n : f(n - 1) + f(n - 2) } for (;;) f(30)"


@pytest.fixture(scope="module")
def sampler():
    with Driver() as driver:
        driver.ask("start", 999)
        yield driver


def largest_part(sampler, *command, once=""):
    """The reason and subject of at least 90% of the samples, from when a stack has `once`."""
    target = sampler.run(999, *command)["target"]
    try:
        sampler.gather(10, lambda sample: sample.target == target and once in sample.stack)
        sampler.steady(target, 1)
        sampler.ask("frames", target)
        counted = sampler.gather(300, lambda sample: sample.target == target).total()
        frames = sampler.ask("frames", 0)
    finally:
        sampler.kill_all()
    parts = {(gap["reason"], gap["subject"]): gap["samples"] for gap in frames["gaps"]}
    parts["application"] = frames["application"]
    largest = max(parts, key=parts.get)
    assert frames["samples"] == counted and parts[largest] >= 0.9 * counted, frames
    return largest


def test_a_program_has_application_frames_until_it_is_stripped(sampler, tmp_path_factory):
    program = shutil.copy(WORKLOADS / "burner", tmp_path_factory.mktemp("b"))
    assert largest_part(sampler, program) == "application"
    run("strip", program, "-o", f"{program}-bare")
    assert largest_part(sampler, f"{program}-bare") == ("stripped", f"{program}-bare"[-63:])


def test_a_program_that_is_only_named_like_an_interpreter_has_its_frames(sampler, tmp_path):
    program = shutil.copy(WORKLOADS / "burner", tmp_path / "php-fpm_exporter")
    assert largest_part(sampler, program) == "application"


def test_python_has_application_frames(sampler):
    assert largest_part(sampler, DEBIAN, "-c", PYTHON, once="<module>") == "application"


def test_an_interpreter_that_cannot_be_read_is_named(sampler):
    perl = ["/usr/bin/perl", "-e", "1 while 1"]
    assert largest_part(sampler, *perl, once="Perl_runops") == ("unread_runtime", "Perl")


def test_node_has_application_frames(sampler):
    assert largest_part(sampler, node("24"), "-e", NODE, once=";f;f;f") == "application"
