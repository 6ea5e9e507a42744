"""Kubernetes objects that run tests/workloads/burner.c, and ways to reach into their pods."""

import contextlib
import os
import secrets
from collections.abc import Iterator
from pathlib import Path

from cluster.harness.cluster import Cluster
from cluster.harness.images import WORKLOADS


def burner(names: str, *, seconds: int = 0, percent: int = 10, container: str = "main") -> dict:
    command = ["burner", names, str(seconds), str(percent)]
    return {"name": container, "image": WORKLOADS, "command": command}


def pod_spec(*containers: dict, **fields: object) -> dict:
    return {
        "containers": list(containers),
        "terminationGracePeriodSeconds": 1,
        "automountServiceAccountToken": False,
        "securityContext": {"runAsUser": 1000},
        **fields,
    }


def resource(api_version: str, kind: str, namespace: str, name: str, spec: dict) -> dict:
    metadata = {"namespace": namespace, "name": name}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}


def pod(namespace: str, name: str, *containers: dict, **fields: object) -> dict:
    return resource("v1", "Pod", namespace, name, pod_spec(*containers, **fields))


def job(namespace: str, name: str, *containers: dict) -> dict:
    template = {"spec": pod_spec(*containers, restartPolicy="Never")}
    return resource("batch/v1", "Job", namespace, name, {"template": template})


def deployment(namespace: str, name: str, *containers: dict, replicas: int = 1) -> dict:
    """Its pods have the label app=NAME, and no two share a node."""
    selector = {"matchLabels": {"app": name}}
    apart = [{"labelSelector": selector, "topologyKey": "kubernetes.io/hostname"}]
    affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": apart}}
    spec = pod_spec(*containers, affinity=affinity)
    template = {"metadata": {"labels": {"app": name}}, "spec": spec}
    fields = {"replicas": replicas, "selector": selector, "template": template}
    return resource("apps/v1", "Deployment", namespace, name, fields)


def service(namespace: str, name: str, app: str) -> dict:
    spec = {"selector": {"app": app}, "ports": [{"port": 80}]}
    return resource("v1", "Service", namespace, name, spec)


@contextlib.contextmanager
def namespace(cluster: Cluster, prefix: str) -> Iterator[str]:
    """A new namespace that is ready for pods. Its name is new too, so it has no old profiles."""
    name = f"{prefix}-{secrets.token_hex(3)}"
    cluster.kubectl("create", "namespace", name)
    try:
        account = ["--for=create", "serviceaccount/default", "--timeout=110s"]
        cluster.kubectl("-n", name, "wait", *account)
        yield name
    finally:
        cluster.kubectl("-n", name, "delete", "deployments,jobs,pods", "--all", "--wait=false")
        cluster.kubectl("delete", "namespace", name, "--wait=false")


def container_cgroup(cluster: Cluster, running_pod: dict) -> Path:
    """The host's v2 directory for the pod's first container."""
    container_id = running_pod["status"]["containerStatuses"][0]["containerID"].split("/")[-1]
    top = Path("/sys/fs/cgroup")
    top = top / "unified" if (top / "unified").exists() else top
    node = top / f"kiln-cluster-{cluster.name}" / running_pod["spec"]["nodeName"]
    return next(node.glob(f"**/{container_id}"))


def cpu_seconds(cgroup: Path) -> float:
    return int((cgroup / "cpu.stat").read_text().split("usage_usec")[1].split()[0]) / 1e6


def signal_all(cgroup: Path, number: int) -> None:
    for pid in (cgroup / "cgroup.procs").read_text().split():
        os.kill(int(pid), number)
