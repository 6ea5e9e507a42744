"""What a user is told when Kiln lacks something in a cluster."""

import pytest
import yaml
from cluster.harness import workloads
from cluster.harness.release import CHART, NAMESPACE
from support.programs import wait_for

CAPABILITIES = yaml.safe_load((CHART / "values.yaml").read_text())["agent"]["capabilities"]
ESSENTIAL = ["BPF", "PERFMON", "SYS_PTRACE"]


def variant(cluster, workload, name):
    """A pod like the workload's, which no controller or Service takes for one of its own."""
    spec = cluster.get("-n", NAMESPACE, workload)["spec"]["template"]["spec"]
    spec.update(restartPolicy="Never", nodeName="node1", terminationGracePeriodSeconds=1)
    pod = workloads.resource("v1", "Pod", NAMESPACE, name, spec)
    pod["metadata"].update(labels={"test": "faults"}, annotations={"kiln.dev/profile": "false"})
    return pod


def agent_without(cluster, capability):
    """It streams to a collector of its own, so that the real one counts nothing twice."""
    pod = variant(cluster, "daemonset/kiln-agent", pod_name(capability))
    (agent,) = pod["spec"]["containers"]
    agent["securityContext"]["capabilities"]["add"].remove(capability)
    agent["args"].append("--collector=http://127.0.0.1:7070")
    command = ["kiln-collector", "--listen=0.0.0.0:7070", "--no-auth", "--data-dir=/tmp/data"]
    pod["spec"]["containers"].append({"name": "sink", "image": agent["image"], "command": command})
    return pod


def pod_name(capability):
    return "without-" + capability.lower().replace("_", "-")


@pytest.fixture(scope="module")
def target(cluster):
    """Starts every faulty pod at once, and gives the namespace of a pod for them to profile."""
    no_btf = variant(cluster, "daemonset/kiln-agent", "no-btf")
    hidden = {"name": "tmp", "mountPath": "/sys/kernel/btf"}
    no_btf["spec"]["containers"][0]["volumeMounts"].append(hidden)
    denied = [
        variant(cluster, "daemonset/kiln-agent", "denied-agent"),
        variant(cluster, "deployment/kiln-controller", "denied-controller"),
    ]
    for pod in denied:
        pod["spec"].update(serviceAccountName="default", serviceAccount="default")

    with workloads.namespace(cluster, "faults") as namespace:
        burner = workloads.pod(namespace, "burner", workloads.burner("cart"), nodeName="node1")
        agents = [agent_without(cluster, capability) for capability in CAPABILITIES]
        cluster.apply(burner, no_btf, *denied, *agents)
        yield namespace
        cluster.kubectl("-n", NAMESPACE, "delete", "pods", "-l", "test=faults")


def last_words(cluster, name):
    """The one line with which the pod's first container failed. It must not be Ready."""

    def ended():
        pod = cluster.get("-n", NAMESPACE, f"pod/{name}")
        statuses = pod["status"].get("containerStatuses", [])
        return next((each for each in statuses if "terminated" in each["state"]), None)

    status = wait_for(ended, f"end of {name}", timeout=120, interval=0.5)
    end = status["state"]["terminated"]
    assert (end["exitCode"], status["ready"]) == (1, False)
    (line,) = [line for line in end["message"].splitlines() if "error" in line]
    return line


@pytest.mark.parametrize("capability", ESSENTIAL)
def test_an_agent_that_cannot_sample_names_the_capability(cluster, target, capability):
    assert capability in last_words(cluster, pod_name(capability))


@pytest.mark.parametrize("capability", [each for each in CAPABILITIES if each not in ESSENTIAL])
def test_without_another_capability_the_agent_works_and_its_status_names_it(
    cluster, release, target, capability
):
    name = f"pod/{pod_name(capability)}"
    cluster.kubectl("-n", NAMESPACE, "wait", "--for=condition=Ready", "--timeout=110s", name)
    collector = f"--collector=http://{cluster.get('-n', NAMESPACE, name)['status']['podIP']}:7070"

    def names():
        top = release.top("pod/burner", "-n", target, collector)
        return [function["name"] for function in top["functions"]]

    wait_for(lambda: "cart_heavy" in names(), "named samples", timeout=120, interval=1)
    assert capability in cluster.kiln("status", collector).stdout


def test_an_agent_without_btf_says_so(cluster, target):
    assert "/sys/kernel/btf/vmlinux" in last_words(cluster, "no-btf")


@pytest.mark.parametrize("name", ["denied-agent", "denied-controller"])
def test_a_denied_daemon_names_its_account(cluster, target, name):
    assert "system:serviceaccount:kiln:default" in last_words(cluster, name)


def refusal(cluster, *words, status=1, **options):
    result = cluster.kiln(*words, status=status, **options)
    assert result.stdout == ""
    assert result.stderr.startswith("error: ")
    return result.stderr


def test_a_denied_user_is_told_what_to_ask_for(cluster, target):
    kubeconfig = cluster.token_kubeconfig(target, "default")
    message = refusal(cluster, "top", "pod/burner", "-n", target, "--kubeconfig", kubeconfig)
    assert f"system:serviceaccount:{target}:default" in message
    assert len(message.splitlines()) <= 2


def test_no_collector_is_reported_with_the_fix(cluster):
    message = refusal(cluster, "top", "deploy/shop", "--kiln-namespace=default")
    assert "no collector in namespace default" in message
    assert "--kiln-namespace" in message
    assert len(message.splitlines()) <= 2


def test_a_bad_selector_gets_its_position(cluster):
    message = refusal(cluster, "top", '{service="shop" pod="a"}', status=2)
    assert "17" in message
    assert "expected" in message
