"""Usage: dotnet_arm64.py unpack FOLDER, or dotnet_arm64.py pack FOLDER ASSEMBLY

conda-forge and Debian have no .NET for arm64. Microsoft's package on npm is a single-file program,
so it holds a runtime, trimmed and with no precompiled code. `unpack` fetches that into FOLDER, with
its framework's assemblies to compile against. `pack` writes FOLDER/program, which runs ASSEMBLY."""

import struct
import subprocess
import sys
import tarfile
from pathlib import Path

PACKAGE = "@azure/mcp-linux-arm64@2.0.5"
MAIN = "azmcp"
MARK = bytes.fromhex("8b1202b96a612038727b930214d7a032")


def entries(bundle):
    """Yields each file's name, and where its offset and size are."""
    (at,) = struct.unpack_from("<Q", bundle, bundle.index(MARK) - 8)
    (count,) = struct.unpack_from("<I", bundle, at + 8)
    at += 13 + bundle[at + 12] + 40
    for _ in range(count):
        start, length = at + 26, bundle[at + 25]
        if length & 128:
            start, length = start + 1, length & 127 | bundle[start] << 7
        yield bundle[start : start + length].decode(), at
        at = start + length


def unpack(folder):
    folder.mkdir(parents=True, exist_ok=True)
    name = subprocess.check_output(["npm", "pack", "--silent", PACKAGE], cwd=folder, text=True)
    with tarfile.open(folder / name.strip()) as archive:
        bundle = archive.extractfile(f"package/dist/{MAIN}").read()
    (folder / name.strip()).unlink()
    (folder / "bundle").write_bytes(bundle)
    for name, at in entries(bundle):
        offset, size = struct.unpack_from("<QQ", bundle, at)
        if name.startswith("System."):
            (folder / name).write_bytes(bundle[offset : offset + size])


def pack(folder, assembly):
    bundle, image = bytearray((folder / "bundle").read_bytes()), assembly.read_bytes()
    bundle += bytes(-len(bundle) % 4096)
    struct.pack_into("<QQ", bundle, dict(entries(bundle))[f"{MAIN}.dll"], len(bundle), len(image))
    (folder / "program").write_bytes(bundle + image)
    (folder / "program").chmod(0o755)


if __name__ == "__main__":
    {"unpack": unpack, "pack": pack}[sys.argv[1]](*map(Path, sys.argv[2:]))
