"""Pyroscope's Go SDK in real pods, told only a name, the address and a token."""

import json
from datetime import datetime, timedelta
from types import SimpleNamespace

import pytest
from cluster.harness import workloads
from cluster.harness.images import WORKLOADS
from support.programs import wait_for

KEPT = 64 << 20
URL = "http://kiln-collector.kiln:7070"


def sdk(token):
    return {"name": "main", "image": WORKLOADS, "command": ["sdk", URL, token, "stay"]}


def pod_with_own_token(namespace, name, **fields):
    main = sdk("") | {"volumeMounts": [{"name": "kiln", "mountPath": "/kiln"}]}
    main["command"] = ["sh", "-c", f'exec sdk {URL} "$(cat /kiln/token)" stay']
    source = {"serviceAccountToken": {"audience": "kiln", "path": "token"}}
    volumes = [{"name": "kiln", "projected": {"sources": [source]}}]
    return workloads.pod(namespace, name, main, volumes=volumes, **fields)


@pytest.fixture(scope="module")
def shop(release):
    """The token of `web` and `shy` names no pod, and the address of `host` is its node's."""
    cluster = release.cluster
    with workloads.namespace(cluster, "push") as name:
        binding = ["--clusterrole=kiln-writer", f"--serviceaccount={name}:default"]
        cluster.kubectl("-n", name, "create", "rolebinding", "sdk", *binding)
        token = release.token("--service-account", f"{name}/default", "--duration=1h")
        shy = workloads.deployment(name, "shy", sdk(token))
        shy["spec"]["template"]["metadata"]["annotations"] = {"kiln.dev/profile": "false"}
        cluster.apply(
            workloads.deployment(name, "web", sdk(token)),
            shy,
            pod_with_own_token(name, "host", hostNetwork=True, dnsPolicy="ClusterFirstWithHostNet"),
        )

        def profiles(selector, kind="cpu"):
            words = ["list", selector, "-n", name, "--type", kind, "-ojson"]
            listed = cluster.kiln(*words, status=None)
            return json.loads(listed.stdout)["profiles"] if listed.returncode == 0 else []

        yield SimpleNamespace(
            cluster=cluster,
            name=name,
            profiles=lambda *words: wait_for(lambda: profiles(*words), words, 180, interval=1),
            top=lambda *words: release.top(*words, "-n", name),
        )


def kept(top):
    return sum(row["total"] for row in top["functions"] if row["name"] == "main.keepMemory")


@pytest.mark.parametrize("matcher", ['workload="web"', 'pod="host"'], ids=["address", "token"])
def test_pushes_have_the_labels_of_the_agents(shop, matcher):
    sampled = shop.profiles(f'{{{matcher}, container="main", source="ebpf"}}')[0]["labels"]
    pushed = shop.profiles(f'{{{matcher}, service="go.shop", source="push"}}')[0]["labels"]
    assert pushed.items() >= (sampled | {"source": "push", "service": "go.shop"}).items()
    assert pushed["session"]


@pytest.mark.parametrize("workload", ["web", "shy"])
def test_a_workload_has_its_pushed_memory_whether_or_not_it_is_sampled(shop, workload):
    shop.profiles(f'{{workload="{workload}"}}', "inuse_space")
    assert kept(shop.top(f"deploy/{workload}", "--type=inuse_space")) == pytest.approx(KEPT, 0.01)


def test_the_sdks_time_is_not_added_to_the_agents(shop, figure):
    def listed(source):
        return shop.profiles(f'{{workload="web", container="main", source="{source}"}}')

    def time_of(profile, end):
        return datetime.fromisoformat(profile[end])

    # The agent may have started after the pod, and only the SDK tells of the time before that.
    begun = time_of(listed("ebpf")[-1], "to") + timedelta(seconds=10)
    wait_for(lambda: time_of(listed("push")[0], "from") > begun, "later push", 180, interval=1)
    pushed = listed("push")[0]
    wait_for(
        lambda: time_of(listed("ebpf")[0], "from") > time_of(pushed, "to"), "samples", interval=1
    )
    span = ["--from", pushed["from"], "--to", pushed["to"]]
    agent, sdk_alone, shown = (
        shop.top(f'{{workload="web", container="main"{source}}}', *span)["total"]
        for source in (', source="ebpf"', ', source="push"', "")
    )
    figure(
        f"CPU: agent {agent / 1e9:.2f} s, SDK {sdk_alone / 1e9:.2f} s, shown {shown / 1e9:.2f} s"
    )
    assert agent and sdk_alone
    assert shown == agent


def test_pushed_memory_is_compared_with_the_previous_revisions(shop):
    shop.profiles('{workload="web", revision="1"}', "inuse_space")
    shop.cluster.kubectl("-n", shop.name, "rollout", "restart", "deployment/web")
    shop.profiles('{workload="web", revision="2"}', "inuse_space")
    words = ["deploy/web", "--previous", "--type=inuse_space", "-n", shop.name, "-ojson"]
    diff = json.loads(shop.cluster.kiln("diff", *words).stdout)
    (row,) = (row for row in diff["functions"] if row["name"] == "main.keepMemory")
    assert (row["base_self"], row["self"]) == pytest.approx((KEPT, KEPT), 0.01)
