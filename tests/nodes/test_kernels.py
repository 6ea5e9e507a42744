"""The default chart on each of the other kernels."""

import pytest
from support.programs import BUILD

from nodes.checks import agent_on, expect_least_privilege, missing_features, profile_the_workload
from nodes.oci import Runtime
from nodes.setups import Setup, booted, debian, extra_kernels

CGROUP_V1 = "systemd.unified_cgroup_hierarchy=0 systemd.legacy_systemd_cgroup_controller=1"
DEBIAN = {
    "5.10-no-ipv6": Setup(debian("bullseye"), options="ipv6.disable=1"),
    "5.10-cgroup-v1": Setup(debian("bullseye"), options=CGROUP_V1),
    "unstable-ipv6-only": Setup(debian("sid"), address="fd00::1"),
    "5.10-arm64": Setup(BUILD / "arm64/kernels/bullseye", Runtime(architecture="arm64")),
    "6.12-arm64": Setup(BUILD / "arm64/kernels/trixie", Runtime(architecture="arm64")),
}
OTHERS = {each.name: Setup(each, Runtime(security_module="")) for each in extra_kernels()}


@pytest.mark.parametrize("name", DEBIAN | OTHERS)
def test_the_default_chart_works(name):
    setup = (DEBIAN | OTHERS)[name]
    with booted(setup) as (node, workload):
        paranoia = int(node.guest.run("cat /proc/sys/kernel/perf_event_paranoid"))
        with agent_on(node) as agent:
            expect_least_privilege(agent, child_has_sys_admin=paranoia > 2)
            profile_the_workload(agent, workload)
        missing = missing_features(node)
    assert not missing
