"""A node like OpenShift's: SELinux enforcing, CRI-O's seccomp profile, and a user id that the
cluster picks. The kernel is Debian 13's."""

from nodes.checks import agent_on, expect_least_privilege, profile_the_workload
from nodes.oci import Runtime
from nodes.setups import OPENSHIFT, Setup, debian

SETUP = Setup(debian("trixie"), Runtime("cri-o", "selinux"), openshift=True)


def test_the_default_chart_works_under_selinux(node, workload):
    assert node.guest.run("cat /sys/fs/selinux/enforce") == "1"
    assert node.label(workload) == "system_u:system_r:container_t:s0"
    with agent_on(node, OPENSHIFT) as agent:
        expect_least_privilege(agent, child_has_sys_admin=True)
        assert node.label(agent.container) == "system_u:system_r:spc_t:s0"
        profile_the_workload(agent, workload)


def test_an_agent_of_an_ordinary_type_names_selinux(node):
    with agent_on(node, OPENSHIFT, "--set=agent.seLinuxOptions=null") as agent:
        assert "SELinux" in agent.last_words()
