"""Python in pods: wall time by policy and by capture, and what `why` says of an old version."""

import json
import shutil

import pytest
from cluster.harness import workloads
from cluster.harness.images import DEBIAN
from runtimes.python import PYTHONS, SHAPES, SHARES
from support.programs import wait_for

# An agent that learns of a pod after its program has started meets that at its first sample.
LIGHT_WORK = "import time\nwhile True: sum(range(50000)); time.sleep(0.02)"


def python_pod(namespace, name, prefix, program, source, *arguments):
    """Runs the interpreter that the node has under `prefix`."""
    container = {
        "name": "main",
        "image": DEBIAN,
        "command": [f"/python/bin/{program}", "-S", "-c", source, *arguments],
        "env": [{"name": "LD_LIBRARY_PATH", "value": "/python/lib/x86_64-linux-gnu"}],
        "volumeMounts": [{"name": "python", "mountPath": "/python", "readOnly": True}],
    }
    volumes = [{"name": "python", "hostPath": {"path": str(prefix)}}]
    pod = workloads.pod(namespace, name, container, volumes=volumes)
    pod["metadata"]["labels"] = {"app": name}
    return pod


def copy_old_python(prefix):
    source = PYTHONS / "3.7"
    for folder in ("lib/python3.7/encodings", "lib/python3.7/lib-dynload"):
        shutil.copytree(source / folder, prefix / folder)
    (prefix / "bin").mkdir()
    shutil.copy(source / "bin/python3.7", prefix / "bin")
    for module in ("abc", "codecs", "io", "os"):
        shutil.copy(source / f"lib/python3.7/{module}.py", prefix / "lib/python3.7")


@pytest.fixture(scope="module")
def namespace(cluster):
    with workloads.namespace(cluster, "python") as namespace:
        copy_old_python(old := cluster.state / namespace)
        shapes = SHAPES.read_text()
        spec = {"selector": {"matchLabels": {"app": "sleepers"}}, "types": ["cpu", "wall"]}
        cluster.apply(
            workloads.resource("kiln.dev/v1alpha1", "ProfilingPolicy", namespace, "wall", spec),
            python_pod(namespace, "sleepers", "/usr", "python3.11", shapes, "sleepers", "100000"),
            python_pod(namespace, "stuck", "/usr", "python3.11", shapes, "deadlock"),
            python_pod(namespace, "old", old, "python3.7", LIGHT_WORK),
        )
        ready = ["wait", "--for=condition=Ready", "--timeout=120s", "pods", "--all"]
        cluster.kubectl("-n", namespace, *ready)
        yield namespace


def totals(top):
    return {function["name"]: function["total"] for function in top["functions"]}


def test_a_capture_shows_where_a_pod_was_already_stuck(cluster, namespace, tmp_path):
    path = tmp_path / "stuck.pb.gz"

    def stuck_seconds():
        flags = ["--type=offcpu", "--duration=4s", "--warmup=2s", f"--out={path}"]
        cluster.kiln("capture", "pod/stuck", "-n", namespace, *flags, status=None)
        result = cluster.kiln("top", path, "--limit=0", "-ojson", status=None)
        found = totals(json.loads(result.stdout)) if result.returncode == 0 else {}
        return found.get("take_both", 0) / 1e9

    # A node that is still building the interpreter's tables reports the time too late.
    wait_for(lambda: stuck_seconds() == pytest.approx(8, rel=0.1), "two threads' time", 180)


def test_sleeping_functions_have_their_shares_in_a_pod(release, namespace):
    def top(kind):
        """Only the last windows. The time that waited for the interpreter's tables goes to one
        function, and on a busy node it would skew a sum since the start for minutes."""
        return release.top("pod/sleepers", "-n", namespace, "--type", kind, "--since=25s")

    def sleep_once_shares_match():
        found = totals(top("wall"))
        total = sum(found.get(name, 0) for name in SHARES)
        matches = (abs(found.get(name, 0) / total - SHARES[name]) < 0.02 for name in SHARES)
        return total if total > 4e9 and all(matches) else None

    slept = wait_for(sleep_once_shares_match, "the shares 3:5:7:9", 120, interval=1)
    assert sum(totals(top("cpu")).get(name, 0) for name in SHARES) < slept / 50


def test_why_and_status_report_an_unsupported_version(cluster, namespace):
    message = "Python before 3.8 is unsupported"

    def why():
        return cluster.kiln("why", "pod/old", "-n", namespace, status=None).stdout

    wait_for(lambda: message in why(), "warning", 120, interval=1)
    assert f"pod {namespace}/old: {message}" in cluster.kiln("status", status=None).stdout
