"""Times reading files beside `go tool pprof -top` and `jfr print`, and up to 200 MB."""

import argparse
import gzip
import os
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from support.programs import BIN, CORPUS, run

MB = 1_000_000


def measure(command, repeats):
    """The median wall time in seconds, and the peak resident memory in MB."""
    times, peak = [], 0
    for _ in range(repeats):
        with tempfile.NamedTemporaryFile("r") as usage:
            start = time.perf_counter()
            timed = ["/usr/bin/time", "-o", usage.name, "-f", "%M", *command]
            subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
            times.append(time.perf_counter() - start)
            peak = max(peak, int(usage.read()) * 1024 / MB)
    return statistics.median(times), peak


def kiln_top(path):
    return [BIN / "kiln", "top", path]


def compare(paths, peer, target, repeats):
    for path in paths:
        ours, theirs = measure(kiln_top(path), repeats)[0], measure([*peer, path], repeats)[0]
        print(
            f"  {path.name:34} kiln {ours * 1000:6.0f} ms, peer {theirs * 1000:6.0f} ms:"
            f" {ours / theirs:.3f} of its time (target {target})"
        )


def write_folded(path, size):
    """Real stacks, each under one of many made-up roots, so the tree grows with the file."""
    seed = path.with_suffix(".seed.folded")
    run(BIN / "kiln", "export", CORPUS / "pprof/go-cpu-raw.pb", "--out", seed)
    lines, rng = seed.read_text().splitlines(keepends=True), random.Random(1)
    with path.open("w") as out:
        while out.tell() < size:
            root = f"root{rng.getrandbits(32)};"
            out.writelines(root + line for line in lines)


def write_pprof(path, size):
    """One real file many times over. Protobuf joins, so all but its samples are left out."""
    data = (CORPUS / "pprof/go-cpu-raw.pb").read_bytes()
    samples = b"".join(field for number, field in proto_fields(data) if number == 2)
    path.write_bytes(gzip.compress(data + samples * (size // len(samples)), compresslevel=1))


def proto_fields(data):
    def varint(at):
        value = shift = 0
        while data[at] & 0x80:
            value, shift, at = value | (data[at] & 0x7F) << shift, shift + 7, at + 1
        return value | data[at] << shift, at + 1

    at = 0
    while at < len(data):
        tag, end = varint(at)
        value, end = varint(end)
        end += value if tag & 7 == 2 else 0
        yield tag >> 3, data[at:end]
        at = end


def write_jfr(path, size):
    data = (CORPUS / "jfr/ap-cpu-alloc-lock.jfr").read_bytes()
    path.write_bytes(data * (size // len(data)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    quick = parser.parse_args().quick
    repeats, sizes = (1, [10, 20]) if quick else (3, [50, 100, 200])

    names = ["go-cpu.pb.gz", "go-cpu-raw.pb", "go-heap-raw.pb", "datadog-cpu-alloc-labels.pb.gz"]
    peers = {
        "go tool pprof -top": ["go", "tool", "pprof"],
        "pprof's own binary, without go's start": [run("go", "tool", "-n", "pprof").stdout.strip()],
    }
    for title, peer in peers.items():
        print(f"pprof, beside {title}")
        compare([CORPUS / "pprof" / n for n in names], [*peer, "-top", "-symbolize=none"], 1, 9)
    print("JFR, beside jfr print")
    names = ["ap-cpu.jfr", "ap-cpu-alloc-lock.jfr", "jdk11.jfr", "jdk17-alloc-sample.jfr"]
    compare([CORPUS / "jfr" / name for name in names], ["jfr", "print"], 0.2, repeats)

    print("Growth, by uncompressed size")
    with tempfile.TemporaryDirectory() as folder:
        for name, write in [("pprof", write_pprof), ("jfr", write_jfr), ("folded", write_folded)]:
            for size in sizes:
                path = Path(folder, name)
                write(path, size * MB)
                seconds, peak = measure(kiln_top(path), 1)
                print(f"  {name:6} {size:3} MB: {seconds:5.2f} s, {peak:4.0f} MB")
                os.remove(path)


if __name__ == "__main__":
    main()
