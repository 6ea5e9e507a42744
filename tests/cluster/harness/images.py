"""Makes the images that the nodes run. No registry is used."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from cluster.harness.cluster import HERE, Cluster
from support.programs import BIN, BUILD, ROOT, run

KILN = "localhost/kiln:dev"
WORKLOADS = "localhost/workloads:dev"
DEBIAN = "docker.io/library/debian:bookworm-slim"


def buildah(*words: object) -> str:
    return run("buildah", *words, timeout=1200).stdout.strip()


def base_image() -> str:
    return run(ROOT / "scripts/base-image.sh", timeout=900).stdout.strip()


def load_derived(cluster: Cluster, name: str, base: str, programs: Iterable[Path], *config: str):
    """Gives the nodes `base` plus `programs` in /usr/local/bin, as `name`."""
    container = buildah("from", "--pull-never", base)
    try:
        if programs := list(programs):
            buildah("copy", "--chmod", "755", container, *programs, "/usr/local/bin/")
        buildah("config", *config, container)
        archive = cluster.state / "image.tar"
        archive.unlink(missing_ok=True)
        buildah("commit", "--disable-compression", container, f"oci-archive:{archive}:{name}")
    finally:
        buildah("rm", container)
    cluster.load_image(archive)


def load_support(cluster: Cluster) -> None:
    """The sandbox image, the stand-in for Debian's, and that plus build/workloads."""
    base = base_image()
    with tempfile.TemporaryDirectory() as folder:
        pause = Path(folder, "pause")
        run("gcc", "-Os", "-static", "-s", "-o", pause, HERE / "pause.c")
        command = "--cmd=/usr/local/bin/pause"
        load_derived(cluster, "localhost/pause:dev", "scratch", [pause], command)
    load_derived(cluster, DEBIAN, base, [])
    load_derived(cluster, WORKLOADS, base, (BUILD / "workloads").glob("*"))


def load_release(cluster: Cluster) -> None:
    """Kiln's image, as `make image` builds it from the Containerfile."""
    settings = {"ENGINE": "buildah", "BASE_IMAGE": base_image()}
    run("make", "-C", ROOT, "image", env={**os.environ, **settings}, timeout=1800)
    cluster.load_image(BUILD / "kiln-image.tar")


def load_development(cluster: Cluster) -> None:
    """Kiln's image with the programs in build/bin, which takes seconds."""
    libraries = "localhost/kiln-libraries:dev"
    options = ["--layers", "--isolation=chroot", f"--build-arg=BASE_IMAGE={base_image()}"]
    buildah("build", *options, "--target=libraries", f"--tag={libraries}", ROOT)
    load_derived(cluster, KILN, libraries, BIN.iterdir(), "--user=65532:65532")
