"""The release's documented resources, and its commands that need a cluster.
tests/e2e/released has the others."""

import json
import shlex

from cluster.harness import workloads
from support.programs import wait_for

RESOURCES = """
apiVersion: kiln.dev/v1alpha1
kind: ProfilingPolicy
metadata: {name: checkout}
spec:
  selector: {matchLabels: {app: checkout}}
  frequency: 99
  types: [cpu, wall]
  podLabels: [example.com/team]
---
apiVersion: kiln.dev/v1alpha1
kind: ProfileCapture
metadata: {name: slow-checkout}
spec:
  target: {kind: Deployment, name: checkout}
  duration: 3s
"""


def test_the_documented_walk_through_a_cluster_still_works(release, tmp_path):
    cluster = release.cluster
    with workloads.namespace(cluster, "released") as namespace:

        def kiln(line):
            return cluster.kiln(*shlex.split(line), "-n", namespace).stdout

        def kubectl(line, **options):
            return cluster.kubectl("-n", namespace, *shlex.split(line), **options).stdout

        cluster.apply(workloads.deployment(namespace, "checkout", workloads.burner("shop")))
        top = ["deploy/checkout", "-n", namespace]
        wait_for(lambda: "shop_heavy" in str(release.top(*top)), "profile", 120, 1)
        kubectl("apply -f -", input=RESOURCES)
        kubectl("wait --for=condition=Ready profilingpolicy/checkout --timeout 2m")
        kubectl("wait --for=condition=Complete profilecapture/slow-checkout --timeout 2m")
        assert "slow-checkout" in kubectl("get kiln")
        selector = kubectl("get profilecapture/slow-checkout -o jsonpath={.status.selector}")
        wait_for(lambda: release.top(selector, "-n", namespace)["total"], "last window", 120, 1)
        assert "shop_heavy" in kiln(f"top '{selector}'")

        page = tmp_path / "web.html"
        kiln(f"capture deploy/checkout --duration 3s --frequency 999 --warmup 2s --out {page}")
        assert "shop_heavy" in page.read_text()
        assert "shop_heavy" in kiln("watch deploy/checkout --window 5m --count 1")
        assert "shop_heavy" in kiln("top deploy/checkout --port-forward")
        wait_for(lambda: release.top(*top, "--type", "wall")["total"], "wall profile", 120, 1)

        pod = kubectl("get pods -o name").strip()
        assert pod.removeprefix("pod/") in kiln("targets")
        assert json.loads(kiln(f"why {pod} -o json"))["steps"]
        assert json.loads(cluster.kiln("check", "-o", "json").stdout)["steps"]
        assert "ready" in cluster.kiln("status").stdout
        token = release.token("--duration", "8h")
        assert "shop_heavy" in kiln(f"top deploy/checkout --token {token}")
