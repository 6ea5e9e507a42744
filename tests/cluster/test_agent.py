"""The agent with a real API server, kernel and collector. The tests play the controller and the
kubelet, to choose the order of events, and name cgroup v2 groups as systemd and CRI-O do."""

import contextlib
import ctypes
import json
import os
import re
import secrets
import signal
import time
import uuid
from pathlib import Path

import pytest
from sampler.driver import refusing
from support.collector import Collector
from support.programs import BIN, free_port, kiln, wait_for
from support.recording import BURNER, let_it_burn, started, stopped

CAP = 500


class Node:
    def __init__(self, cluster, collector, root):
        self.cluster, self.collector, self.root = cluster, collector, root
        self.name = root.name
        self.address = f"127.0.0.1:{free_port()}"

    def agent(self, *more, **options):
        flags = ["--node", self.name, "--collector", self.collector.url, "--listen", self.address]
        flags += ["--cgroup-root", self.root, "--max-frequency", CAP, *more]
        flags += ["--kubeconfig", self.cluster.kubeconfig]
        return started(BIN / "kiln-agent", *flags, **options)

    def probe(self, path):
        with contextlib.suppress(OSError):
            return self.collector.session.get(f"http://{self.address}{path}", timeout=60)

    def status(self):
        agents = self.collector.get("status")["agents"]
        return (agents and agents[0]["status"]) or {"targets": []}

    @contextlib.contextmanager
    def burner(self, path, command=(BURNER,)):
        group = self.root / path
        group.mkdir(parents=True, exist_ok=True)
        with stopped(*command) as process:
            os.waitid(os.P_PID, process.pid, os.WSTOPPED)
            (group / "cgroup.procs").write_text(str(process.pid))
            yield process

    def cpu(self, selector):
        stacks = self.collector.stacks(selector, from_="now-1h", to="now+1m")
        return sum(stacks.values()) / 1e9


class Pod:
    def __init__(self, node, name, **settings):
        self.node, self.name = node, f"{name}-{secrets.token_hex(3)}"
        self.ids = {container: secrets.token_hex(32) for container in ("app", "proxy")}
        metadata = {"name": self.name}
        metadata["annotations"] = {"kiln.dev/target": json.dumps(settings)}
        containers = [{"name": container, "image": "shop:1.2"} for container in self.ids]
        spec = {"nodeName": node.name, "containers": containers}
        node.cluster.apply({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
        uid = node.cluster.get("pod", self.name)["metadata"]["uid"].replace("-", "_")
        self.cgroup = node.root / f"kubepods.slice/kubepods-pod{uid}.slice"

    def settings(self, **settings):
        annotation = f"kiln.dev/target={json.dumps(settings)}"
        self.node.cluster.kubectl("annotate", "--overwrite", "pod", self.name, annotation)

    def report_containers(self):
        statuses = [
            {"name": name, "containerID": f"cri-o://{id}", "state": {"running": {}}}
            for name, id in self.ids.items()
        ]
        patch = json.dumps({"status": {"phase": "Running", "containerStatuses": statuses}})
        self.node.cluster.kubectl("patch", "pod", self.name, "--subresource=status", "-p", patch)

    def burner(self, container, *command):
        return self.node.burner(self.cgroup / f"crio-{self.ids[container]}.scope", *command)

    def target(self):
        return next((t for t in self.node.status()["targets"] if t["pod"] == self.name), {})

    def wait_for(self, **members):
        wait_for(lambda: members.items() <= self.target().items(), f"target with {members}")

    def cpu(self, more=""):
        return self.node.cpu(f'{{pod="{self.name}"{more}}}')


@pytest.fixture
def node(control_plane, tmp_path):
    hybrid = Path("/sys/fs/cgroup/unified")
    root = (hybrid if hybrid.exists() else hybrid.parent) / f"kiln-test-{uuid.uuid4().hex[:8]}"
    (root / "kubepods.slice").mkdir(parents=True)
    control_plane.apply({"apiVersion": "v1", "kind": "Node", "metadata": {"name": root.name}})
    wait_for(lambda: control_plane.get("serviceaccounts")["items"], "default service account")
    try:
        with control_plane.network(), Collector(tmp_path / "data") as collector:
            yield Node(control_plane, collector, root)
    finally:
        on_node = f"--field-selector=spec.nodeName={root.name}"
        control_plane.kubectl("delete", "pods", on_node, "--force")
        control_plane.kubectl("delete", "node", root.name)
        for directory, _, _ in os.walk(root, topdown=False):
            os.rmdir(directory)


def shut_down(agent):
    agent.send_signal(signal.SIGTERM)
    assert agent.wait(60) == 0


def test_a_pod_that_ran_before_its_status_said_so_keeps_its_container(node):
    with node.agent() as agent:
        pod = Pod(node, "job", frequency=CAP, service="nightly")
        pod.wait_for(state="waiting")
        with pod.burner("app") as burner:
            pod.wait_for(state="sampling")
            used = let_it_burn(burner, 0.3)
        pod.report_containers()
        node.cluster.kubectl("delete", "pod", pod.name, "--force")
        wait_for(lambda: not pod.target(), "end of the target")
        shut_down(agent)

    labels = f', container="app", service="nightly", version="1.2", node="{node.name}"'
    assert pod.cpu(labels) == pytest.approx(used, rel=0.15)


def test_rates_and_containers_change_without_a_restart_and_keep_to_the_cap(node):
    pod = Pod(node, "web", frequency=200, containers=["app"])
    pod.report_containers()
    with pod.burner("app") as app, pod.burner("proxy") as proxy, node.agent() as agent:
        pod.wait_for(frequency=200, containers=["app"], processes=2, problem=None)
        let_it_burn(proxy, 0.5)
        used = let_it_burn(app, 0.2)
        wait_for(lambda: pod.target()["samples"], "samples")

        pod.settings(frequency=9999)
        pod.wait_for(frequency=CAP, containers=["app", "proxy"])
        used += let_it_burn(app, 1)
        proxy_used = let_it_burn(proxy, 0.5)
        shut_down(agent)

    assert pod.cpu(', container="app"') == pytest.approx(used, rel=0.15)
    assert pod.cpu(', container="proxy"') == pytest.approx(proxy_used, rel=0.15)


def test_a_refused_program_leaves_the_rest_and_status_and_why_say_so(node):
    pod = Pod(node, "web", frequency=CAP, types=["cpu", "wall"])
    pod.report_containers()
    with pod.burner("app") as burner, node.agent(env=refusing("follow_switch")) as agent:
        pod.wait_for(state="sampling")
        used = let_it_burn(burner, 0.5)
        (warning,) = wait_for(lambda: node.status().get("warnings"), "a warning")
        assert re.match("cannot measure time off the CPU: the verifier .* refused", warning)
        assert node.probe("/readyz").status_code == 200
        where = ["--collector", node.collector.url, "--kubeconfig", node.cluster.kubeconfig]
        assert warning in kiln("status", *where).stdout
        why = kiln("why", f"pod/{pod.name}", "-ojson", *where, status=None).stdout
        assert json.dumps(warning) in why, why
        shut_down(agent)
    assert pod.cpu() == pytest.approx(used, rel=0.15)


def test_why_gives_the_share_with_application_frames_and_the_reason_for_the_rest(node):
    pod = Pod(node, "web", frequency=CAP)
    pod.report_containers()
    where = ["--collector", node.collector.url, "--kubeconfig", node.cluster.kubeconfig]
    perl = ["perl", "-e", "1 while 1"]
    with pod.burner("app") as app, pod.burner("proxy", perl) as proxy, node.agent() as agent:
        pod.wait_for(state="sampling")

        def frames():
            """Both burn on, so the samples from before the tables were built count ever less."""
            let_it_burn(app, 0.3)
            let_it_burn(proxy, 0.2)
            why = kiln("why", f"pod/{pod.name}", *where, status=None).stdout
            own = re.search(r"(?i)warn +frames +(\d+)% of \d+ CPU samples have application", why)
            rest = re.search(r"(?i)warn +frames +(\d+)% run Perl code", why)
            if not (own and rest and "Perl is unsupported" in why):
                return False
            share = 100 * pod.cpu(', container="app"') / pod.cpu()
            return abs(int(own[1]) - share) <= 4 and abs(int(rest[1]) - (100 - share)) <= 4

        wait_for(frames, "shares that match the containers' stored time", 240, interval=2)
        shut_down(agent)


def test_a_capture_is_labelled_and_counted_once_and_other_pods_keep_their_rate(node):
    pod, neighbour = Pod(node, "web", frequency=200), Pod(node, "other")
    pod.report_containers()
    with pod.burner("app") as burner, neighbour.burner("app"), node.agent() as agent:
        pod.wait_for(frequency=200)
        before = let_it_burn(burner, 0.5)

        start = int(time.time()) + 2
        capture = {"id": "c1", "start": str(start), "end": str(start + 600), "frequency": CAP}
        pod.settings(frequency=200, capture=capture)
        pod.wait_for(frequency=CAP, capture="c1")
        assert time.time() >= start
        during = let_it_burn(burner, 1)
        assert neighbour.target()["frequency"] == 49

        pod.settings(frequency=200)
        pod.wait_for(frequency=200, capture=None)
        shut_down(agent)

    assert pod.cpu(', capture="c1"') == pytest.approx(during, rel=0.15)
    assert pod.cpu() == pytest.approx(before + during, rel=0.15)


def await_node_samples(node):
    with node.burner("init.scope") as init:
        init.send_signal(signal.SIGCONT)
        wait_for(lambda: node.cpu('{node_unit="init.scope"}'), "samples of the node", interval=0.5)


def test_a_nodes_cpu_adds_up_from_its_units_and_its_pods_and_no_other_pod_is_read(node):
    # The node's timer runs all the time. At 500 Hz it would keep step with the scheduler's tick.
    frequency = 499
    pod = Pod(node, "web", frequency=frequency, containers=["app"], labels={"node_unit": "root"})
    pod.report_containers()
    groups = {
        '{node_unit="kubelet.service"}': "system.slice/kubelet.service",
        '{node_unit="getty@*.service"}': "system.slice/system-getty.slice/getty@tty1.service/deep",
        '{node_unit="root"}': ".",
        '{container="app"}': pod.cgroup / f"crio-{pod.ids['app']}.scope",
    }
    with contextlib.ExitStack() as stack:
        burners = {query: stack.enter_context(node.burner(path)) for query, path in groups.items()}
        unprofiled = [pod.burner("proxy"), node.burner("kubepods.slice/kubepods-podprivate.slice")]
        unprofiled = [stack.enter_context(each) for each in unprofiled]
        agent = stack.enter_context(
            node.agent("--profile-node", f"--frequency={frequency}", "--cluster-name=west")
        )
        pod.wait_for(state="sampling")
        await_node_samples(node)
        # Its unit is newer than the agent.
        burners['{node_unit="new.service"}'] = stack.enter_context(
            node.burner("system.slice/new.service")
        )
        used = {query: let_it_burn(burner, 1) for query, burner in burners.items()}
        used['{node_unit="kubepods"}'] = sum(let_it_burn(burner, 0.5) for burner in unprofiled)
        shut_down(agent)

    assert {query: node.cpu(query) for query in used} == pytest.approx(used, rel=0.15)
    whole = f'{{node="{node.name}", node_unit!="init.scope"}}'
    assert node.cpu(whole) == pytest.approx(sum(used.values()), rel=0.1)
    assert node.cpu('{node_unit!="", cluster="west", namespace=""}') == node.cpu('{node_unit!=""}')

    def stacks(unit):
        return node.collector.stacks(f'{{node_unit="{unit}"}}', from_="now-1h", to="now+1m")

    assert list(stacks("kubepods")) == ["[pods that are not profiled]"]
    assert any(stack.endswith("serve_request;shop_heavy") for stack in stacks("kubelet.service"))


def test_a_program_that_a_unit_starts_in_an_unprofiled_pod_is_not_followed(node):
    """As a runtime starts a container."""
    unit, pod = node.root / "system.slice/runtime.service", node.root / "kubepods.slice/private"
    for group in (unit, pod):
        group.mkdir(parents=True)
    script = f"""echo $$ >{unit}/cgroup.procs; trap 'go=1' USR1; until [ "$go" ]; do :; done
        echo $$ >{pod}/cgroup.procs; exec {BURNER}"""

    def followed():
        return int(re.search(r"^kiln_agent_processes (\d+)", node.probe("/metrics").text, re.M)[1])

    with node.agent("--profile-node"), started("sh", "-c", script) as runtime:
        wait_for(lambda: node.cpu('{node_unit="runtime.service"}'), "samples", interval=0.5)
        wait_for(lambda: followed() == 1, "followed process")
        runtime.send_signal(signal.SIGUSR1)
        wait_for(lambda: followed() == 0, "end of the following")
        assert runtime.poll() is None


def test_an_agent_is_ready_only_while_it_can_sample(node):
    (node.root / "kubepods.slice").rmdir()
    with node.agent():
        wait_for(lambda: "kubepods" in (node.status().get("problem") or ""), "problem")
        assert node.probe("/readyz").status_code == 503
        assert "--cgroup-root" in node.probe("/readyz").text
        assert node.probe("/healthz").ok

        (node.root / "kubepods.slice").mkdir()
        node.collector.kill()
        wait_for(lambda: node.probe("/readyz"), "readiness")
        wait_for(lambda: "\nkiln_agent_connected 0\n" in node.probe("/metrics").text, "outage")
        assert "\nkiln_agent_ready 1\n" in node.probe("/metrics").text


@contextlib.contextmanager
def main_thread_held(pid):
    """A signal would stop the other threads too."""
    seize, interrupt, detach, any_thread = 0x4206, 0x4207, 17, 0x40000000
    ptrace = ctypes.CDLL(None).ptrace
    assert ptrace(seize, pid, None, None) == 0 and ptrace(interrupt, pid, None, None) == 0
    os.waitpid(pid, any_thread)
    try:
        yield
    finally:
        ptrace(detach, pid, None, None)


def test_an_agent_whose_main_thread_is_stuck_is_not_ready(node):
    with node.agent() as agent:
        wait_for(lambda: node.probe("/readyz"), "readiness")
        # Half-way between two collections, it holds no lock that the probes need.
        time.sleep((0.5 - time.time()) % 1)
        with main_thread_held(agent.pid):
            wait_for(lambda: "is stuck" in node.probe("/readyz").text, "stall", timeout=60)
            assert "\nkiln_agent_ready 0\n" in node.probe("/metrics").text
        wait_for(lambda: node.probe("/readyz"), "recovery")
