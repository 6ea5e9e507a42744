"""A guest as a node. The tests play the kubelet, and runc makes its cgroups through systemd."""

import json
import secrets
import uuid
from dataclasses import dataclass, replace
from urllib.parse import urlencode

from support.capabilities import parse_status
from support.programs import host_port, wait_for

from nodes import oci
from nodes.guest import Guest
from nodes.pods import Json

PATIENCE = 900
SCOPE_PREFIXES = {"containerd": "cri-containerd", "cri-o": "crio"}


@dataclass(frozen=True)
class Container:
    name: str
    id: str
    pod_uid: str
    pid: int


class Node:
    def __init__(self, guest: Guest, runtime: oci.Runtime, address: str) -> None:
        self.guest, self.runtime, self.address = guest, runtime, address
        server = "http://" + host_port(address, 6443)
        kubeconfig = {
            "current-context": "node",
            "contexts": [{"name": "node", "context": {"cluster": "node"}}],
            "clusters": [{"name": "node", "cluster": {"server": server}}],
        }
        guest.run(f"""
            [ ! -e /overlay.ko ] || insmod /overlay.ko
            ip addr add {address} dev lo
            {"ip addr del 127.0.0.1/8 dev lo" if ":" in address else ""}
            echo {address} kiln-collector.kiln.svc >/etc/hosts
            mkdir /run/projected
            touch /run/pod-events
            systemctl start api-server""")
        guest.write("/run/projected/kubeconfig", json.dumps(kubeconfig))
        if runtime.security_module == "apparmor":
            guest.run("/sbin/apparmor_parser --skip-cache /etc/apparmor.d/runtime-default")

    def until(self, condition, what):
        return wait_for(condition, what, timeout=PATIENCE, interval=1)

    def start(self, pod: Json, node: str = "guest", runtime: str = "") -> Container:
        """Its root is an overlay on the image, as the runtimes make it."""
        chosen = replace(self.runtime, name=runtime or self.runtime.name)
        (container,) = pod["containers"]
        id, uid = secrets.token_hex(32), str(uuid.uuid4())
        parent = f"kubepods-burstable-pod{uid.replace('-', '_')}.slice"
        spec = oci.translate(pod, chosen, node, f"{parent}:{SCOPE_PREFIXES[chosen.name]}:{id}")
        image = container["image"].split("/")[-1].split(":")[0]
        volumes = " ".join(f"volumes/{each['name']}" for each in pod.get("volumes", []))
        self.guest.run(f"mkdir -p /pods/{id}")
        self.guest.write(f"/pods/{id}/config.json", json.dumps(spec, separators=(",", ":")))
        pid = self.guest.run(f"""
            cd /pods/{id}
            mkdir -p -m 777 root upper work {volumes}
            mount -t overlay -o lowerdir=/images/{image},upperdir=upper,workdir=work overlay root
            runc --systemd-cgroup run --detach --pid-file pid {id} >>log 2>&1 || ! cat log
            cat pid""")
        return Container(container["name"], id, uid, int(pid))

    def has_ended(self, container: Container) -> bool:
        return self.guest.attempt(f"kill -0 {container.pid}")[0] != 0

    def stop(self, container: Container) -> None:
        self.guest.attempt(f"kill {container.pid}")
        self.until(lambda: self.has_ended(container), f"end of {container.name}")

    def log(self, container: Container) -> str:
        return self.guest.run(f"cat /pods/{container.id}/log")

    def all_logs(self) -> str:
        return self.guest.attempt("dmesg | tail -n 20; tail -n 20 /pods/*/log")[1]

    def get(self, port: int, path: str, **parameters: str) -> str:
        """Empty while there is no good answer."""
        url = f"http://{host_port(self.address, port)}{path}?{urlencode(parameters)}"
        status, output = self.guest.attempt(f"wget -q -O - '{url}'")
        return "" if status else output

    def threads(self, pid: int) -> list[dict[str, str]]:
        text = self.guest.run(f"cat /proc/{pid}/task/*/status 2>/dev/null || true")
        return [parse_status("Name:" + each) for each in text.split("Name:")[1:]]

    def children(self, pid: int) -> dict[str, dict[str, str]]:
        """Their status, by name."""
        listed = self.guest.run(f"cat /proc/{pid}/task/*/children 2>/dev/null || true").split()
        return {each["Name"]: each for child in listed for each in self.threads(int(child))}

    def label(self, container: Container) -> str:
        return self.guest.run(f"cat /proc/{container.pid}/attr/current").strip("\0\n")

    def tell_agents(self, container: Container, node: str, **settings: object) -> None:
        """That its pod is a target, as the controller and the kubelet would through the API."""
        metadata = {"namespace": "shop", "name": "web", "uid": container.pod_uid}
        metadata |= {"resourceVersion": "2"}
        marks = {
            "labels": {"kiln.dev/target": "true"},
            "annotations": {"kiln.dev/target": json.dumps(settings)},
        }
        status = {
            "name": container.name,
            "containerID": f"{self.runtime.name}://{container.id}",
            "state": {"running": {}},
        }
        pod = {
            "metadata": metadata | marks,
            "spec": {"nodeName": node, "containers": [{"name": container.name, "image": "web:1"}]},
            "status": {"phase": "Running", "containerStatuses": [status]},
        }
        self.guest.write("/run/event", json.dumps({"type": "MODIFIED", "object": pod}) + "\n")
        self.guest.run("cat /run/event >>/run/pod-events")

    def stacks(self, selector: str) -> dict[str, int]:
        times = {"from": "now-2h", "to": "now+1m"}
        lines = self.get(7070, "/api/v1/query", query=selector, format="folded", **times)
        pairs = (line.rpartition(" ") for line in lines.splitlines())
        return {stack: int(value) for stack, _, value in pairs}
