"""The controller's memory, speed and writes with 5,000 pod objects on a real API server."""

import argparse
import json
import re
import statistics
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cluster.harness.cluster import Cluster
from cluster.harness.controller import MARK, Api, Controller, install
from support.programs import wait_for

PODS_PER_NAMESPACE = 100
PODS_PER_SERVICE = 10
NEW_PODS_PER_SECOND = 20


def create_pod(api: Api, namespace: str, name: str, app: str) -> None:
    """About 6 KB as the API server sends it, like a pod with a sidecar in production."""
    containers = [
        {
            "name": container,
            "image": f"example.com/shop/{container}:1.2.3",
            "ports": [{"name": container, "containerPort": port}],
            "env": [{"name": f"SETTING_{n}", "value": "x" * 30} for n in range(10)],
            "resources": {"requests": {"cpu": "100m", "memory": "64Mi"}},
            "readinessProbe": {"httpGet": {"path": "/readyz", "port": port}},
        }
        for container, port in [("app", 8080), ("proxy", 9090)]
    ]
    labels = {"app": app, "app.kubernetes.io/name": app, "team": namespace, "tier": "backend"}
    api.create(f"pods/{namespace}/{name}", {"labels": labels}, spec={"containers": containers})


def fill_namespace(cluster: Cluster, number: int) -> None:
    api = Api(cluster)
    namespace = api.create_namespace(f"team-{number}")
    for service in range(PODS_PER_NAMESPACE // PODS_PER_SERVICE):
        app = f"app-{service}"
        spec = {"selector": {"app": app}, "clusterIP": "None"}
        api.create(f"services/{namespace}/{app}", spec=spec)
        for replica in range(PODS_PER_SERVICE):
            create_pod(api, namespace, f"{app}-{replica}", app)


def seconds_until(condition: Callable[[], object], what: str) -> float:
    began = time.monotonic()
    wait_for(condition, what, timeout=240)
    return time.monotonic() - began


def labelling_delays(api: Api, count: int) -> list[float]:
    """From just before a pod is created until a watch like an agent's sees its label."""
    namespace = api.create_namespace("new")
    created: dict[str, float] = {}
    labelled: dict[str, float] = {}
    query = {"watch": "true", "labelSelector": MARK, "resourceVersion": "0"}
    stream = Api(api.cluster).send("GET", f"pods/{namespace}", params=query, stream=True)

    def read() -> None:
        for line in stream.iter_lines(chunk_size=None):
            labelled.setdefault(json.loads(line)["object"]["metadata"]["name"], time.monotonic())
            if len(labelled) == count:
                return

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    began = time.monotonic()
    for number in range(count):
        time.sleep(max(0, began + number / NEW_PODS_PER_SECOND - time.monotonic()))
        created[f"p{number}"] = time.monotonic()
        create_pod(api, namespace, f"p{number}", "new")
    reader.join(timeout=60)
    return [labelled[name] - at for name, at in created.items()]


def policy_change_seconds(api: Api) -> float:
    def applied() -> bool:
        pods = api.get("pods/team-0")["items"]
        return all('"frequency":99' in pod["metadata"]["annotations"][MARK] for pod in pods)

    api.create("profilingpolicies/team-0/faster", spec={"frequency": 99})
    return seconds_until(applied, "new rate")


def counted_writes(cluster: Cluster) -> float:
    """The API server's own count of writes to pods and to Kiln's resources."""
    lines = cluster.kubectl("get", "--raw", "/metrics").stdout.splitlines()
    write = r'apiserver_request_total.*resource="(pods|profil\w+)".*verb="(PATCH|PUT|POST|DELETE)"'
    return sum(float(line.split()[-1]) for line in lines if re.match(write, line))


def peak_mib(status: str) -> float:
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1024


def cpu_seconds(controller: Controller) -> float:
    threads = Path(f"/proc/{controller.process.pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e9


def report(name: str, value: float, unit: str, target: str = "") -> None:
    print(f"{name:<52}{value:>10.3f} {unit:<7}{target}", flush=True)


def measure(api: Api, leader: Controller, standby: Controller, pods: int, seconds: int) -> None:
    api.create("profilingpolicies/kiln/all", spec={"namespaceSelector": {}})
    first = seconds_until(lambda: leader.metric("targets") == pods, "marks")
    report(f"first marking of {pods} pods", first, "s", "limited to 100 writes a second")

    delays = labelling_delays(api, seconds * NEW_PODS_PER_SECOND)
    report("new pod labelled, median", statistics.median(delays), "s")
    p99 = statistics.quantiles(delays, n=100, method="inclusive")[98]
    report("new pod labelled, 99th percentile", p99, "s", "target 1")
    report("policy change reaches 100 pods", policy_change_seconds(api), "s", "target 5")

    api.wait_for_status("profilingpolicies/team-0/faster", activePods=PODS_PER_NAMESPACE)
    api.wait_for_status("profilingpolicies/kiln/all", activePods=pods + len(delays) - 100)
    writes, cpu = counted_writes(api.cluster), cpu_seconds(leader)
    time.sleep(seconds)
    report("CPU at rest", (cpu_seconds(leader) - cpu) / seconds, "cores")
    report(
        "writes at rest, besides the Lease", counted_writes(api.cluster) - writes, "", "target 0"
    )

    status = Path(f"/proc/{leader.process.pid}/status").read_text()
    report("peak memory", peak_mib(status), "MiB", "target 64")
    peer = api.cluster.run_in("cp", "sh", "-c", "grep -h -e Name -e VmHWM /proc/[0-9]*/status")
    peer_status = peer.stdout.partition("kube-controller")[2]
    report("peak memory of kube-controller-manager, for scale", peak_mib(peer_status), "MiB")

    leader.process.kill()
    report("failover", seconds_until(lambda: standby.metric("leader"), "leader"), "s", "target 20")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="500 pods, and shorter phases")
    pods, seconds = (500, 5) if parser.parse_args().quick else (5000, 50)
    cluster = Cluster("bench-controller")
    controllers: list[Controller] = []
    cluster.down()
    try:
        cluster.up(nodes=0)
        kubeconfig, _ = install(cluster, "kiln")
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda n: fill_namespace(cluster, n), range(pods // PODS_PER_NAMESPACE)))
        controllers.append(Controller(cluster, kubeconfig, "kiln"))
        wait_for(lambda: controllers[0].metric("leader"), "leader")
        controllers.append(Controller(cluster, kubeconfig, "kiln"))
        measure(Api(cluster), *controllers, pods, seconds)
    finally:
        for controller in controllers:
            controller.process.kill()
            controller.process.wait()
        cluster.down()


if __name__ == "__main__":
    main()
