"""The Rubies that tests run, the stacks of tests/workloads/ruby, and Ruby's own backtraces."""

import re
from pathlib import Path

from support.programs import BUILD, ROOT

from runtimes.python import line_of

RUBIES = BUILD / "rubies"
DEBIAN = Path("/usr/bin/ruby3.1")  # stripped
EXTENSION = BUILD / "ruby"  # the folder of native.so
SHAPES = ROOT / "tests/workloads/ruby/shapes.rb"
SPLIT = SHAPES.with_name("split.rb")
LIBRARY = SHAPES.with_name("library.rb")
VERSIONS = ["3.1", "3.2", "3.3", "3.4", "4.0"]
WITH_YJIT = ["3.1", "3.3", "3.4", "4.0"]  # conda-forge builds 3.2 without it

UNKNOWN = "[unknown Ruby method]"
COLLECTOR = "[garbage collector]"


def interpreter(version):
    return RUBIES / version / "bin/ruby"


def at(name, comment):
    """The pattern for a frame on the line with this comment, as the driver prints it."""
    return rf"{re.escape(name)} shapes\.rb:{line_of(comment, SHAPES)}"


def anywhere_in(name):
    return rf"{re.escape(name)} shapes\.rb:\d+"


def built_in(name):
    """Versions differ in which of these are written in C."""
    return rf"{re.escape(name)} (?:\.:0|<internal:\w+>:\d+)"


WHOLE = r"(?!\[truncated])(?:[^; ]+;)*"
START = WHOLE + at("<main>", "starting")
NATIVE = r"(?:;[^; ]+)*"
BURN = anywhere_in("Burner#burn") + NATIVE


def without_class(label):
    return re.sub(r"(^|in )[A-Z][\w:]*[#.]", r"\1", label)


def own_frames(version, places):
    """A backtrace's (label, path, line), outermost first, as `comparable` gives Kiln's frames.

    Before 3.4 a rescue or ensure clause has a frame of its own."""
    frames = []
    for label, path, line in places:
        if version < "3.4" and re.match("(rescue|ensure) in ", label):
            label = frames.pop()[0]
        frames.append((label, Path(path).name, line))
    return frames


def comparable(version, frames):
    """Kiln's (name, file, line), outermost first, as this version's backtraces have them.

    Those give a C function its caller's place, and have classes only from 3.4 on."""
    result = []
    for name, file, line in frames:
        place = (Path(file).name, line) if line or not result else result[-1][1:]
        result.append((name if version >= "3.4" else without_class(name), *place))
    return result


def agree(version, places, frames):
    """From 3.4 on, Ruby hides the places of its built-in methods, and from 4.0 what they call."""
    ours, theirs = comparable(version, frames), own_frames(version, places)
    for name, file, line in ours:
        hidden = version >= "3.4" and file.endswith(">")
        places = [(name, file, line), (name, file, 0)]  # 0 as a built-in method starts
        if theirs and (theirs[0] in places or (hidden and theirs[0][0] == name)):
            theirs.pop(0)
        elif not (hidden and version >= "4.0"):
            return False
    return not theirs
