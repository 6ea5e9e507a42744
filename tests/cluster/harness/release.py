"""Kiln as Helm installed it on a test cluster."""

import contextlib
import json
from collections.abc import Iterator
from socket import create_connection

from cluster.harness.cluster import Cluster
from support.programs import ROOT, host_port, wait_for
from websockets.sync.client import ClientConnection, connect

CHART = ROOT / "charts/kiln"
NAMESPACE = "kiln"


class Release:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster

    def install(self, *helm_options: object, version: int = 3, wait: bool = True) -> str:
        """Installs or upgrades, from the chart's defaults plus the options. Returns the notes."""
        command = ["upgrade", "--install", "kiln", CHART, "-n", NAMESPACE, "--create-namespace"]
        result = self.cluster.helm(*command, "--reset-values", *helm_options, version=version)
        if wait:
            self.wait()
        return result.stdout

    def wait(self) -> None:
        workloads = ["statefulset,deployment,daemonset", "-l", self._selector("")]
        self.cluster.kubectl("-n", NAMESPACE, "rollout", "status", *workloads, timeout=480)
        wait_for(self._service_answers, "route to the collector", timeout=120)

    def _service_answers(self) -> bool:
        """The Service's endpoints, and then the nodes' rules, follow a pod's readiness."""
        host = self._service_ip()
        with self.cluster.network(), contextlib.suppress(OSError):
            create_connection((host, 7070), timeout=2).close()
            return True
        return False

    def restart(self, component: str = "") -> None:
        """Replaces the pods of one component, or all."""
        self.cluster.kubectl("-n", NAMESPACE, "delete", "pods", "-l", self._selector(component))

    def pods(self, component: str = "") -> list[dict]:
        return self.cluster.get("-n", NAMESPACE, "pods", "-l", self._selector(component))["items"]

    def logs(self, component: str = "") -> str:
        options = ["-l", self._selector(component), "--prefix", "--tail=40"]
        return self.cluster.kubectl("-n", NAMESPACE, "logs", *options, status=None).stdout

    @staticmethod
    def _selector(component: str) -> str:
        narrower = f",app.kubernetes.io/component={component}" if component else ""
        return "app.kubernetes.io/name=kiln" + narrower

    def _service_ip(self) -> str:
        return self.cluster.get("-n", NAMESPACE, "service/kiln-collector")["spec"]["clusterIP"]

    def collector_address(self) -> str:
        """HOST:PORT, reachable inside Cluster.network()."""
        return host_port(self._service_ip(), 7070)

    def token(self, *words: object) -> str:
        """What `kubectl kiln token` prints."""
        return self.cluster.kiln("token", *words).stdout.strip()

    @contextlib.contextmanager
    def websocket(self, path: str = "/api/v1/live", **options) -> Iterator[ClientConnection]:
        """As an administrator, unless `additional_headers` says otherwise."""
        url = f"ws://{self.collector_address()}{path}"
        if "additional_headers" not in options:
            options["additional_headers"] = {"X-Kiln-Token": self.token()}
        options |= {"proxy": None, "max_size": None, "ping_interval": None, "open_timeout": 120}
        with contextlib.ExitStack() as stack:
            with self.cluster.network():
                socket = stack.enter_context(connect(url, **options))
            yield socket

    def top(self, *words: object) -> dict:
        """What `kubectl kiln top -o json` prints. With no samples, a total of 0."""
        result = self.cluster.kiln("top", *words, "--limit=0", "-o", "json", status=None)
        if result.returncode == 1 and "no samples" in result.stderr:
            return {"total": 0, "functions": []}
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)
