"""What the agent keeps of the capabilities that it starts with. tests/nodes has the kernels that
need them."""

import contextlib
from pathlib import Path

import pytest
from support.capabilities import KEPT, held, parse_status
from support.fake_pods import FakePods
from support.programs import BIN, needs_root, wait_for
from support.recording import started

pytestmark = needs_root
TO_START = {"SYS_ADMIN", "SETPCAP"}


@contextlib.contextmanager
def threads_of_agent(collector, folder, capabilities, *flags):
    """The status of each, once the agent has said that it is sampling."""
    wanted = ",".join(f"+{name.lower()}" for name in capabilities)
    limited = ["setpriv", f"--bounding-set=-all,{wanted}", f"--inh-caps=-all,{wanted}"]
    with FakePods(folder) as pods:
        flags += ("--node=a", "--collector", collector.url, "--kubeconfig", pods.kubeconfig)
        with started(*limited, f"--ambient-caps={wanted}", BIN / "kiln-agent", *flags) as agent:

            def sampling():
                agents = collector.get("status")["agents"]
                return agents and "unwinder" in (agents[0]["status"] or {})

            wait_for(sampling, "status")
            statuses = []
            for path in Path(f"/proc/{agent.pid}/task").glob("*/status"):
                with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                    statuses.append(parse_status(path.read_text()))
            assert len(statuses) > 1
            yield statuses


@pytest.mark.parametrize(
    ("given", "flags", "kept"),
    [
        (KEPT, [], KEPT),
        ({"SYS_PTRACE"}, [], {"SYS_PTRACE", "SYS_ADMIN"}),
        (KEPT - {"CHECKPOINT_RESTORE"}, ["--drop-sys-admin"], KEPT - {"CHECKPOINT_RESTORE"}),
    ],
    ids=["dropped", "standing in", "dropped on request"],
)
def test_every_thread_keeps_only_what_sampling_needs(collector, tmp_path, given, flags, kept):
    with threads_of_agent(collector, tmp_path, given | TO_START, *flags) as threads:
        for thread in threads:
            for name in ("CapEff", "CapPrm", "CapInh", "CapAmb", "CapBnd"):
                assert held(thread[name]) == kept, name
            assert thread["NoNewPrivs"] == "1"


def test_without_setpcap_no_program_can_get_sys_admin_back(collector, tmp_path):
    with threads_of_agent(collector, tmp_path, KEPT | {"SYS_ADMIN"}) as threads:
        for thread in threads:
            assert (held(thread["CapPrm"]), thread["NoNewPrivs"]) == (KEPT, "1")
