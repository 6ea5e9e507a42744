"""Stands in for an API server that lists pods and tells of their changes."""

import json
import queue
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(self.server.status)
        self.end_headers()
        if "watch=true" not in self.path:
            self.wfile.write(b'{"metadata": {"resourceVersion": "1"}, "items": []}')
            return
        while event := self.server.events.get():
            self.wfile.write(json.dumps(event).encode() + b"\n")

    def log_message(self, *arguments):
        pass


class FakePods(ThreadingHTTPServer):
    """For one watcher. It starts with no pods."""

    def __init__(self, folder: Path, status: int = 200) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.status, self.events = status, queue.Queue()
        server = f"http://127.0.0.1:{self.server_port}"
        config = {
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test"}}],
            "clusters": [{"name": "test", "cluster": {"server": server}}],
        }
        self.kubeconfig = folder / "kubeconfig"
        self.kubeconfig.write_text(json.dumps(config))

    def __enter__(self) -> "FakePods":
        threading.Thread(target=self.serve_forever, args=[0.05]).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.events.put(None)
        self.shutdown()
        self.server_close()

    def tell(self, pod: dict, change: str = "MODIFIED") -> None:
        self.events.put({"type": change, "object": pod})
