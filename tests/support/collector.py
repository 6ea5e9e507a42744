"""Runs the real collector on a free loopback port.

    with Collector(tmp_path / "data", "--retention", "1d") as collector:
        top = collector.query('{service="web"}', format="top", from_="now-5m")

Every test can also ask for the fixture `collector`. A parameter's trailing "_" is dropped.
"""

import json
import re
import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pytest
import requests
from websockets.sync.client import ClientConnection, connect

from support.programs import BIN, free_port, wait_for

TIMEOUT = 120


class Collector:
    """A restart keeps the port and the data. `token` is sent with every request. `prefix` is a
    command to run it under."""

    def __init__(
        self,
        data_dir: Path | None,
        *flags: object,
        token: str | None = None,
        prefix: Sequence[Path] = (),
    ) -> None:
        self.data_dir, self.prefix = data_dir, prefix
        self.flags = [str(flag) for flag in flags]
        self.address = f"127.0.0.1:{free_port()}"
        self.url = ""
        self.headers = {"X-Kiln-Token": token} if token else {}
        self.process: subprocess.Popen[bytes] | None = None
        self.output = tempfile.NamedTemporaryFile(prefix="kiln-collector-")  # noqa: SIM115
        self.session = requests.Session()
        self.session.trust_env = False

    def __enter__(self) -> "Collector":
        return self.start()

    def __exit__(self, *exception: object) -> None:
        try:
            self.stop()
        finally:
            self.session.close()
            self.output.close()

    @property
    def log(self) -> str:
        return Path(self.output.name).read_text()

    def start(self) -> "Collector":
        earlier = len(self.log)
        store = ["--data-dir", self.data_dir] if self.data_dir else []
        command = [*self.prefix, BIN / "kiln-collector", "--listen", self.address, *store]
        # Its own session has its own share of the CPUs, as a pod has. Its long work gives way only
        # within that. No signal to the tests reaches it there, so it is tied to their main thread.
        if threading.current_thread() is threading.main_thread():
            command = ["setpriv", "--pdeathsig", "KILL", *command]
        options = {"stdout": self.output, "stderr": self.output, "start_new_session": True}
        process = subprocess.Popen([*command, *self.flags], **options)
        self.process = process

        def listening() -> re.Match[str] | None:
            assert process.poll() is None, f"the collector exited:\n{self.log}"
            return re.search(r"listening on (\w+://(\S+))\n", self.log[earlier:])

        try:
            self.url, self.address = wait_for(listening, "collector", interval=0.01).groups()
        except BaseException:
            process.kill()  # no __exit__ follows a failed __enter__
            raise
        return self

    def stop(self) -> None:
        """Stops it as Kubernetes would, and checks that it ended cleanly."""
        if self.process:
            status = self.end(signal.SIGTERM)
            assert status == 0 and " error: " not in self.log, f"status {status}:\n{self.log}"

    def kill(self) -> None:
        self.end(signal.SIGKILL)

    def end(self, how: signal.Signals) -> int:
        process, self.process = self.process, None
        assert process
        process.send_signal(how)
        try:
            return process.wait(TIMEOUT)
        finally:
            process.kill()

    def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        headers: dict[str, str] | None = None,
        **params: Any,
    ) -> requests.Response:
        """Any answer. A path with no leading slash is under /api/v1/."""
        return self.session.request(
            method,
            self.url + (path if path.startswith("/") else f"/api/v1/{path}"),
            params={name.rstrip("_"): value for name, value in params.items()},
            data=body,
            headers={**self.headers, **(headers or {})},
            timeout=TIMEOUT,
        )

    def call(self, method: str, path: str, **options: Any) -> Any:
        """A successful answer: its JSON, or else its bytes."""
        response = self.request(method, path, **options)
        assert response.ok, f"{response.url}: {response.status_code} {response.text}"
        is_json = response.headers["Content-Type"] == "application/json"
        return response.json() if is_json else response.content

    def get(self, path: str, **params: Any) -> Any:
        return self.call("GET", path, **params)

    def query(self, selector: str = "{}", **params: Any) -> Any:
        return self.get("query", query=selector, **params)

    def stacks(self, selector: str = "{}", **params: Any) -> dict[str, int]:
        """The merge, as folded stacks and their values."""
        lines = self.query(selector, format="folded", **params).decode().splitlines()
        return {stack: int(value) for stack, _, value in (line.rpartition(" ") for line in lines)}

    def upload(self, file: bytes, **labels: str) -> Any:
        pairs = [f"{name}={value}" for name, value in labels.items()]
        return self.call("POST", "profiles", body=file, label=pairs)

    def metric(self, name: str) -> float:
        """`name` includes its labels, as /metrics prints them."""
        lines = self.get("/metrics").decode().splitlines()
        return float(dict(line.rsplit(" ", 1) for line in lines)[name])

    def websocket(self, path: str = "/api/v1/live", **options: Any) -> ClientConnection:
        defaults = {"additional_headers": self.headers, "max_size": None, "ping_interval": None}
        defaults["open_timeout"] = TIMEOUT
        return connect(self.url.replace("http", "ws", 1) + path, proxy=None, **defaults | options)


class Subscriber:
    """Mirrors one subscription in deltas mode, as docs/reference/live.md describes."""

    def __init__(self, socket: ClientConnection, query: str = "{}", **members: Any) -> None:
        self.socket = socket
        self.message: dict[str, Any] = {}
        socket.send(json.dumps({"op": "subscribe", "id": "a", "query": query, **members}))
        assert self.receive()["op"] == "snapshot"

    def receive(self) -> dict[str, Any]:
        self.message = message = json.loads(self.socket.recv(TIMEOUT))
        assert message["op"] in ("snapshot", "delta"), message
        if message["op"] == "snapshot":
            self.names, self.nodes, self.selves = [], [], []
        nodes = message["nodes"]
        self.names += [frame.get("label", frame["name"]) for frame in message["frames"]]
        self.nodes += zip(nodes["parent"], nodes["frame"], strict=True)
        self.selves += nodes.get("self", [0] * len(nodes["parent"]))
        if changes := message.get("changes"):
            for node, change in zip(changes["node"], changes["self"], strict=True):
                self.selves[node] += change
        assert sum(self.selves) == message["total"]
        return message

    def stacks(self) -> dict[str, int]:
        paths = [""]
        for parent, frame in self.nodes[1:]:
            paths.append((paths[parent] + ";" if parent else "") + self.names[frame])
        return {path: value for path, value in zip(paths, self.selves, strict=True) if value}

    def wait_for(self, stacks: dict[str, int], updates: int = 60) -> None:
        for _ in range(updates):
            if self.stacks() == stacks:
                return
            self.receive()
        assert self.stacks() == stacks


@pytest.fixture
def collector(tmp_path: Path) -> Iterator[Collector]:
    with Collector(tmp_path / "collector-data") as running:
        yield running
