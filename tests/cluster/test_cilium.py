"""Where Cilium's API is served, Kiln leaves pods' labels alone. Cilium itself does not run."""

import json

import pytest
import yaml
from cluster.harness import workloads
from cluster.harness.release import CHART
from support.programs import wait_for

SCHEMA = {"openAPIV3Schema": {"type": "object"}}
IDENTITIES = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "ciliumidentities.cilium.io"},
    "spec": {
        "group": "cilium.io",
        "scope": "Cluster",
        "names": {"kind": "CiliumIdentity", "plural": "ciliumidentities"},
        "versions": [{"name": "v2", "served": True, "storage": True, "schema": SCHEMA}],
    },
}


def serves_cilium(cluster):
    return "cilium.io/v2" in cluster.kubectl("api-versions").stdout.split()


@pytest.fixture(scope="module")
def cluster(control_plane):
    control_plane.apply(IDENTITIES)
    try:
        wait_for(lambda: serves_cilium(control_plane), "Cilium's API")
        yield control_plane
    finally:
        control_plane.kubectl("delete", "crd", IDENTITIES["metadata"]["name"])
        wait_for(lambda: not serves_cilium(control_plane), "end of Cilium's API")


@pytest.fixture
def namespace(cluster):
    with workloads.namespace(cluster, "cilium") as name:
        yield name


def render(cluster, namespace, *settings):
    """The controller and the scrapes' NetworkPolicy, as Helm would send them to this cluster."""
    values = {"policy": {"enabled": False}}
    values["networkPolicy"] = {"scrapeInto": [{"namespace": namespace, "ports": [6060]}]}
    command = ["template", "kiln", CHART, "-n", namespace, "--validate", "--dry-run=server"]
    text = cluster.helm(*command, "--is-upgrade", "-f", "-", *settings, input=yaml.dump(values))
    objects = {each["kind"]: each for each in yaml.safe_load_all(text.stdout) if each}
    return objects["Deployment"], objects["NetworkPolicy"]["spec"]["podSelector"]


def labels_pods(controller):
    return "--no-label" not in controller["spec"]["template"]["spec"]["containers"][0]["args"]


def finding(cluster, namespace):
    answer = cluster.kiln("check", "--kiln-namespace", namespace, "-ojson", status=None)
    (step,) = (step for step in json.loads(answer.stdout)["steps"] if step["step"] == "cilium")
    return step


def test_a_new_installation_labels_no_pod_nor_does_its_upgrade(cluster, namespace):
    controller, scraped = render(cluster, namespace)
    assert (labels_pods(controller), scraped) == (False, {})
    cluster.apply(controller)
    assert not labels_pods(render(cluster, namespace)[0])
    assert finding(cluster, namespace)["verdict"] == "ok"


def test_an_upgrade_keeps_the_label_until_it_is_told_what_check_says(cluster, namespace):
    cluster.apply(render(cluster, namespace, "--set=controller.labelPods=true")[0])
    controller, scraped = render(cluster, namespace)
    assert (labels_pods(controller), scraped) == (
        True,
        {"matchLabels": {"kiln.dev/target": "true"}},
    )

    step = finding(cluster, namespace)
    assert step["verdict"] == "warn"
    cluster.apply(render(cluster, namespace, "--set", step["fix"].split("--set ")[1])[0])
    assert finding(cluster, namespace)["verdict"] == "ok"
