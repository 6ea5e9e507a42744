"""Makes a node's disk: Debian's systemd and runc, and the pods' images as plain folders."""

import os
import shutil
from pathlib import Path

from sampler.guest import Machine, install, install_libraries
from support.programs import BUILD, run

FILES = Path(__file__).with_name("files")
IMAGES = {
    "kiln": ["bin/kiln-agent", "bin/kiln-collector"],
    "workload": ["workloads/burner-no-fp"],
}


def add_debian(unpacked: Path, root: Path) -> None:
    run("cp", "--archive", f"{unpacked}/.", root)
    for unused in ("boot", "lib/systemd/system-generators", "usr/share/doc", "usr/share/locale"):
        shutil.rmtree(root / unused, ignore_errors=True)
    # Unpacking made absolute links lead into its own folder.
    for link in filter(Path.is_symlink, root.rglob("*")):
        if (target := os.readlink(link)).startswith(prefix := str(unpacked.resolve())):
            link.unlink()
            link.symlink_to(target.removeprefix(prefix))
    for name in ("proc", "sys", "dev", "run", "tmp", "var/log"):
        (root / name).mkdir(parents=True, exist_ok=True)
    for applet in run(BUILD / "nodes/debian/bin/busybox", "--list").stdout.split():
        if not os.path.lexists(root / "bin" / applet):
            (root / "bin" / applet).symlink_to("busybox")
    (root / "etc/passwd").write_text("root:x:0:0::/:/bin/sh\n")
    (root / "etc/group").write_text("root:x:0:\n")
    (root / "etc/machine-id").write_text("1" * 32 + "\n")


def make_disk(machine: Machine, additions: dict[str, Path], folder: Path) -> Path:
    """`additions` are files, by their path on the disk."""
    root, disk = folder / "root", folder / "disk"
    root.mkdir()
    add_debian(machine.build / "nodes/debian", root)
    shutil.copytree(FILES, root, dirs_exist_ok=True)
    for image, programs in IMAGES.items():
        for program in (machine.build / each for each in programs):
            install(program, root / "images" / image / "usr/local/bin" / program.name)
            install_libraries(machine, program, root / "images" / image)
    for name, source in additions.items():
        install(source, root / name)
    run("mke2fs", "-q", "-t", "ext4", "-O", "^has_journal,^metadata_csum", "-d", root, disk, "1G")
    shutil.rmtree(root)
    return disk
