"""Boots one of Debian's kernels under qemu, with the driver as its only program."""

import re
import shutil
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

from runtimes import python
from support.programs import BUILD, run

from sampler.driver import Driver

MUSL = Path("/lib/ld-musl-x86_64.so.1")
INIT = """#!/bin/sh
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
mount -t cgroup2 cgroup2 /sys/fs/cgroup
stty raw -echo
# Or what a workload prints would land in the middle of the driver's answers.
/driver 2>/errors
cat /errors
"""


@dataclass(frozen=True)
class Machine:
    qemu: tuple
    console: str
    build: Path  # has the driver, the workloads, and the unpacked kernel and busybox
    libraries: Path  # the root that they come from
    triplet: str
    kernel: Path | None = None  # if not that of this release of Debian
    options: str = ""  # for the kernel


AMD64 = Machine(("qemu-system-x86_64",), "ttyS0", BUILD, Path("/"), "x86_64-linux-gnu")
ARM64 = Machine(
    ("qemu-system-aarch64", "-machine", "virt", "-cpu", "max,pauth-impdef=on,sve=off"),
    "ttyAMA0",
    BUILD / "arm64",
    BUILD / "arm64/debian",
    "aarch64-linux-gnu",
)


def named(name):
    """amd64 or arm64 for Debian 12's kernel, a suite of Debian's, or the path of a kernel. A comma
    and an option for the kernel may follow."""
    name, _, options = name.partition(",")
    kernel = Path(name) if "/" in name else BUILD / "kernels" / name / "vmlinuz"
    machine = {"amd64": AMD64, "arm64": ARM64}.get(name, replace(AMD64, kernel=kernel))
    return replace(ARM64 if "/arm64/" in name else machine, kernel=machine.kernel, options=options)


def can_boot(machine):
    files = [machine.build / "debian", machine.kernel or machine.build]
    return shutil.which(machine.qemu[0]) and all(path.exists() for path in files)


def install(source, destination):
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, destination)


def find_library(machine, name):
    folders = [f"{prefix}lib/{machine.triplet}" for prefix in ("", "usr/")]
    return next(path for folder in folders if (path := machine.libraries / folder / name).exists())


def install_libraries(machine, program, root):
    headers = run("readelf", "--dynamic", "--program-headers", "--wide", program).stdout
    names = re.findall(r"NEEDED.*\[(.*\d)]", headers)  # not musl's libc.so, which is its loader
    needed = [f"lib/{machine.triplet}/{name}" for name in names]
    for path in re.findall(r"interpreter: /(.*)]", headers) + needed:
        if not (root / path).exists():
            source = MUSL if "musl" in path else find_library(machine, Path(path).name)
            install(source, root / path)
            install_libraries(machine, root / path, root)


def install_python(machine, root):
    """Debian's interpreter, at the same paths as here, with what it needs in order to start."""
    program, library = python.DEBIAN.relative_to("/"), "usr/lib/python3.11"
    for path in (program, f"{library}/os.py"):
        install(machine.libraries / path, root / path)
    install(python.SHAPES, root / python.SHAPES.relative_to("/"))
    shutil.copytree(machine.libraries / library / "encodings", root / library / "encodings")
    install_libraries(machine, root / program, root)


def build_initramfs(machine, folder, init=INIT):
    root = folder / "root"
    install(machine.build / "debian/bin/busybox", root / "bin/busybox")
    install(machine.build / "tests/sampler/driver", root / "driver")
    shutil.copytree(machine.build / "workloads", root / "workloads")
    for program in [root / "driver", *(root / "workloads").iterdir()]:
        install_libraries(machine, program, root)
    install_python(machine, root)
    # glibc loads this when a thread exits.
    install(find_library(machine, "libgcc_s.so.1"), root / "lib/libgcc_s.so.1")
    for name in ("proc", "sys", "dev", "tmp"):
        (root / name).mkdir(exist_ok=True)
    (root / "bin/sh").symlink_to("busybox")
    (root / "init").write_text(init)
    (root / "init").chmod(0o755)
    archive = folder / "initramfs"
    names = "\n".join(str(path.relative_to(root)) for path in root.rglob("*"))
    run("cpio", "--create", "--format=newc", "-O", archive, input=names, cwd=root)
    return archive


def boot(machine, folder):
    """Files that are already in `folder`/root come along."""
    kernel = machine.kernel or next((machine.build / "debian/boot").glob("vmlinuz-*"))
    # The check counts early ticks, and panics if a busy host has kept qemu from delivering them.
    options = "loglevel=1 panic=-1 mitigations=off no_timer_check"
    command = [
        *machine.qemu,
        # With a thread for each CPU, qemu 7.2 may go on running kernel code that has been patched,
        # as it is when a tracepoint comes or goes, and the guest then hangs.
        *("-accel", "tcg,thread=single"),
        *("-smp", "2", "-m", "1024", "-nodefaults", "-no-reboot"),
        *("-display", "none", "-serial", "stdio"),
        *("-kernel", kernel, "-initrd", build_initramfs(machine, folder)),
        *("-append", f"console={machine.console} {options} {machine.options}"),
    ]
    return Driver(command, Path("/workloads"), stderr=subprocess.STDOUT)
