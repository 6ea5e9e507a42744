"""Boots a node that has a collector and a stopped workload."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from sampler.guest import AMD64, ARM64
from support.programs import BUILD

from nodes import pods
from nodes.disk import make_disk
from nodes.guest import Guest
from nodes.node import Container, Node
from nodes.oci import Runtime

OPENSHIFT = "--api-versions=security.openshift.io/v1"
OPENSHIFT_USER = 1000680000


@dataclass(frozen=True)
class Setup:
    kernel: Path  # a folder with vmlinuz, and overlay.ko unless that is built in
    runtime: Runtime = field(default_factory=Runtime)
    options: str = ""  # for the kernel
    address: str = "10.0.0.1"
    openshift: bool = False


def debian(suite: str) -> Path:
    return BUILD / "kernels" / suite


def extra_kernels() -> list[Path]:
    folder = os.environ.get("KILN_KERNELS")
    return sorted(each.parent for each in Path(folder).glob("*/vmlinuz")) if folder else []


def start_pods(node: Node, openshift: bool) -> Container:
    collector = pods.from_chart("collector", *([OPENSHIFT] if openshift else []))
    if openshift:  # as its admission does
        collector["securityContext"]["runAsUser"] = OPENSHIFT_USER
    started = node.start(collector)
    workload = node.start(pods.workload())
    node.guest.run(f"kill -STOP {workload.pid}")

    def answers() -> str:
        assert not node.has_ended(started), node.log(started)
        return node.get(7070, "/readyz")

    node.until(answers, "collector")
    return workload


@contextlib.contextmanager
def booted(setup: Setup) -> Iterator[tuple[Node, Container]]:
    """The node and its workload."""
    if os.geteuid() != 0 or not (shutil.which("containerd") and shutil.which("micromamba")):
        pytest.skip("needs root, containerd and micromamba")
    machine = ARM64 if setup.runtime.architecture == "arm64" else AMD64
    additions = {each.name: each for each in setup.kernel.glob("overlay.ko")}
    selinux = setup.runtime.security_module == "selinux"
    if selinux:
        additions["policy"] = BUILD / "nodes/policy.33"
    options = f"{setup.options} {'security=selinux' if selinux else ''}"
    with tempfile.TemporaryDirectory(dir=BUILD / "nodes") as folder:
        disk = make_disk(machine, additions, Path(folder))
        with Guest(machine, setup.kernel / "vmlinuz", disk, options) as guest:
            if selinux:
                guest.run("""
                    mountpoint=/sys/fs/selinux
                    [ -e $mountpoint/load ] || mount -t selinuxfs selinuxfs $mountpoint
                    dd if=/policy of=$mountpoint/load bs=8M
                    echo 1 >$mountpoint/enforce""")
            node = Node(guest, setup.runtime, setup.address)
            yield node, start_pods(node, setup.openshift)
