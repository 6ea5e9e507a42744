"""Starts and stops a cluster, and runs clients on its private network."""

import contextlib
import ctypes
import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

import yaml
from support.programs import BIN, ROOT, run, wait_for

HERE = Path(__file__).parent
TOOLS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kiln" / "cluster"
API_SERVER = "https://10.200.0.1:6443"
CLONE_NEWNET = 0x40000000

Result = subprocess.CompletedProcess[str]


def why_unavailable() -> str | None:
    if os.geteuid() != 0:
        return "a cluster needs root"
    if not shutil.which("micromamba"):
        return "a cluster needs micromamba on PATH, to install Kubernetes from conda-forge"
    if run("unshare", "--pid", "--mount", "--net", "--fork", "true", status=None).returncode:
        return "a cluster needs the right to make namespaces"
    return None


def enter_network(descriptor: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(descriptor, CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "setns")


class Cluster:
    """Clusters with different names coexist. Commands take the options of programs.run()."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.state = Path(f"/var/tmp/kiln-cluster-{name}")
        self.pki = self.state / "pki"
        self.kubeconfig = self.pki / "admin.kubeconfig"
        self.env = {
            "PATH": f"{BIN}:{TOOLS}/kubernetes/bin:{os.environ['PATH']}",
            "HOME": str(self.state / "home"),
            "KUBECONFIG": str(self.kubeconfig),
        }

    @property
    def nodes(self) -> list[str]:
        return sorted(path.name for path in self.state.glob("node*"))

    @property
    def control_plane_ip(self) -> str:
        config = yaml.safe_load(self.kubeconfig.read_text())
        return str(urlsplit(config["clusters"][0]["cluster"]["server"]).hostname)

    def up(self, nodes: int = 2) -> None:
        """With no nodes, only a control plane. The nodes start with no images."""
        run(ROOT / "scripts/install-packages.sh", "cluster", timeout=900)
        run(HERE / "tools.sh", timeout=900)
        self._script("up.sh", NODES=str(nodes))

    def down(self) -> None:
        self._script("down.sh")

    def _script(self, name: str, **settings: str) -> None:
        run(HERE / name, env={**os.environ, "CLUSTER": self.name, **settings}, timeout=1800)

    def _pid(self, sandbox: str) -> str:
        return (self.state / sandbox / "pid").read_text().strip()

    def command(self, *words: object) -> list[str]:
        """The command line that runs `words` on the cluster's network, with the host's files."""
        return ["nsenter", "--target", self._pid("cp"), "--net", *map(str, words)]

    def run(self, *words: object, env: dict[str, str] | None = None, **options) -> Result:
        return run(*self.command(*words), env={**self.env, **(env or {})}, **options)

    def popen(self, *words: object, env: dict[str, str] | None = None, **options):
        return subprocess.Popen(self.command(*words), env={**self.env, **(env or {})}, **options)

    def run_in(self, sandbox: str, *words: object, **options) -> Result:
        """Runs a command inside "cp" or a node."""
        enter = ["nsenter", "--target", self._pid(sandbox), "--all"]
        return run(*enter, *words, env={"PATH": "/usr/sbin:/usr/bin"}, **options)

    @contextlib.contextmanager
    def network(self) -> Iterator[None]:
        """Sockets, threads and processes that this thread makes meanwhile are on the cluster's
        network, and stay there. They reach the API server, nodes, pods and cluster IPs."""
        with open("/proc/thread-self/ns/net") as own, open(f"/proc/{self._pid('cp')}/ns/net") as cp:
            enter_network(cp.fileno())
            try:
                yield
            finally:
                enter_network(own.fileno())

    def kubectl(self, *words: object, **options) -> Result:
        return self.run("kubectl", *words, **options)

    def kiln(self, *words: object, **options) -> Result:
        return self.kubectl("kiln", *words, **options)

    def helm(self, *words: object, version: int = 3, **options) -> Result:
        folder = {3: "kubernetes", 4: "helm4"}[version]
        return self.run(TOOLS / folder / "bin/helm", *words, **{"timeout": 300, **options})

    def get(self, *words: object) -> dict:
        return json.loads(self.kubectl("get", *words, "-o", "json").stdout)

    def apply(self, *objects: dict, **options) -> Result:
        return self.kubectl("apply", "-f", "-", input=yaml.safe_dump_all(objects), **options)

    def rollout(self, namespace: str, *workloads: str) -> None:
        for workload in workloads:
            self.kubectl("-n", namespace, "rollout", "status", workload, timeout=240)

    def token_kubeconfig(self, namespace: str, account: str) -> Path:
        """A kubeconfig that acts as an existing service account."""
        token = self.kubectl("-n", namespace, "create", "token", account).stdout.strip()
        config = yaml.safe_load(self.kubeconfig.read_text())
        config["users"][0]["user"] = {"token": token}
        path = self.pki / f"{namespace}.{account}.kubeconfig"
        path.write_text(yaml.safe_dump(config))
        return path

    def load_images(self, *archives: Path) -> None:
        for node in self.nodes:
            wait_for(
                lambda n=node: not self.run_in(n, "ctr", "version", status=None).returncode,
                f"containerd on {node}",
            )
            for archive in archives:
                with archive.open("rb") as source:
                    command = ["ctr", "-n", "k8s.io", "images", "import", "-"]
                    self.run_in(node, *command, stdin=source, timeout=600)

    @contextlib.contextmanager
    def api_server_stopped(self) -> Iterator[None]:
        """Kills the API server, and afterwards waits for a new one on the same etcd."""
        hold = self.state / "cp/hold"
        hold.touch()
        try:
            self.run_in(
                "cp", "kill", "-KILL", (self.state / "cp/apiserver.pid").read_text().strip()
            )
            yield
        finally:
            hold.unlink()
            wait_for(
                lambda: not self.kubectl("get", "--raw", "/readyz", status=None).returncode,
                "API server",
                timeout=120,
                interval=0.5,
            )
