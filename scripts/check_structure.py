"""Usage: check_structure.py OBJECT_FOLDER FOLDER...

Checks how the sources under the folders depend on each other. docs/architecture.md has the rules.

A module is x.c with x.h and x_private.h, or one TypeScript file. It uses another if it includes or
imports it, or if its object refers to a symbol that the other defines, through whichever header.
"""

import os
import re
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

# What a top folder may use besides itself. Any that is not listed is a program.
MAY_USE = {"lib": set(), "bpf": set(), "web": set(), "agent": {"lib", "bpf"}}
PROGRAMS_MAY_USE = {"lib"}

# The collector puts its own in front of these, which does not make their callers its users.
ALLOCATOR = {"malloc", "calloc", "realloc", "posix_memalign", "free"}

INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)
IMPORT = re.compile(r"""\b(?:from|import)\s*\(?\s*["'](\.[^"']*)["']""")
COMMENT_OR_STRING = re.compile(
    r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""", re.S
)


@dataclass(frozen=True, order=True)
class Use:
    user: Path
    used: Path
    how: str

    def __str__(self) -> str:
        return f"{self.user} {self.how}"


@dataclass
class Symbols:
    defined: set[str]
    needed: set[str]


Graph = dict[str, dict[str, Use]]


def files_under(folders: Iterable[str], *suffixes: str) -> list[Path]:
    return sorted(p for folder in folders for p in Path(folder).rglob("*") if p.suffix in suffixes)


def tidy(path: Path) -> Path:
    return Path(os.path.normpath(path))


def includes(file: Path) -> Iterator[Use]:
    for name in INCLUDE.findall(file.read_text()):
        found = next((p for p in (file.parent / name, Path(name)) if p.is_file()), None)
        if found:
            yield Use(file, tidy(found), f"includes {tidy(found)}")


def imports(file: Path) -> Iterator[Use]:
    for name in IMPORT.findall(file.read_text()):
        for ending in ("", ".ts", ".tsx", "/index.ts", "/index.tsx"):
            found = tidy(file.parent / (name + ending))
            if found.is_file():
                yield Use(file, found, f"imports {found}")
                break


def read_symbols(objects: Path, source: Path) -> Symbols:
    command = ["nm", "--extern-only", "--portability", objects / source.with_suffix(".o")]
    listing = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    rows = [line.split()[:2] for line in listing.splitlines()]
    return Symbols(
        defined={name for name, kind in rows if kind not in "Uwv"} - ALLOCATOR,
        needed={name for name, kind in rows if kind in "Uwv"},
    )


def links(symbols: dict[Path, Symbols]) -> Iterator[Use]:
    homes = defaultdict(list)
    for source, own in symbols.items():
        for name in own.defined:
            homes[name].append(source)
    for source, own in symbols.items():
        for name in own.needed & homes.keys():
            # Two programs may each have a symbol of one name.
            home = min(homes[name], key=lambda home: home.parts[0] != source.parts[0])
            yield Use(source, home, f"refers to {name} in {home}")


def forbidden_uses(uses: Iterable[Use]) -> Iterator[str]:
    for use in uses:
        user, used = use.user.parts[0], use.used.parts[0]
        if used != user and used not in MAY_USE.get(user, PROGRAMS_MAY_USE):
            yield f"{user}/ may not use {used}/: {use}"


def module_of(file: Path) -> str:
    return str(file.with_suffix("")).removesuffix("_private")


def nodes_of(use: Use) -> tuple[str, str]:
    """The two modules if they share a folder. Otherwise, what holds each where their paths part:
    a folder with all that is below it, or the files that lie beside such folders."""
    if use.user.parent == use.used.parent:
        return module_of(use.user), module_of(use.used)
    common = Path(os.path.commonpath([use.user.parent, use.used.parent]))

    def holder(file: Path) -> str:
        if file.parent == common:
            return f"the files of {common}/"
        return f"{common / file.relative_to(common).parts[0]}/"

    return holder(use.user), holder(use.used)


def shortest_cycle(graph: Graph, start: str) -> list[str] | None:
    paths, seen = [[start]], set()
    for path in paths:
        for node in graph.get(path[-1], {}):
            if node == start:
                return path
            if node not in seen:
                seen.add(node)
                paths.append([*path, node])
    return None


def cycles(uses: Iterable[Use]) -> Iterator[str]:
    graph: Graph = defaultdict(dict)
    for use in uses:
        user, used = nodes_of(use)
        if user != used:
            graph[user].setdefault(used, use)
    reported: set[str] = set()
    for start in sorted(graph):
        cycle = None if start in reported else shortest_cycle(graph, start)
        if cycle:
            reported.update(cycle)
            closed = [*cycle, start]
            steps = (f"\n    {graph[a][b]}" for a, b in zip(cycle, closed[1:], strict=True))
            yield f"cycle: {' -> '.join(closed)}{''.join(steps)}"


def words_of(file: Path) -> Counter[str]:
    return Counter(re.findall(r"\w+", COMMENT_OR_STRING.sub(" ", file.read_text())))


def unused_symbols(symbols: dict[Path, Symbols]) -> Iterator[str]:
    """An object does not list what it takes from itself, so there the source is asked."""
    needed = {"main"}.union(*(own.needed for own in symbols.values()))
    needed.update(*map(words_of, files_under(["tests"], ".c", ".h")))
    for source, own in symbols.items():
        for name in sorted(own.defined - needed):
            if words_of(source)[name] == 1:
                yield f"nothing uses {name} in {source}"


def faults(objects: Path, folders: list[str]) -> list[str]:
    c_files = files_under(folders, ".c", ".h")
    compiled = [file for file in c_files if file.suffixes == [".c"]]  # not x.bpf.c
    symbols = {source: read_symbols(objects, source) for source in compiled}
    uses = [use for file in c_files for use in includes(file)]
    uses += [use for file in files_under(folders, ".ts", ".tsx") for use in imports(file)]
    uses = sorted([*uses, *links(symbols)])
    return [*forbidden_uses(uses), *cycles(uses), *unused_symbols(symbols)]


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]), sys.argv[2:])) or None)
