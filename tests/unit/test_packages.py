"""Which make targets install packages, on a stand-in for a machine that lacks two."""

import os
import shutil

import pytest
from support.programs import ROOT, run

MISSING = "libbpf-dev libjansson-dev"


@pytest.fixture
def make(tmp_path):
    """Returns the result and what apt-get was asked. An install fails, so nothing is built."""
    asked = tmp_path / "asked"
    asked.touch()
    others = '!/^(libbpf|libjansson)-dev/ {print "installed", $1}'
    stand_ins = {
        "dpkg-query": f"awk '{others}' '{ROOT}'/scripts/packages/*",
        "apt-get": f'echo "$@" >>"{asked}"; exit 1',
        "sudo": 'exec "$@"',
    }
    for name, script in stand_ins.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}

    def make(*targets):
        command = ["make", "-C", ROOT, f"BUILD={tmp_path}/build", *targets]
        return run(*command, env=environment, status=2), asked.read_text()

    return make


@pytest.mark.parametrize(
    ("targets", "missing"),
    [([], MISSING), (["install"], MISSING), (["dist"], MISSING), (["cli"], "libjansson-dev")],
)
def test_a_build_names_what_is_missing_and_installs_nothing(make, targets, missing):
    result, asked = make(*targets)
    assert asked == ""
    assert f"error: packages are missing: {missing}\n" in result.stderr
    assert f"sudo apt-get install --no-install-recommends {missing}\n" in result.stderr


@pytest.mark.parametrize("target", ["packages", "demo", "test", "test-e2e", "lint"])
def test_the_demo_the_tests_and_the_linters_install_what_is_missing(make, target):
    _, asked = make(target)
    assert asked.splitlines()[-1].startswith("install ")
    assert asked.endswith(f" {MISSING}\n")


def test_with_an_old_go_and_no_micromamba_the_tests_say_so_before_they_install(tmp_path):
    for name in ("awk", "bash", "dirname", "make", "sed", "find", "uname", "id", "getconf"):
        (tmp_path / name).symlink_to(shutil.which(name))
    (tmp_path / "go").write_text("#!/bin/sh\necho go version go1.19.8 linux/amd64\n")
    (tmp_path / "go").chmod(0o755)
    shutil.copy(ROOT / "Makefile", tmp_path)
    for name in ("mk", "scripts"):
        (tmp_path / name).symlink_to(ROOT / name)
    result = run(tmp_path / "make", "-C", tmp_path, "test", env={"PATH": str(tmp_path)}, status=2)
    assert "error: the tests need micromamba, to install Go" in result.stderr
