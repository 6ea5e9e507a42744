"""Stands in for an API server and for the /debug/pprof of its pods."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.pprof import pprof_of

from model.scenarios import STACKS
from model.truth import SECOND

HEAP_TYPES = [
    "alloc_objects/count",
    "alloc_space/bytes",
    "inuse_objects/count",
    "inuse_space/bytes",
]
LARGEST_VALUE = 10**6


class Site(ThreadingHTTPServer):
    """Answers each GET with `page(path)`: a body, or None for an error."""

    def __init__(self, host):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(handler):
                body = self.page(handler.path)
                if self.closing.is_set():
                    return
                handler.send_response(500 if body is None else 200)
                handler.send_header("Content-Length", str(len(body or b"")))
                handler.end_headers()
                handler.wfile.write(body or b"")

            def log_message(handler, *arguments):
                pass

        super().__init__((host, 0), Handler)
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05]).start()
        return self

    def __exit__(self, *exception):
        self.closing.set()
        self.shutdown()
        self.server_close()


class Pod(Site):
    """A Go process whose heap changes between scrapes. `served` has, for each scrape that it
    answered, the time and what it had allocated since the last one and held then."""

    def __init__(self, address, labels, interval, rng):
        super().__init__(address)
        self.labels, self.interval, self.rng = labels, interval, rng
        self.allocated = dict.fromkeys(rng.sample(STACKS, 3), 50 * LARGEST_VALUE)
        self.requests, self.failing = 0, rng.randint(3, 6)
        self.served = {"alloc_space": [], "inuse_space": []}

    def page(self, path):
        self.requests += 1
        if self.requests == self.failing:
            return None
        gained, held = (
            {stack: self.rng.randrange(1, LARGEST_VALUE) for stack in self.allocated}
            for _ in range(2)
        )
        self.served["alloc_space"].append((time.time() * SECOND, gained))
        if "heap" in path:  # allocations are asked for on their own only after a failure
            self.served["inuse_space"].append((time.time() * SECOND, held))
        self.allocated = {stack: self.allocated[stack] + gained[stack] for stack in gained}
        values = {stack: [1, self.allocated[stack], 1, held[stack]] for stack in held}
        return pprof_of(values, HEAP_TYPES)

    def manifest(self):
        labels, (address, port) = self.labels, self.server_address
        scrape = {"port": port, "container": labels["container"], "profiles": ["heap", "allocs"]}
        target = {name: labels[name] for name in ("service", "workload", "revision")}
        target["scrape"] = [scrape | {"intervalSeconds": self.interval}]
        running = {"running": {"startedAt": "2020-01-01T00:00:00Z"}}
        return {
            "metadata": {
                "namespace": labels["namespace"],
                "name": labels["pod"],
                "uid": f"{labels['namespace']}-{labels['pod']}",
                "resourceVersion": "1",
                "annotations": {"kiln.dev/target": json.dumps(target)},
            },
            "spec": {"nodeName": labels["node"], "containers": [{"name": labels["container"]}]},
            "status": {
                "phase": "Running",
                "podIP": address,
                "containerStatuses": [{"name": labels["container"], "state": running}],
            },
        }


class ApiServer(Site):
    """Lists pods that never change."""

    def __init__(self, pods):
        super().__init__("127.0.0.1")
        self.pods = pods

    def page(self, path):
        if "watch=true" in path:
            self.closing.wait()
            return b""
        items = [pod.manifest() for pod in self.pods]
        return json.dumps({"metadata": {"resourceVersion": "1"}, "items": items}).encode()

    def kubeconfig(self):
        server = f"http://127.0.0.1:{self.server_port}"
        return {
            "current-context": "model",
            "contexts": [{"name": "model", "context": {"cluster": "model"}}],
            "clusters": [{"name": "model", "cluster": {"server": server}}],
        }
