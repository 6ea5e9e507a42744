"""Runs kiln-controller as a plain process, with the chart's permissions, against a control plane
that has no nodes. Pods there are only objects, and tests write their status as a kubelet would."""

import json
import subprocess
from pathlib import Path

import requests
import yaml
from cluster.harness.cluster import API_SERVER, Cluster
from support.programs import BIN, ROOT, free_port, wait_for

CRDS = sorted((ROOT / "charts/kiln/crds").glob("*.yaml"))
MARK = "kiln.dev/target"
GROUPS = {
    "deployments": "apis/apps/v1",
    "leases": "apis/coordination.k8s.io/v1",
    "profilingpolicies": "apis/kiln.dev/v1alpha1",
    "profilecaptures": "apis/kiln.dev/v1alpha1",
}
KINDS = {"profilingpolicies": "ProfilingPolicy", "profilecaptures": "ProfileCapture"}


class Api:
    """The API server as its administrator, without the cost of starting kubectl. An object is
    named by "resource/namespace/name", with an empty namespace if it has none."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.session = requests.Session()
        self.session.trust_env = False
        self.session.verify = str(cluster.pki / "ca.crt")
        self.session.cert = (str(cluster.pki / "admin.crt"), str(cluster.pki / "admin.key"))

    def send(self, method: str, path: str, body: dict | None = None, **options):
        resource, namespace, *rest = path.split("/")
        scope = ["namespaces", namespace] if namespace else []
        url = "/".join([API_SERVER, GROUPS.get(resource, "api/v1"), *scope, resource, *rest])
        headers = {"Content-Type": "application/merge-patch+json"} if method == "PATCH" else {}
        with self.cluster.network():
            return self.session.request(
                method, url, json=body, headers=headers, timeout=120, **options
            )

    def call(self, method: str, path: str, body: dict | None = None) -> dict:
        response = self.send(method, path, body)
        assert response.ok, f"{method} {path}: {response.text}"
        return response.json()

    def get(self, path: str) -> dict:
        return self.call("GET", path)

    def patch(self, path: str, **fields: object) -> dict:
        return self.call("PATCH", path, fields)

    def try_create(self, path: str, metadata: dict | None = None, **fields: object):
        resource, namespace, name = path.split("/")
        body = {"metadata": {"name": name, **(metadata or {})}, **fields}
        if resource in KINDS:
            body |= {"apiVersion": "kiln.dev/v1alpha1", "kind": KINDS[resource]}
        return self.send("POST", f"{resource}/{namespace}", body)

    def create(self, path: str, metadata: dict | None = None, **fields: object) -> None:
        response = self.try_create(path, metadata, **fields)
        assert response.ok, f"{path}: {response.text}"

    def create_namespace(self, name: str) -> str:
        self.create(f"namespaces//{name}")
        self.try_create(f"serviceaccounts/{name}/default")
        return name

    def create_pod(self, key: str, node: str | None = None, **metadata: object) -> None:
        """With a node, the pod is running and ready."""
        spec = {"containers": [{"name": "app", "image": "app:1"}], "nodeName": node}
        self.create(f"pods/{key}", metadata, spec=spec | {"terminationGracePeriodSeconds": 0})
        if node:
            ready = {"type": "Ready", "status": "True"}
            self.patch(f"pods/{key}/status", status={"phase": "Running", "conditions": [ready]})

    def marks(self, key: str) -> dict:
        """The pod's annotation; empty if it has neither mark."""
        metadata = self.get(f"pods/{key}")["metadata"]
        label, text = (metadata.get(part, {}).get(MARK) for part in ("labels", "annotations"))
        if label == "true" and text:
            return json.loads(text)
        return {"partial": (label, text)} if label or text else {}

    def wait_for_marks(self, key: str, **expected: object) -> dict:
        """Waits for these members of the annotation or, given none, for both marks to go."""

        def arrived() -> list[dict]:
            marks = self.marks(key)
            fits = {name: marks.get(name) for name in expected} == expected
            return [marks] if fits and bool(marks) == bool(expected) else []

        return wait_for(arrived, f"marks {expected} on {key}")[0]

    def wait_for_status(self, path: str, **expected: object) -> dict:
        def arrived() -> dict | None:
            status = self.get(path).get("status", {})
            return status if expected.items() <= status.items() else None

        return wait_for(arrived, f"status {expected} of {path}")

    def wait_for_event(self, namespace: str, name: str, reason: str) -> dict:
        selector = {"fieldSelector": f"involvedObject.name={name},reason={reason}"}
        return wait_for(
            lambda: self.send("GET", f"events/{namespace}", params=selector).json()["items"],
            f"event {reason} about {name}",
        )[0]


def install(cluster: Cluster, namespace: str) -> tuple[Path, list[dict]]:
    """Applies the CRDs and the controller's roles. Returns its kubeconfig, and the roles."""
    cluster.run(BIN / "kiln-controller", "apply-crds", *CRDS)
    template = ["template", namespace, ROOT / "charts/kiln", "-n", namespace]
    rendered = cluster.helm(*template, "-s", "templates/controller/rbac.yaml").stdout
    roles = list(yaml.safe_load_all(rendered))
    Api(cluster).create_namespace(namespace)
    cluster.apply(*roles)
    cluster.kubectl("wait", "--for=condition=Established", *(f"-f={crd}" for crd in CRDS))
    account = next(role for role in roles if role["kind"] == "ServiceAccount")
    return cluster.token_kubeconfig(namespace, account["metadata"]["name"]), roles


class Controller:
    def __init__(self, cluster: Cluster, kubeconfig: Path, namespace: str, *flags: str) -> None:
        self.cluster = cluster
        with cluster.network():
            self.address = f"127.0.0.1:{free_port()}"
        self.process: subprocess.Popen = cluster.popen(
            *(BIN / "kiln-controller", "--kubeconfig", kubeconfig, "--namespace", namespace),
            *("--listen", self.address, *flags),
        )

    def fetch(self, path: str) -> requests.Response | None:
        assert self.process.poll() is None, "the controller has exited"
        with self.cluster.network(), requests.Session() as session:
            session.trust_env = False
            try:
                return session.get(f"http://{self.address}{path}", timeout=30)
            except requests.ConnectionError:
                return None

    def metric(self, name: str) -> float | None:
        response = self.fetch("/metrics")
        lines = response.text.splitlines() if response else []
        values = dict(line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
        return float(values[f"kiln_controller_{name}"]) if values else None

    def stop(self) -> int:
        self.process.terminate()
        return self.process.wait(timeout=60)
