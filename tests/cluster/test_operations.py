"""Running the chart: admission, helm test, upgrade and uninstall."""

import json

import pytest
import yaml
from cluster.harness import workloads
from cluster.harness.release import CHART, NAMESPACE
from support.programs import ROOT, wait_for

POLICIES = "crd/profilingpolicies.kiln.dev"


def marked_pods(cluster):
    return {
        f"{meta['namespace']}/{meta['name']}"
        for meta in (pod["metadata"] for pod in cluster.get("pods", "-A")["items"])
        if "kiln.dev/target" in meta.get("labels", {})
        or "kiln.dev/target" in meta.get("annotations", {})
    }


def test_only_the_agent_is_outside_the_restricted_level(cluster):
    with workloads.namespace(cluster, "strict") as namespace:
        cluster.kubectl("label", "ns", namespace, "pod-security.kubernetes.io/warn=restricted")
        cluster.kubectl("-n", namespace, "create", "serviceaccount", "kiln-user")
        refused = []
        rendered = cluster.helm("template", "kiln", CHART, "-n", namespace, "--kube-version=1.34")
        pods = [each for each in yaml.safe_load_all(rendered.stdout) if each and runs_pods(each)]
        for each in pods:
            result = cluster.kubectl("create", "--dry-run=server", "-f", "-", input=yaml.dump(each))
            if "would violate PodSecurity" in result.stderr:
                refused.append(each["metadata"]["name"])
    assert len(pods) == 6
    assert refused == ["kiln-agent"]


def runs_pods(each):
    return each["kind"] in ("DaemonSet", "Deployment", "StatefulSet", "Job", "Pod")


def test_the_api_server_accepts_the_manifests_examples_and_optional_objects(cluster):
    check = ["apply", "--dry-run=server", "--validate=strict", "-f"]
    cluster.kubectl(*check, ROOT / "manifests", "--recursive")
    peers = [{"ipBlock": {"cidr": "10.1.0.0/16"}}, {"namespaceSelector": {}}]
    values = {
        "tls": {"secret": "inner"},
        "ingress": {"enabled": True, "host": "*.example.com", "className": "a", "tlsSecret": "b"},
        "networkPolicy": {
            "enabled": True,
            "collectorFrom": peers,
            "metricsFrom": peers,
            "scrapeInto": [{"namespace": "default", "ports": [6060, "pprof"]}],
        },
        "collector": {"clickhouse": {"url": "https://db:8443", "caSecret": "ca", "migrate": True}},
    }
    template = ["template", "kiln", CHART, "-n", NAMESPACE, "--no-hooks", "-f", "-"]
    rendered = cluster.helm(*template, input=yaml.dump(values))
    accepted = cluster.kubectl(*check, "-", input=rendered.stdout).stdout
    assert "ingress.networking.k8s.io/kiln-collector" in accepted
    assert accepted.count("networkpolicy.networking.k8s.io/") == 4


@pytest.fixture(scope="module")
def idlers(cluster):
    """Two namespaces, each with the pod "idle"."""
    with workloads.namespace(cluster, "a") as first, workloads.namespace(cluster, "b") as second:
        idle = {**workloads.burner(""), "command": ["sleep", "infinity"]}
        cluster.apply(*(workloads.pod(each, "idle", idle) for each in (first, second)))
        yield first, second


def check_upgrade(release, version, first, second):
    """It brings an old CRD up to date, and applies new values."""
    cluster = release.cluster
    columns = cluster.get(POLICIES)["spec"]["versions"][0]["additionalPrinterColumns"]
    older = [{"op": "remove", "path": "/spec/versions/0/additionalPrinterColumns/1"}]
    cluster.kubectl("patch", POLICIES, "--type=json", "-p", json.dumps(older))
    (before,) = release.pods("collector")

    release.install(
        f"--set=namespaces.include={{{first},{second}}}",
        f"--set=namespaces.exclude={{{second}}}",
        "--set=collector.retention=15d",
        version=version,
    )
    assert cluster.get(POLICIES)["spec"]["versions"][0]["additionalPrinterColumns"] == columns
    assert release.pods("collector")[0]["metadata"]["uid"] != before["metadata"]["uid"]
    wait_for(lambda: marked_pods(cluster) == {f"{first}/idle"}, "narrower marks", interval=0.5)


def check_helm_test(cluster, version, shows):
    assert shows in cluster.helm("test", "kiln", "-n", NAMESPACE, "--logs", version=version).stdout


def check_uninstall(cluster, version):
    """It leaves the volume and the CRDs, and nothing else."""
    cluster.helm("uninstall", "kiln", "-n", NAMESPACE, version=version)
    assert marked_pods(cluster) == set()
    assert cluster.get("-n", NAMESPACE, "pvc/data-kiln-collector-0")["status"]["phase"] == "Bound"
    kinds = "deploy,ds,sts,jobs,svc,sa,cm,roles,rolebindings,clusterroles,clusterrolebindings"
    left = cluster.get("-A", f"{kinds},profilingpolicies", "-l", "app.kubernetes.io/name=kiln")
    assert [f"{each['kind']}/{each['metadata']['name']}" for each in left["items"]] == []


@pytest.mark.parametrize(("version", "next_version"), [(3, 4), (4, 3)], ids=["helm3", "helm4"])
def test_data_outlives_an_upgrade_and_an_uninstall(
    cluster, release, idlers, tmp_path, version, next_version
):
    """Each case ends with the other Helm's install, so the last restores the session's."""
    first, second = idlers
    name = f"kept-{version}"
    (tmp_path / "kept.folded").write_text("main;work 41\nmain 1\n")
    cluster.kiln("upload", tmp_path / "kept.folded", "-n", first, "--label", f"service={name}")
    kept = release.top(f'{{service="{name}"}}', "-n", first)
    assert [function["name"] for function in kept["functions"]] == ["work", "main"]

    try:
        check_helm_test(cluster, version, shows='cpu of {pod="kiln-test"}')
        check_upgrade(release, version, first, second)
        assert release.top(f'{{service="{name}"}}', "-n", first)["total"] == kept["total"]
        check_helm_test(cluster, version, shows="Namespace kiln is not profiled")
        check_uninstall(cluster, version)
    finally:
        notes = release.install(version=next_version)
    assert "kubectl kiln top" in notes
    assert release.top(f'{{service="{name}"}}', "-n", first)["total"] == kept["total"]
    wait_for(lambda: f"{second}/idle" in marked_pods(cluster), "marks", interval=0.5)
