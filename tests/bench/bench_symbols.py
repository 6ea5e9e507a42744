"""The symbolizer's share of the agent's memory and CPU time, beside llvm-symbolizer."""

import argparse
import os
import random
import shutil
import subprocess
import tempfile
import threading
from pathlib import Path

from sampler.meters import MIB, anonymous_bytes
from sampler.real_programs import large_binary
from support.programs import run
from support.symbol_probe import Binary, Probe

LIBRARIES = Path("/usr/lib") / run("gcc", "-print-multiarch").stdout.strip()


class Peak:
    """The most memory that a process and its children hold while the block runs."""

    def __init__(self, pid: int) -> None:
        self.pid, self.bytes, self.done = pid, 0, threading.Event()
        self.thread = threading.Thread(target=self.watch)

    def watch(self) -> None:
        while not self.done.wait(0.005):
            self.bytes = max(self.bytes, anonymous_bytes(self.pid))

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
    with Probe() as probe, Peak(probe.process.pid) as peak:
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
            f"50 binaries: peak {peak.bytes / MIB:.0f} MiB "
            f"(target for the whole agent: 96); problems: {probe.problems()}"
        )


def debug_binary(directory: Path, megabytes: int, count: int) -> None:
    path = large_binary(directory, megabytes)
    with Probe() as probe, Peak(probe.process.pid) as peak:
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
        with Peak(peer.pid) as peak:
            usage = os.wait4(peer.pid, 0)[2]
    seconds = usage.ru_utime + usage.ru_stime
    print(f"  llvm-symbolizer: peak {peak.bytes / MIB:.0f} MiB, {seconds:.1f} s of CPU")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a tenth of the large case")
    scale = 10 if parser.parse_args().quick else 1
    fifty_binaries()
    with tempfile.TemporaryDirectory() as directory:
        debug_binary(Path(directory), 200 // scale, 20_000 // scale)


if __name__ == "__main__":
    main()
