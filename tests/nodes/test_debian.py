"""Debian 12's kernel, with AppArmor, systemd and only cgroup v2."""

import pytest

from nodes.checks import (
    PROFILE_NODE,
    RATE,
    agent_on,
    expect_least_privilege,
    expect_the_split,
    profile_the_node,
    profile_the_workload,
    sample,
)
from nodes.setups import Setup, debian

SETUP = Setup(debian("bookworm"))


def set_paranoia(node, level):
    node.guest.run(f"echo {level} >/proc/sys/kernel/perf_event_paranoid")


def test_the_default_chart_works_where_perf_events_need_sys_admin(node, workload):
    set_paranoia(node, 3)
    assert node.label(workload) == "runtime-default (enforce)"
    assert node.guest.run(f"cat /proc/{workload.pid}/cgroup").startswith("0::/kubepods.slice/")
    with agent_on(node) as agent:
        expect_least_privilege(agent, child_has_sys_admin=True)
        profile_the_workload(agent, workload)
    node.until(lambda: not node.guest.attempt("pidof kiln-perf")[1], "end of the child")


@pytest.mark.parametrize(
    ("paranoia", "runtime", "sys_admin"),
    [(2, "cri-o", "auto"), (4, "containerd", "true"), (2, "containerd", "false")],
)
def test_sys_admin_is_kept_only_where_the_kernel_wants_it(
    node, workload, paranoia, runtime, sys_admin
):
    set_paranoia(node, paranoia)
    with agent_on(node, f"--set=agent.sysAdmin={sys_admin}", runtime=runtime) as agent:
        expect_least_privilege(agent, child_has_sys_admin=paranoia > 2)
        profile_the_workload(agent, workload)


@pytest.mark.parametrize(
    ("paranoia", "runtime", "cause"),
    [(3, "containerd", "kernel.perf_event_paranoid is 3"), (2, "cri-o", "seccomp profile")],
)
def test_an_agent_that_is_refused_sys_admin_says_what_needs_it(node, paranoia, runtime, cause):
    set_paranoia(node, paranoia)
    with agent_on(node, "--set=agent.sysAdmin=false", runtime=runtime) as agent:
        words = agent.last_words()
    assert cause in words and "agent.sysAdmin=auto" in words


def test_the_nodes_own_units_and_kernel_threads_are_profiled_on_request(node):
    with agent_on(node, *PROFILE_NODE) as agent:
        profile_the_node(agent)


def test_an_agent_that_loses_its_child_says_so_and_goes_on_at_its_base_rate(node, workload):
    set_paranoia(node, 3)
    with agent_on(node, f"--set=policy.frequency={RATE}") as agent:
        node.until(lambda: agent.metric("kiln_agent_ready"), "ready agent")
        node.guest.run(f"kill -KILL {node.children(agent.container.pid)['kiln-perf']['Pid']}")
        node.tell_agents(workload, agent.name, frequency=99)
        node.until(lambda: "restart the agent" in node.log(agent.container), "warning")
        node.tell_agents(workload, agent.name, frequency=RATE)
        sample(agent, workload.pid)
    expect_the_split(node.stacks(f'{{node="{agent.name}"}}'))
