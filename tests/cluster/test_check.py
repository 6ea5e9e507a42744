"""`kubectl kiln check` runs the agent's probe on the nodes."""

import json
import signal
import subprocess

import pytest
from cluster.harness import images, workloads
from cluster.harness.release import CHART, NAMESPACE
from support.programs import wait_for

OWN = ["-l", "app.kubernetes.io/component=check"]
ALL_WORKS = (
    "on node1 and 1 more: these work: CPU profiles, finding pods' processes, stacks without frame "
    "pointers, kernel frames, Python frames, Java frames"
)


def findings(cluster, *words, status):
    answer = cluster.kiln("check", *words, "-ojson", status=None, timeout=500)
    assert answer.returncode == status, answer.stdout + answer.stderr
    return [step for step in json.loads(answer.stdout)["steps"] if step["step"] == "kernel"]


def leftovers(cluster):
    found = cluster.get("pods,namespaces", "-A", *OWN)["items"]
    return [each["metadata"] for each in found if "deletionTimestamp" not in each["metadata"]]


@pytest.fixture(autouse=True)
def nothing_is_left(request):
    yield
    for name in {"cluster", "control_plane"} & set(request.fixturenames):
        assert leftovers(request.getfixturevalue(name)) == []


@pytest.fixture
def rendered(cluster, tmp_path):
    """Gives the flag for trying the chart with other values."""

    def render(*settings):
        text = cluster.helm("template", "kiln", CHART, "--kube-version=1.34", *settings).stdout
        (tmp_path / "kiln.yaml").write_text(text)
        return f"--manifests={tmp_path / 'kiln.yaml'}"

    return render


@pytest.mark.parametrize("namespace", [NAMESPACE, "not-made-yet"], ids=["installed", "before"])
def test_one_node_of_a_kind_shows_that_all_works(cluster, namespace):
    first, *_ = findings(cluster, "--kiln-namespace", namespace, status=0)
    assert first["verdict"] == "ok"
    assert ALL_WORKS in first["message"]
    assert cluster.get("node/node1")["status"]["nodeInfo"]["osImage"] in first["message"]


def test_values_with_which_the_agent_cannot_work_fail(cluster, rendered):
    flag = rendered("--set=agent.sysAdmin=false", "--set=agent.capabilities={PERFMON,SYS_PTRACE}")
    (step,) = findings(cluster, flag, status=1)
    assert step["verdict"] == "fail"
    assert "the agent cannot work" in step["message"] and "BPF" in step["message"]


def test_what_is_lost_is_named_and_so_are_the_nodes_that_are_left_out(cluster, rendered):
    only_second = r"--set=agent.nodeSelector.kubernetes\.io/hostname=node2"
    flag = rendered("--set=agent.framePointers=true", only_second)
    left_out, tried, lost, *_ = findings(cluster, flag, status=0)
    assert {step["verdict"] for step in (left_out, tried, lost)} == {"warn"}
    assert "on node1: not profiled" in left_out["message"]
    assert "on node2: these work: CPU profiles" in tried["message"]
    assert "Python" not in tried["message"]
    assert "do not: stacks without frame pointers, Python frames, Java frames" in lost["message"]


def test_a_probe_that_does_not_run_passes_no_node(cluster, rendered):
    flag = rendered("--set=image.pullPolicy=Never", "--set=image.tag=absent")
    (absent,) = findings(cluster, flag, status=1)
    assert "did not run: ErrImageNeverPull" in absent["message"] and "--image" in absent["fix"]
    (wrong,) = findings(cluster, "--image", images.WORKLOADS, status=1)
    assert "did not run" in wrong["message"] and "kiln-agent" in wrong["message"]


@pytest.fixture
def silent_nodes(control_plane):
    """Two kinds, with no kubelet. Of the first, only the second node says that it is ready."""
    nodes = [("a", "5.4.0", "False"), ("b", "5.4.0", "True"), ("c", "6.1.0", "False")]
    for name, kernel, ready in nodes:
        metadata = {"name": f"silent-{name}", "labels": {"kubernetes.io/os": "linux"}}
        status = {"nodeInfo": {"kernelVersion": kernel}}
        status["conditions"] = [{"type": "Ready", "status": ready}]
        control_plane.apply(
            {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": status}
        )
    yield
    control_plane.kubectl("delete", "pods", "-A", *OWN, "--force")
    control_plane.kubectl("delete", *(f"node/silent-{name}" for name, _, _ in nodes))


def keep_ready(cluster):
    """Kubernetes calls a node that is silent for long not ready."""
    patch = {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}
    cluster.kubectl("patch", "node/silent-b", "--subresource=status", "-p", json.dumps(patch))


def test_nodes_that_do_not_answer_fail_whatever_their_version(control_plane, silent_nodes):
    found = findings(control_plane, "--kiln-namespace=not-made-yet", "--timeout=1s", status=1)
    found = [step for step in found if "silent-" in step["message"]]
    assert [step["verdict"] for step in found] == ["fail", "fail"]
    assert "and 1 more: the agent's probe did not run" in found[0]["message"]
    assert found[1]["message"].endswith("no node of this kind is Ready")


def test_ctrl_c_removes_the_pod(control_plane, silent_nodes):
    with workloads.namespace(control_plane, "interrupted") as name:
        keep_ready(control_plane)
        words = ["kiln", "check", "--kiln-namespace", name]
        with control_plane.popen(*words, stdout=subprocess.PIPE, text=True) as check:
            try:
                pods = wait_for(lambda: control_plane.get("pods", "-n", name)["items"], "pod")
            finally:
                check.send_signal(signal.SIGINT)
            assert "did not run: interrupted" in check.stdout.read()
        assert check.returncode == 1
        assert "silent-b" in [pod["spec"]["nodeName"] for pod in pods]
        assert leftovers(control_plane) == []
