"""What every case asks of a node."""

import contextlib
import json
import re
import secrets
from collections.abc import Iterator
from dataclasses import dataclass

import pytest
from support.capabilities import KEPT, held

from nodes import pods
from nodes.node import Container, Node

RATE = 499
SAMPLES = 1000
PROFILE_NODE = ("--set=agent.profileNode=true", f"--set=policy.frequency={RATE}")


@dataclass(frozen=True)
class Agent:
    node: Node
    container: Container
    name: str  # of its node, which tells its samples from earlier agents'

    def metric(self, name: str) -> float:
        """Added up over its labels."""
        assert not self.node.has_ended(self.container), self.node.log(self.container)
        values = re.findall(rf"^{name}\b\S* (\S+)$", self.node.get(7071, "/metrics"), re.MULTILINE)
        return sum(map(float, values))

    def last_words(self) -> str:
        self.node.until(lambda: self.node.has_ended(self.container), "end of the agent")
        (line,) = re.findall("^error: .*", self.node.log(self.container), re.MULTILINE)
        return line


@contextlib.contextmanager
def agent_on(node: Node, *helm_options: str, runtime: str = "") -> Iterator[Agent]:
    node.guest.run("rm /run/pod-events; touch /run/pod-events")
    name = f"node-{secrets.token_hex(4)}"
    container = node.start(pods.from_chart("agent", *helm_options), name, runtime)
    try:
        yield Agent(node, container, name)
    finally:
        node.stop(container)


@contextlib.contextmanager
def burning(node: Node, pid: int) -> Iterator[None]:
    node.guest.run(f"kill -CONT {pid}")
    try:
        yield
    finally:
        node.guest.run(f"kill -STOP {pid}")


def sample(agent: Agent, pid: int) -> None:
    """Until there are enough whole stacks."""

    def whole() -> float:
        taken = agent.metric("kiln_agent_samples_total")
        return taken - agent.metric("kiln_agent_stacks_truncated_total")

    with burning(agent.node, pid):
        agent.node.until(lambda: agent.node.guest.run("sleep 1") or whole() > SAMPLES, "stacks")


def expect_the_split(stacks: dict[str, int]) -> None:
    """In stacks that reach main through code with no frame pointers."""

    def time_in(function: str) -> int:
        path = f";main;serve_request;{function}"
        return sum(value for stack, value in stacks.items() if path in stack)

    heavy, light = time_in("shop_heavy"), time_in("shop_light")
    assert heavy + light > 0.9 * SAMPLES * 1e9 / RATE, stacks
    assert heavy / (heavy + light) == pytest.approx(0.7, abs=0.05)


def profile_the_workload(agent: Agent, workload: Container) -> None:
    """The pod gets a rate of its own after the agent has started, which takes new perf events.
    This ends the agent, which then sends what it has."""
    node = agent.node
    node.until(lambda: agent.metric("kiln_agent_ready"), "ready agent")
    node.tell_agents(workload, agent.name, frequency=RATE, service="web")
    sample(agent, workload.pid)
    node.stop(agent.container)
    expect_the_split(node.stacks(f'{{node="{agent.name}", service="web", container="app"}}'))


def profile_the_node(agent: Agent) -> None:
    """A unit, and a kernel thread that writes files back. This ends the agent."""
    node = agent.node
    node.until(lambda: agent.metric("kiln_agent_samples_total"), "samples of the node")
    node.guest.run("""
        systemd-run --unit=shop --property=DefaultDependencies=no \\
            /images/workload/usr/local/bin/burner-no-fp shop 5
        while systemctl is-active --quiet shop; do sleep 2; done
        dd if=/dev/zero of=/filler bs=1M count=64
        sync""")
    node.stop(agent.container)
    expect_the_split(node.stacks(f'{{node="{agent.name}", node_unit="shop.service"}}'))
    kernel = node.stacks(f'{{node="{agent.name}", node_unit="kernel"}}')
    assert any("worker_thread" in stack and "wb_workfn" in stack for stack in kernel), kernel


def missing_features(node: Node) -> dict[str, str]:
    """The causes that the agent's probe gives. It also loads the programs that come late."""
    with agent_on(node, "--set=agent.extraArgs={--probe}") as agent:
        node.until(lambda: node.has_ended(agent.container), "end of the probe")
        (line,) = re.findall("^{.*", node.log(agent.container), re.MULTILINE)
    features = json.loads(line)["features"]
    return {each["name"]: each["cause"] for each in features if not each["works"]}


def expect_least_privilege(agent: Agent, child_has_sys_admin: bool) -> None:
    node, pid = agent.node, agent.container.pid
    node.until(lambda: agent.metric("kiln_agent_ready"), "ready agent")
    threads = node.threads(pid)
    assert len(threads) > 1
    for thread in threads:
        for name in ("CapEff", "CapPrm", "CapBnd"):
            assert held(thread[name]) == KEPT, (thread["Name"], name)
        assert (thread["NoNewPrivs"], thread["Seccomp"]) == ("1", "2")

    child = node.children(pid).get("kiln-perf")
    assert bool(child) == child_has_sys_admin
    if child:
        assert held(child["CapPrm"]) == held(child["CapBnd"]) == {"SYS_ADMIN"}
        assert node.guest.run(f"ls /proc/{child['Pid']}/fd").split() == ["0"]
