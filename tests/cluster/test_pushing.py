"""Pyroscope's Go SDK in real pods, told only a name, the address and a token."""

import json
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
    profile = shop.profiles(f'{{workload="{workload}"}}', "inuse_space")[0]
    top = shop.top(f"deploy/{workload}", "--type=inuse_space", "--to", profile["to"])
    assert 0 < kept(top) < KEPT * 1.01


def test_the_sdks_time_is_not_added_to_the_agents(shop, figure):
    pushed = shop.profiles('{workload="web", source="push"}')[0]
    wait_for(
        lambda: shop.profiles('{workload="web", source="ebpf"}')[0]["from"] > pushed["to"],
        "later samples",
        interval=1,
    )
    span = ["--from", pushed["from"], "--to", pushed["to"]]
    agent, sdk_alone, shown = (
        shop.top(f'{{workload="web"{source}}}', *span)["total"]
        for source in (', source="ebpf"', ', source="push"', "")
    )
    figure(
        f"CPU: agent {agent / 1e9:.2f} s, SDK {sdk_alone / 1e9:.2f} s, shown {shown / 1e9:.2f} s"
    )
    assert agent and sdk_alone
    assert agent <= shown < agent + sdk_alone / 2


def test_pushed_memory_is_compared_with_the_previous_revisions(shop, figure):
    shop.profiles('{workload="web", revision="1"}', "inuse_space")
    shop.cluster.kubectl("-n", shop.name, "rollout", "restart", "deployment/web")
    shop.profiles('{workload="web", revision="2"}', "inuse_space")
    words = ["deploy/web", "--previous", "--type=inuse_space", "-n", shop.name, "-ojson"]
    diff = json.loads(shop.cluster.kiln("diff", *words).stdout)
    figure(json.dumps(diff)[:1500])
    assert 0 < kept(shop.top("deploy/web", "--type=inuse_space")) < KEPT * 1.01
