"""The release's chart values, and what they must go on giving."""

import tempfile
from pathlib import Path
from typing import Any

import yaml
from support.programs import ROOT, run

PLACEMENT = """
  resources: {requests: {cpu: 30m}, limits: {memory: 2Gi}}
  tolerations: [{key: spot, operator: Exists}]
  nodeSelector: {pool: a}
  affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: []}}
  priorityClassName: high
  podAnnotations: {note: kept}
  podLabels: {team: perf}
  extraArgs: [--verbose]
  extraEnv: [{name: EXTRA, value: given}]
"""

# Between them these give every value something other than its default.
VALUES = {
    "defaults": "{}",
    "everything on": f"""
image: {{repository: registry.example.com/team/kiln, tag: 0.1.0, pullPolicy: Never}}
imagePullSecrets: [{{name: registry-login}}]
clusterName: east
maxFrequency: 499
namespaces: {{include: [shop, bank], exclude: [secret]}}
policy: {{frequency: 99, types: [cpu, wall, offcpu], podLabels: [example.com/team]}}
agent:{PLACEMENT}
  capabilities: [BPF, PERFMON, SYS_PTRACE]
  sysAdmin: true
  framePointers: true
  allowFreezingKernel: true
  debuginfodUrls: [https://debuginfod.example.com]
  seccompProfile: {{type: Unconfined}}
  seLinuxOptions: {{type: spc_t}}
controller:{PLACEMENT}
  replicas: 2
collector:{PLACEMENT}
  retention: 30d
  retentionSize: 40Gi
  persistence: {{storageClass: fast, size: 50Gi}}
access:
  teams:
    - {{name: shop, namespaces: [shop, shop-staging], groups: [shop-developers]}}
    - {{name: bank, namespaces: [bank], users: [ann@example.com], write: false, capture: false}}
  staticTokens:
    secret: our-tokens
    users: [{{name: grafana, read: ["*"]}}, {{name: sdk, write: [shop]}}]
  allowedOrigins: [https://dash.example.com]
tls: {{secret: collector-tls, caKey: authority.pem}}
ingress:
  enabled: true
  className: nginx
  host: kiln.example.com
  tlsSecret: public
  annotations: {{a: b}}
serviceMonitor: {{enabled: true, interval: 15s, labels: {{release: prometheus}}}}
networkPolicy:
  enabled: true
  collectorFrom: [{{namespaceSelector: {{matchLabels: {{role: grafana}}}}}}]
  metricsFrom: [{{namespaceSelector: {{matchLabels: {{role: prometheus}}}}}}]
  scrapeInto: [{{namespace: shop, ports: [6060]}}]
""",
    "everything off": """
policy: {enabled: false}
access: {enabled: false}
collector: {scrape: false, persistence: {enabled: false}}
""",
    "clickhouse": """
access: {teamsForwardToAnyPod: true, teams: [{name: shop, namespaces: [shop], groups: [shop]}]}
collector:
  replicas: 3
  clickhouse:
    url: https://clickhouse.db.svc:8443
    database: profiles
    cluster: main
    user: kiln
    secret: clickhouse
    passwordKey: pass
    userKey: name
    caSecret: clickhouse
    caKey: authority.pem
    migrate: true
""",
}


def render(chart: Path, *values: str) -> list[dict[str, Any]]:
    """Later values win."""
    files = [word for number in range(len(values)) for word in ("-f", f"{number}.yaml")]
    with tempfile.TemporaryDirectory() as folder:
        for number, text in enumerate(values):
            Path(folder, f"{number}.yaml").write_text(text)
        command = [ROOT / "scripts/helm.sh", "template", "kiln", chart, "-n", "kiln", *files]
        output = run(*command, "--kube-version=1.34.0", "--include-crds", cwd=folder).stdout
    return [each for each in yaml.safe_load_all(output) if each]


def essence(objects: list[dict[str, Any]]) -> dict[str, Any]:
    """By kind and name, without what changes with each version or is only for people."""

    def steady(value: Any) -> Any:
        if isinstance(value, dict):
            return {
                name: steady(member)
                for name, member in value.items()
                if name not in ("helm.sh/chart", "app.kubernetes.io/version", "description")
            }
        return [steady(each) for each in value] if isinstance(value, list) else value

    def key(each: dict[str, Any]) -> str:
        name = each["metadata"].get("name") or each["metadata"]["generateName"]
        return f"{each['kind']} {each['metadata'].get('namespace', '')}/{name}"

    return {key(each): steady(each) for each in objects}
