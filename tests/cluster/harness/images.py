"""Makes the images that the nodes run, as OCI archives in a folder. No registry is used."""

from collections.abc import Iterable
from pathlib import Path

from support.programs import BIN, BUILD, ROOT, run

KILN = "localhost/kiln:dev"
WORKLOADS = "localhost/workloads:dev"
DEBIAN = "docker.io/library/debian:bookworm-slim"


def buildah(*words: object) -> str:
    return run("buildah", *words, timeout=1200).stdout.strip()


def base_image() -> str:
    return run(ROOT / "scripts/base-image.sh", timeout=900).stdout.strip()


def derive(folder: Path, name: str, base: str, programs: Iterable[Path], *config: str) -> Path:
    """The image `name`: `base` plus `programs` in /usr/local/bin."""
    archive = folder / (name.split("/")[-1].split(":")[0] + ".tar")
    archive.unlink(missing_ok=True)
    container = buildah("from", "--pull-never", base)
    try:
        if programs := list(programs):
            buildah("copy", "--chmod", "755", container, *programs, "/usr/local/bin/")
        buildah("config", *config, container)
        buildah("commit", "--disable-compression", container, f"oci-archive:{archive}:{name}")
    finally:
        buildah("rm", container)
    return archive


def support(folder: Path) -> list[Path]:
    """The sandbox image, the stand-in for Debian's, and that plus build/workloads."""
    base, pause = base_image(), folder / "pause"
    run("gcc", "-Os", "-static", "-s", "-o", pause, Path(__file__).with_name("pause.c"))
    return [
        derive(folder, "localhost/pause:dev", "scratch", [pause], "--cmd=/usr/local/bin/pause"),
        derive(folder, DEBIAN, base, []),
        derive(folder, WORKLOADS, base, (BUILD / "workloads").glob("*")),
    ]


def release() -> Path:
    """Kiln's image, as `make image` builds it from the Containerfile."""
    run("make", "-C", ROOT, "test-image", timeout=1800)
    return BUILD / "kiln-image.tar"


def development(folder: Path) -> Path:
    """Kiln's image with the programs in build/bin, which takes seconds."""
    libraries = "localhost/kiln-libraries:dev"
    options = ["--layers", "--isolation=chroot", f"--build-arg=BASE_IMAGE={base_image()}"]
    buildah("build", *options, "--target=libraries", f"--tag={libraries}", ROOT)
    return derive(folder, KILN, libraries, BIN.iterdir(), "--user=65532:65532")
