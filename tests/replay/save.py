"""Saves a thread of a running process as a case, and prints the stack that Kiln gives it."""

import argparse
from pathlib import Path

from replay.debugger import Debugger
from replay.fixture import Fixture, read_cases, with_line


def main():
    parser = argparse.ArgumentParser(prog="python -m replay.save", description=__doc__)
    parser.add_argument("pid", type=int)
    parser.add_argument("fixture", type=Path, help="a .jsonl.xz file to add the case to")
    parser.add_argument("--thread", type=int, help="its id; by default, the first")
    parser.add_argument("--name", default="a saved thread")
    parser.add_argument(
        "--frames",
        nargs="+",
        metavar="NAME[:LINE]",
        help="the runtime's frames to expect, outermost first; by default, gdb's addresses",
    )
    options = parser.parse_args()
    with (
        Fixture(path=options.fixture) as fixture,
        Debugger(pid=options.pid, dwarf=not options.frames) as gdb,
    ):
        if options.fixture.exists():
            fixture.cases += read_cases(options.fixture)
        gdb.select(options.thread or options.pid)
        expected = {"frames": options.frames} if options.frames else {"addresses": gdb.backtrace()}
        result = fixture.save(options.name, gdb.thread(), expected, must_match=False)
    print(*map(with_line, result["frames"]), sep="\n")


main()
