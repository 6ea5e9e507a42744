"""Runs a fuzzer from its seeds and its past findings.

As a program, `runner NAME FLAG_OR_FOLDER...` keeps its corpus and findings in build/fuzz/NAME."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from support.programs import BUILD
from support.sanitizers import ENVIRONMENT

from fuzz import seeds

HERE = Path(__file__).parent
FUZZERS = sorted(source.stem for source in HERE.glob("*.c"))


def fuzz(name, folder, *words, **options):
    corpus = folder / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(getattr(seeds, name)()):
        (corpus / f"seed-{number}").write_bytes(seed)
    findings = HERE.glob(f"findings/{name}")
    flags = ["-timeout=120", "-print_final_stats=1", f"-artifact_prefix={folder}/"]
    command = [BUILD / "asan/tests/fuzz" / name, *flags, corpus, *findings, *words]
    # Some make a store for each input, and would mostly wait for the disk.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as memory:
        environment = os.environ | ENVIRONMENT | {"TMPDIR": memory}
        # Addresses that are compared get into the inputs, so they must not be random.
        return subprocess.run(["setarch", "-R", *command], env=environment, **options)


if __name__ == "__main__":
    sys.exit(fuzz(sys.argv[1], BUILD / "fuzz" / sys.argv[1], *sys.argv[2:]).returncode)
