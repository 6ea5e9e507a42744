"""The symbolizer's share of the agent's memory and CPU time, beside llvm-symbolizer."""

import argparse
import os
import random
import re
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path

from support.programs import run
from support.symbol_probe import Binary, Probe

MIB = 1 << 20
LIBRARIES = Path("/usr/lib") / run("gcc", "-print-multiarch").stdout.strip()
TEMPLATE_HEAVY_SOURCE = """\
#include <map>
#include <regex>
#include <sstream>
std::string count_words(const std::string &text) {
    std::map<std::string, int> counts;
    std::regex word("[a-z]+");
    for (std::sregex_iterator at(text.begin(), text.end(), word), end; at != end; ++at)
        counts[at->str()]++;
    std::ostringstream out;
    for (auto &[name, count] : counts)
        out << name << count;
    return out.str();
}
"""


def anonymous_bytes(pid: int) -> int:
    found = re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 if found else 0


def memory_of(probe: Probe) -> int:
    return sum(map(anonymous_bytes, [probe.process.pid, *probe.children().values()]))


class Peak:
    """The most that `measure` returns while the block runs, read every 5 ms."""

    def __init__(self, measure: Callable[[], int]) -> None:
        self.measure, self.bytes, self.done = measure, 0, threading.Event()
        self.thread = threading.Thread(target=self.watch)

    def watch(self) -> None:
        while not self.done.wait(0.005):
            try:
                self.bytes = max(self.bytes, self.measure())
            except OSError:
                continue  # a child has just ended

    def __enter__(self) -> "Peak":
        self.thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.done.set()
        self.thread.join()


def random_offsets(binary: Binary, count: int) -> list[int]:
    offset, _, size = binary.segments[0]
    return random.Random(1).sample(range(offset, offset + size), min(count, size))


def large_binaries() -> list[Path]:
    found = [
        *Path.home().glob(".cache/kiln*/**/bin/kube-apiserver"),
        run("g++", "-print-prog-name=cc1plus").stdout.strip(),
        shutil.which("node"),
        *LIBRARIES.glob("libLLVM-*.so.1"),
    ]
    return list({Path(path).name[:7]: Path(path).resolve() for path in found if path}.values())


def fifty_binaries() -> None:
    large = large_binaries()
    libraries = sorted(
        (path for path in LIBRARIES.glob("*.so.*") if not path.is_symlink()),
        key=lambda path: -path.stat().st_size,
    )
    others = [path for path in libraries if path.stat().st_size < 8 * MIB]
    with Probe() as probe, Peak(lambda: memory_of(probe)) as peak:
        probe.kernel_frames([0xFFFFFFFF81000000])
        for path in [*large, *others][:50]:
            binary = probe.open(path)
            before = probe.metric("parser_cpu_seconds_total")
            rows = binary.build_table()["rows"]
            built = probe.metric("parser_cpu_seconds_total")
            count = 5000 if path in large else 500
            binary.resolve(random_offsets(binary, count), quiet=True)
            each = (probe.metric("parser_cpu_seconds_total") - built) / count
            if path in large:
                print(
                    f"{path.name}: {rows} rows in {built - before:.3f} s, {each * 1e6:.0f} us/name"
                )
        print(
            f"50 binaries: {memory_of(probe) / MIB:.0f} MiB, peak {peak.bytes / MIB:.0f} MiB "
            f"(target for the whole agent: 96); problems: {probe.problems()}"
        )


def build_debug_binary(directory: Path, size: int) -> Path:
    """Links copies of one optimised C++ unit until they come to `size` bytes."""
    (directory / "unit.cc").write_text(TEMPLATE_HEAVY_SOURCE)
    run("g++", "-O2", "-g", "-fPIC", "-c", "unit.cc", cwd=directory)
    run("ld", "-r", "--force-group-allocation", "unit.o", "-o", "whole.o", cwd=directory)
    run("objcopy", "--keep-global-symbol=none", "whole.o", cwd=directory)
    path = directory / "large.so"

    def link(copies: int) -> int:
        run("g++", "-shared", "-Wl,-z,muldefs", *["whole.o"] * copies, "-o", path, cwd=directory)
        return path.stat().st_size

    sizes = [link(1), link(2)]
    link(size // (sizes[1] - sizes[0]) + 1)
    return path


def debug_binary(directory: Path, size: int, count: int) -> None:
    path = build_debug_binary(directory, size)
    with Probe() as probe, Peak(lambda: memory_of(probe)) as peak:
        binary = probe.open(path)
        binary.build_table()
        offsets = random_offsets(binary, count)
        binary.resolve(offsets, quiet=True)
        seconds, problems = probe.metric("parser_cpu_seconds_total"), probe.problems()
    print(
        f"{path.stat().st_size / 1e6:.0f} MB with DWARF, {count} addresses: peak "
        f"{peak.bytes / MIB:.0f} MiB (target for the whole agent: 128), {seconds:.1f} s of CPU; "
        f"problems: {problems}"
    )

    start, address, _ = binary.segments[0]
    listing = directory / "addresses"
    listing.write_text("".join(f"{offset - start + address:#x}\n" for offset in offsets))
    with listing.open() as addresses:
        command = ["llvm-symbolizer", f"--obj={path}"]
        peer = subprocess.Popen(command, stdin=addresses, stdout=subprocess.DEVNULL)
        with Peak(lambda: anonymous_bytes(peer.pid)) as peak:
            usage = os.wait4(peer.pid, 0)[2]
    seconds = usage.ru_utime + usage.ru_stime
    print(f"  llvm-symbolizer: peak {peak.bytes / MIB:.0f} MiB, {seconds:.1f} s of CPU")


def churn(directory: Path, count: int) -> None:
    with Probe() as probe:
        for number in range(1, count + 1):
            copy = Path(shutil.copy(LIBRARIES / "libz.so.1", directory / f"copy-{number}"))
            binary = probe.open(copy)
            copy.unlink()
            binary.build_table()
            binary.resolve(random_offsets(binary, 300), quiet=True)
            binary.close()
            if number % (count // 4) == 0:
                descriptors = len(os.listdir(f"/proc/{probe.process.pid}/fd"))
                print(
                    f"after {number} binaries came and went: {memory_of(probe) / MIB:.0f} MiB, "
                    f"{descriptors} descriptors (target: level)"
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a tenth of the large cases")
    scale = 10 if parser.parse_args().quick else 1
    fifty_binaries()
    with tempfile.TemporaryDirectory() as directory:
        debug_binary(Path(directory), 200_000_000 // scale, 20_000 // scale)
        churn(Path(directory), 1000 // scale)


if __name__ == "__main__":
    main()
