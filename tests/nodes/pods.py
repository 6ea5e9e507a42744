"""The specs of the chart's pods, and of a workload's."""

from typing import Any

import yaml
from cluster.harness.release import CHART
from support.programs import ROOT, run

Json = dict[str, Any]

# None of these is about security on the node.
WITHOUT_A_CLUSTER = """
access: {enabled: false}
collector: {scrape: false, watchPods: false, persistence: {enabled: false}}
agent: {extraArgs: [--kubeconfig=/var/run/kiln/kubeconfig]}
"""
TEMPLATES = {"agent": "agent/daemonset", "collector": "collector/workload"}


def from_chart(component: str, *helm_options: str) -> Json:
    command = [ROOT / "scripts/helm.sh", "template", "kiln", CHART, "-n", "kiln", "-f", "-"]
    options = ["--kube-version=1.34.0", f"--show-only=templates/{TEMPLATES[component]}.yaml"]
    # The first call may install Helm.
    rendered = run(*command, *options, *helm_options, input=WITHOUT_A_CLUSTER, timeout=1800).stdout
    return yaml.safe_load(rendered)["spec"]["template"]["spec"]


def workload() -> Json:
    context = {"runAsUser": 1234, "capabilities": {"drop": ["ALL"]}}
    container = {"name": "app", "image": "workload", "command": ["burner-no-fp"]}
    return {"containers": [container | {"securityContext": context}]}
