"""Saved threads give the stacks that gdb, or their runtime, gave."""

import subprocess
import sys
from pathlib import Path

import pytest
from support.programs import BUILD, ROOT, needs_program, needs_root, run, wait_for

from replay.fixture import FIXTURES, Mismatch, Player, check, read_cases


@pytest.mark.parametrize(
    "name", sorted(path.name.split(".jsonl")[0] for path in FIXTURES.iterdir())
)
def test_each_saved_thread_has_its_stack(name):
    failures, count = [], 0
    with Player() as player:
        for count, case in enumerate(read_cases(FIXTURES / f"{name}.jsonl.xz"), 1):
            try:
                check(f"case {count}, {case['name']}", case["expected"], player.play(case))
            except Mismatch as mismatch:
                failures.append(str(mismatch))
    assert count and not failures, f"{len(failures)} of {count}:\n" + "\n".join(failures[:10])


def test_a_case_that_lacks_memory_which_the_walk_reads_says_so():
    case = next(read_cases(FIXTURES / "native-arm64.jsonl.xz"))
    with Player() as player, pytest.raises(Mismatch, match="not saved: make replay-fixtures"):
        check("a case", case["expected"], player.play(case | {"memory": {}}))


@needs_root
@needs_program("gdb")
def test_a_running_thread_is_saved_and_replays_once_it_has_gone(tmp_path):
    fixture = tmp_path / "saved.jsonl.xz"
    with subprocess.Popen([BUILD / "workloads/shapes", "forked"]) as process:
        try:
            wait_for(
                lambda: Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text(), "fork"
            )
            wait_for(lambda: ") S " in Path(f"/proc/{process.pid}/stat").read_text(), "sleep")
            run(sys.executable, "-m", "replay.save", process.pid, fixture, cwd=ROOT / "tests")
        finally:
            process.kill()
    (case,) = read_cases(fixture)
    with Player() as player:
        expected = case["expected"] | {"all": ["_start", "...", "main", "..."]}
        check(case["name"], expected, player.play(case))
