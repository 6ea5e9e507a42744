"""Debian 13's kernel, locked down as Bottlerocket's and Talos's are."""

import pytest

from nodes.checks import agent_on, profile_the_workload
from nodes.setups import Setup, booted, debian


@pytest.mark.parametrize("mode", ["integrity", "confidentiality"])
def test_the_default_chart_works_under_lockdown(mode):
    with booted(Setup(debian("trixie"), options=f"lockdown={mode}")) as (node, workload):
        assert f"[{mode}]" in node.guest.run("cat /sys/kernel/security/lockdown")
        with agent_on(node) as agent:
            profile_the_workload(agent, workload)
