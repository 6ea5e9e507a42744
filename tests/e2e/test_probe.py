"""`kiln-agent --probe`, on this kernel."""

import json
import os
import subprocess

import pytest
from sampler.driver import refusing
from support.programs import TESTED, needs_root

pytestmark = needs_root


def probe(*flags, before=(), env=None):
    command = [*before, TESTED / "bin/kiln-agent", "--probe", *flags]
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False, env=env)
    answer = json.loads(result.stdout)
    assert result.returncode == (0 if answer["ok"] else 1)
    return answer, {each["name"]: each for each in answer["features"] if not each["works"]}


def test_everything_works_here():
    answer, lost = probe()
    assert (answer["ok"], lost, answer["warnings"]) == (True, {}, [])
    assert (answer["kernel"], answer["architecture"]) == (os.uname().release, os.uname().machine)
    names = {each["name"] for each in answer["features"]}
    stacks = {
        "unwind_tables",
        "kernel_stacks",
        "python",
        "java",
        "php",
        "ruby",
        "node",
        "dotnet",
        "wall_stacks",
    }
    assert names == {"cpu", "cgroups", "wall"} | stacks


def test_a_missing_capability_fails_with_its_fix():
    answer, lost = probe(before=["setpriv", "--bounding-set=-bpf,-sys_admin", "--inh-caps=-all"])
    assert not answer["ok"]
    assert lost["cpu"]["cause"] == "cannot sample without CAP_BPF"
    assert lost["cpu"]["hint"].startswith("run as root")


def test_missing_cgroups_fail(tmp_path):
    answer, lost = probe("--cgroup-root", tmp_path)
    assert (answer["ok"], set(lost)) == (False, {"cgroups"})
    assert "--cgroup-root" in lost["cgroups"]["hint"]


def test_frame_pointers_pass_with_less():
    answer, lost = probe("--frame-pointers")
    assert answer["ok"]
    assert {"unwind_tables", "python", "java", "php", "ruby", "node", "dotnet"} <= set(lost)
    assert "--frame-pointers" in lost["python"]["cause"]


@pytest.mark.parametrize(
    ("programs", "features"),
    [
        (
            "native_sample",
            {"unwind_tables", "python", "java", "php", "ruby", "node", "dotnet", "wall_stacks"},
        ),
        ("python_sample", {"python"}),
        ("hotspot_sample", {"java"}),
        ("follow_switch", {"wall", "wall_stacks"}),
        ("python_switch", {"wall_stacks"}),
        ("native_copying,native_waiting", {"wall_stacks"}),
        ("native_copying", set()),
    ],
)
def test_a_refused_program_costs_only_its_features(programs, features):
    answer, lost = probe(env=refusing(programs))
    assert (answer["ok"], set(lost)) == (True, features)
    assert len(answer["warnings"]) == bool(features)
    for feature in lost.values():
        assert "refused a BPF program (invalid func" in feature["cause"]
        assert feature["hint"].startswith("report this")


def test_a_refused_sampler_fails():
    answer, lost = probe(env=refusing("on_timer"))
    assert not answer["ok"]
    assert "refused a BPF program" in lost["cpu"]["cause"]


def test_a_node_with_no_group_for_pods_fails(tmp_path):
    (tmp_path / "cgroup.controllers").touch()
    answer, lost = probe("--node=n1", "--cgroup-root", tmp_path)
    assert (answer["ok"], set(lost)) == (False, {"cgroups"})
    (tmp_path / "kubepods").mkdir()
    assert probe("--node=n1", "--cgroup-root", tmp_path)[0]["ok"]
