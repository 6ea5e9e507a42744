"""Gives the parser every program and library below some folders. None may crash it, and where one
has DWARF, its lines and inlined calls must be llvm-symbolizer's."""

import os
import random
import sys
from collections import Counter
from pathlib import Path

from support.programs import run
from support.symbol_oracles import llvm_frames
from support.symbol_probe import Probe, symbols_of

FAULTS = {"parser_crashed", "parser_timed_out", "parser_unavailable"}
ADDRESSES = 60  # of each file
LOADABLE = (b"\2\0", b"\3\0")  # ET_EXEC and ET_DYN


def binaries(folders):
    seen = set()
    for folder in folders:
        for parent, _, names in os.walk(folder):
            for path in (Path(parent, name) for name in names):
                if path.is_symlink() or not path.is_file():
                    continue
                with path.open("rb") as file:
                    start, status = file.read(18), os.fstat(file.fileno())
                identity = status.st_dev, status.st_ino
                if start[:4] == b"\x7fELF" and start[16:] in LOADABLE and identity not in seen:
                    seen.add(identity)
                    yield path.resolve()


def differing_lines(binary, path, choose):
    """How many addresses were compared, and those at which the two differ."""
    sections = run("readelf", "-SW", path, status=None).stdout
    if ".debug_line" not in sections or ".go.buildinfo" in sections or ".symtab" not in sections:
        return 0, []
    functions = [
        (start, size)
        for start, size in symbols_of(path).values()
        if size and any(0 <= start - at <= length - size for _, at, length in binary.segments)
    ]
    picked = choose.choices(functions, k=ADDRESSES) if functions else []
    addresses = [start + choose.randrange(size) for start, size in picked]
    if not addresses:
        return 0, []
    ours = [
        [(Path(frame["file"]).name or "??", frame["line"]) for frame in frames]
        for frames in binary.frames(addresses)
    ]
    rows = zip(addresses, ours, llvm_frames(path, addresses), strict=True)
    rows = [(hex(address), a, b) for address, a, b in rows if b and b[0][1]]
    return len(rows), [row for row in rows if row[1] != row[2]]


def main(folders):
    counts, choose, known = Counter(), random.Random(1), Counter()
    with Probe() as probe:
        for path in binaries(folders):
            binary = probe.open(path)
            binary.build_table()
            for offset, _, size in (segment for segment in binary.segments if segment[2]):
                offsets = [offset + choose.randrange(size) for _ in range(ADDRESSES)]
                binary.resolve(offsets, quiet=True)
            problems = Counter(probe.problems()) - known
            compared, differing = (0, []) if problems else differing_lines(binary, path, choose)
            problems = Counter(probe.problems()) - known
            known += problems
            binary.close()
            counts.update(problems, files=1, compared=compared, differing=len(differing))
            if problems or differing:
                print(path, *problems, *differing[:2], flush=True)
    print(", ".join(f"{count} {name}" for name, count in counts.items()))
    return int(bool(counts["differing"] or FAULTS & counts.keys()))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
