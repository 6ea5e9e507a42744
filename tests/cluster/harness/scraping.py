"""Pods that run tests/workloads/scraped, and what Kiln says of them."""

import json

from cluster.harness import workloads
from cluster.harness.images import WORKLOADS
from support.programs import host_port, wait_for


def go_pod(namespace, name, *addresses, **annotations):
    ports = [{"name": "pprof", "containerPort": 6060}]
    main = {"name": "main", "image": WORKLOADS, "command": ["scraped", *addresses], "ports": ports}
    pod = workloads.pod(namespace, name, main)
    pod["metadata"]["labels"] = {"app": name}
    pod["metadata"]["annotations"] = {f"kiln.dev/scrape-{k}": v for k, v in annotations.items()}
    return pod


class Shop:
    """A namespace with such a pod, named `web`."""

    def __init__(self, release, namespace):
        self.cluster, self.release, self.namespace = release.cluster, release, namespace

    def url(self, path):
        pod = self.cluster.get("-n", self.namespace, "pod/web")
        return f"http://{host_port(pod['status']['podIP'], 6060)}{path}"

    def visit(self, path, status=0):
        return self.cluster.run("curl", "-sf", self.url(path), status=status).returncode == 0

    def total(self, kind, function, *flags):
        selector = '{pod="web", source="scrape"}'
        top = self.release.top(selector, "-n", self.namespace, "--type", kind, *flags)
        return sum(row["total"] for row in top["functions"] if row["name"] == function)

    def endpoints(self, pod):
        status = json.loads(self.cluster.kiln("status", "-ojson").stdout)
        mine = [e for e in status["scrapes"]["endpoints"] if e["namespace"] == self.namespace]
        return [e for e in mine if e["pod"] == pod and e["profiles"] != ["cpu"]]

    def await_scrapes(self, count):
        seen = set()

        def enough():
            seen.update(e["last_success"] for e in self.endpoints("web") if e["last_success"])
            return len(seen) > count

        wait_for(enough, "scrapes", timeout=180, interval=0.5)

    def why(self, *words, status):
        answer = self.cluster.kiln("why", *words, "-n", self.namespace, "-ojson", status=status)
        return {step["step"]: step for step in json.loads(answer.stdout)["steps"]}
