"""make install, dist, demo and deploy."""

import hashlib
import os
import re
import shutil
import signal
import subprocess
import tarfile
from pathlib import Path

import pytest
import yaml
from support.programs import BUILD, ROOT, free_port, needs_root, run, wait_for

PROGRAMS = ["kiln-agent", "kiln-collector", "kiln-controller"]


def make(*words):
    return run("make", "-C", ROOT, *words, timeout=280)


def without_checkout(folder, *command):
    """Runs a command with the programs in `folder`, and the checkout hidden by an empty mount."""
    script = 'mount -t tmpfs empty "$0" && exec "$@"'
    environment = {"PATH": f"{folder}:/usr/sbin:/usr/bin"}
    hidden = ["unshare", "--mount", "sh", "-c", script, ROOT]
    return run(*hidden, *command, env=environment, cwd=folder.parent).stdout


def check_programs_work_alone(folder):
    for program in PROGRAMS:
        assert "0.1.0" in without_checkout(folder, program, "--version")
    shutil.copy(BUILD / "workloads/burner", folder.parent)
    record = ["record", "--frequency", "499", "--out", "out.pb.gz", "--", "./burner", "cart", "1"]
    without_checkout(folder, "kiln", *record)
    assert "cart_heavy" in without_checkout(folder, "kubectl-kiln", "top", "out.pb.gz")


@needs_root
def test_installed_programs_work_with_the_checkout_gone(tmp_path):
    make("install", f"DESTDIR={tmp_path}/a stage", "PREFIX=/opt/kiln")
    check_programs_work_alone(tmp_path / "a stage/opt/kiln/bin")


@needs_root
def test_the_release_archive_works_outside_the_checkout(tmp_path):
    make("dist", "DIST_URL=https://example.com/v1", "IMAGE=example.com/team/kiln")
    (archive,) = (BUILD / "dist").glob("*.tar.gz")
    run("tar", "-xf", archive, "-C", tmp_path)
    (tree,) = tmp_path.iterdir()
    check_programs_work_alone(tree / "bin")
    with tarfile.open(BUILD / "dist/kiln-0.1.0.tgz") as chart:
        values = chart.extractfile("kiln/values.yaml").read().decode()
    assert values == (tree / "charts/kiln/values.yaml").read_text()
    image = yaml.safe_load(values)["image"]
    assert (image["repository"], image["tag"]) == ("example.com/team/kiln", "0.1.0")
    assert 'image: "example.com/team/kiln:0.1.0"' in (tree / "manifests/kiln.yaml").read_text()
    assert run("sha256sum", "-c", "SHA256SUMS", cwd=BUILD / "dist").stdout.count(": OK") == 3
    assert "Daniel Stenberg" in (tree / "NOTICES.txt").read_text()
    assert (tree / "manifests/examples/shop.yaml").exists()

    krew = yaml.safe_load((BUILD / "dist/kiln.yaml").read_text())["spec"]
    assert "check --image example.com/team/kiln:0.1.0" in krew["caveats"]
    (platform,) = krew["platforms"]
    assert platform["uri"] == f"https://example.com/v1/{archive.name}"
    assert platform["sha256"] == hashlib.sha256(archive.read_bytes()).hexdigest()
    installed = [path.name for each in platform["files"] for path in tmp_path.glob(each["from"])]
    assert {platform["bin"], "kubectl_complete-kiln"} <= set(installed)
    with tarfile.open(archive) as members:  # krew unpacks nothing else
        assert all(member.isreg() or member.isdir() for member in members)

    assert "NEEDED" not in run("readelf", "--dynamic", tree / "bin/kubectl-kiln").stdout


@pytest.mark.parametrize("program", [*PROGRAMS, "kubectl-kiln"])
def test_no_program_calls_what_ubuntu_22_04_lacks(program):
    """What Debian 12's glibc 2.36 and jansson 2.14 have added to its 2.35 and 2.13."""
    later = re.compile(
        r"pidfd_\w+|arc4random\w*|process_m(advise|release)|fs(open|config|mount|pick)"
        r"|json_object_(getn|setn\w*|deln|iter_key_len)"
    )
    listing = run("nm", "--dynamic", "--undefined-only", BUILD / "bin" / program).stdout
    calls = re.findall(r" U (\w+)", listing)
    assert "json_object_get" in calls
    assert list(filter(later.fullmatch, calls)) == []


def processes_with(variable):
    def has_it(path):
        try:
            return variable.encode() in path.read_bytes().split(b"\0")
        except OSError:
            return False

    return [path.parent.name for path in Path("/proc").glob("[0-9]*/environ") if has_it(path)]


@needs_root
def test_the_demo_shows_a_live_profile_and_ctrl_c_leaves_nothing(tmp_path):
    scratch, screen = tmp_path / "scratch", tmp_path / "screen"
    scratch.mkdir()
    environment = {**os.environ, "TMPDIR": str(scratch), "PORT": str(free_port())}
    with screen.open("w") as output:
        demo = subprocess.Popen(
            ["make", "-C", ROOT, "demo"], env=environment, stdout=output, start_new_session=True
        )
    try:
        wait_for(lambda: "shop_heavy" in screen.read_text(), "live profile", timeout=200)
        assert len(processes_with(f"TMPDIR={scratch}")) >= 5
    finally:
        os.killpg(demo.pid, signal.SIGINT)
        demo.wait(60)
    wait_for(lambda: not processes_with(f"TMPDIR={scratch}"), "end of the demo's processes")
    assert list(scratch.iterdir()) == []


@pytest.fixture
def deploy(tmp_path):
    """Runs deploy.sh with recording stand-ins: kind and a registry cannot run in the tests."""
    log = tmp_path / "log"
    log.touch()
    actions = {
        "docker": '[ "$1" != save ] || echo image >"$3"',
        "kubectl": '[ "$1" != config ] || echo "$CONTEXT"',
        "kind": "",
        "helm": "",
        "buildah": "false",
        "podman": "false",
    }
    for name, action in actions.items():
        (tmp_path / name).write_text(f'#!/bin/sh\necho {name} "$@" >>{log}\n{action}\n')
        (tmp_path / name).chmod(0o755)

    def deploy(status=0, **settings):
        environment = {"PATH": f"{tmp_path}:/usr/bin:/bin", **settings}
        archive = tmp_path / "image.tar"
        result = run(ROOT / "scripts/deploy.sh", archive, env=environment, status=status)
        return log.read_text() + result.stderr

    return deploy


def test_deploy_loads_the_image_on_kind(deploy, tmp_path):
    log = deploy(CONTEXT="kind-play")
    assert f"kind load image-archive {tmp_path}/image.tar --name play\n" in log
    assert "image.repository=localhost/kiln,image.pullPolicy=Never" in log


@pytest.mark.parametrize(
    ("image", "tag"),
    [("example.com:5000/kiln", hashlib.sha256(b"image\n").hexdigest()[:12]), ("a.b/kiln:v2", "v2")],
)
def test_deploy_pushes_the_image_that_it_installs(deploy, image, tag):
    log = deploy(CONTEXT="production", IMAGE=image)
    repository = image.removesuffix(":v2")
    assert f"docker push {repository}:{tag}\n" in log
    assert f"image.repository={repository}," in log
    assert f"image.tag={tag} " in log


def test_deploy_asks_for_a_registry_before_it_builds(deploy):
    log = deploy(CONTEXT="production", status=2)
    assert "make deploy IMAGE=" in log
    assert "docker" not in log


@pytest.fixture
def publish(tmp_path):
    """Runs publish.sh with recording stand-ins, on a release of only the chart."""
    log, dist = tmp_path / "log", tmp_path / "dist"
    log.touch()
    dist.mkdir()
    for name in ("buildah", "helm", "gh"):
        (tmp_path / name).write_text(f'#!/bin/sh\necho {name} "$@" >>{log}\n')
        (tmp_path / name).chmod(0o755)
    run("tar", "-C", ROOT / "charts", "-czf", dist / "kiln-0.1.0.tgz", "kiln")
    (dist / "SHA256SUMS").write_text(run("sha256sum", "kiln-0.1.0.tgz", cwd=dist).stdout)
    usual = {"TAG": "v0.1.0", "IMAGE": "localhost/kiln", "CHARTS": "oci://localhost/charts"}
    usual |= {"PATH": f"{tmp_path}:/usr/bin:/bin", "ENGINE": "buildah", "ARCHES": "amd64 arm64"}

    def publish(status=0, **settings):
        script = ROOT / "scripts/publish.sh"
        result = run(script, dist, "0.1.0", env=usual | settings, status=status)
        return log.read_text().replace(f"{dist}/", "").splitlines(), result.stderr

    return publish


def test_the_release_is_made_after_what_it_refers_to(publish):
    (image, chart, release), _ = publish()
    assert image.startswith("buildah manifest push --all ")
    assert image.endswith(" docker://localhost/kiln:0.1.0")
    assert chart == "helm push kiln-0.1.0.tgz oci://localhost/charts"
    assert release.startswith("gh release create v0.1.0 ")
    assert {"SHA256SUMS", "kiln-0.1.0.tgz"} == set(release.split()[-2:])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"TAG": "v0.2.0"}, "the tag is v0.2.0, but the Makefile's VERSION is 0.1.0"),
        ({"IMAGE": "example.com/other"}, "the chart does not pull example.com/other"),
        ({"CHARTS": ""}, "set TAG, IMAGE and CHARTS"),
    ],
)
def test_a_release_that_does_not_add_up_publishes_nothing(publish, settings, cause):
    calls, errors = publish(status=2, **settings)
    assert calls == [] and cause in errors
