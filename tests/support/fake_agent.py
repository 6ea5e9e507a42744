"""Speaks proto/agent.proto, to feed a collector known samples at chosen times.

    with FakeAgent("http://127.0.0.1:7070") as agent:
        web = Series({"namespace": "shop", "service": "web", "pod": "web-0"})
        agent.send_window(window_start(-60), {web: {"main;serve": 3 * SECOND}})

A stack is folded text, root first; a frame may be "name@file:line". A sample's key is a stack, or
a pair of a stack and sample labels: ("main;serve", (("thread", "worker"),)).
"""

import functools
import json
import tempfile
import time
import uuid
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, message_factory
from websockets.sync.client import connect

from support.programs import ROOT, run

SECOND = 1_000_000_000
WINDOW = 10

SampleLabels = tuple[tuple[str, str], ...]
Samples = dict[str | tuple[str, SampleLabels], int]


@functools.cache
def message_classes(schema: str = "proto/agent.proto") -> dict[str, Any]:
    """Loaded from a descriptor set: code that an old protoc generates needs an old runtime."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "agent.pb"
        run("protoc", "--include_imports", f"-o{path}", schema, cwd=ROOT)
        files = descriptor_pb2.FileDescriptorSet.FromString(path.read_bytes())
    return message_factory.GetMessages(files.file)


def message(name: str, /, **fields: Any) -> Any:
    return message_classes()[f"kiln.{name}"](**fields)


def window_start(seconds_from_now: float = 0) -> int:
    """The Unix second at which a window starts."""
    return int(time.time() + seconds_from_now) // WINDOW * WINDOW


class Series:
    """One container's profiles of one type. Equal only to itself."""

    def __init__(
        self,
        labels: dict[str, str],
        type: str = "cpu",
        unit: str = "nanoseconds",
        snapshot: bool = False,
    ) -> None:
        self.labels = labels
        self.type = {"name": type, "unit": unit, "snapshot": snapshot}

    def to_message(self) -> Any:
        labels = [{"name": name, "value": value} for name, value in sorted(self.labels.items())]
        return message("Series", labels=labels, type=self.type)


class Table:
    """A stack table that gives out what it gained since it was last asked."""

    KINDS = ("string", "function", "frame", "stack", "label")

    def __init__(self) -> None:
        self.ids: dict[str, dict[Any, int]] = {kind: {} for kind in self.KINDS}
        self.start_tail()

    def start_tail(self) -> None:
        self.tail = message("TableTail", start=[len(self.ids[kind]) + 1 for kind in self.KINDS])
        self.strings: list[bytes] = []
        self.grown = False

    def take_tail(self) -> bytes:
        self.tail.string_data = b"".join(self.strings)
        tail = self.tail.SerializeToString() if self.grown else b""
        self.start_tail()
        return tail

    def intern(self, kind: str, /, **columns: int) -> int:
        ids, key = self.ids[kind], tuple(columns.values())
        if key not in ids:
            ids[key] = len(ids) + 1
            if kind == "stack":
                columns["caller_distance"] = ids[key] - columns.pop("caller")
            for column, value in columns.items():
                getattr(self.tail, f"{kind}_{column}").append(value)
            self.grown = True
        return ids[key]

    def string(self, text: str) -> int:
        ids = self.ids["string"]
        if text and text not in ids:
            ids[text] = len(ids) + 1
            self.strings.append(text.encode())
            self.tail.string_length.append(len(self.strings[-1]))
            self.grown = True
        return ids.get(text, 0)

    def frame(self, text: str) -> int:
        name, _, place = text.partition("@")
        file, _, line = place.partition(":")
        function = self.intern(
            "function", name=self.string(name), system_name=0, file=self.string(file), start_line=0
        )
        return self.intern(
            "frame", function=function, line=int(line or 0), kind=0, binary=0, build_id=0, offset=0
        )

    def stack(self, folded: str) -> int:
        stack = 0
        for frame in folded.split(";"):
            stack = self.intern("stack", caller=stack, frame=self.frame(frame))
        return stack

    def label_set(self, labels: SampleLabels) -> int:
        rest = 0
        for name, value in labels:
            rest = self.intern("label", rest=rest, name=self.string(name), value=self.string(value))
        return rest


class Refused(Exception):
    def __init__(self, refusal: Any) -> None:
        super().__init__(refusal.reason)
        self.window: int = refusal.window
        self.permanent: bool = refusal.permanent


class FakeAgent:
    """One connection of one run. Give `run_id` again to come back as the same run."""

    def __init__(
        self,
        url: str,
        node: str = "node-1",
        run_id: str | None = None,
        headers: dict[str, str] | None = None,
        protocol_version: int = 1,
    ) -> None:
        self.run_id = run_id or uuid.uuid4().hex
        self.epoch = 0
        self.new_epoch()
        address = url.replace("http", "ws", 1) + "/api/v1/agent"
        options = {"compression": None, "proxy": None, "ping_interval": None, "open_timeout": 60}
        self.socket = connect(address, additional_headers=headers, **options).__enter__()
        hello = {"protocol_version": protocol_version, "run_id": self.run_id, "node": node}
        self.send(hello={**hello, "agent_version": "fake"})
        assert self.receive().HasField("welcome")

    def __enter__(self) -> "FakeAgent":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.socket.close()

    def new_epoch(self) -> None:
        self.epoch += 1
        self.table = Table()
        self.series: dict[Series, int] = {}
        self.active: dict[int, None] = {}

    def send(self, **fields: Any) -> None:
        self.socket.send(message("AgentMessage", **fields).SerializeToString())

    def receive(self, timeout: float = 60) -> Any:
        """The collector's next message; a refusal is raised."""
        reply = message("CollectorMessage")
        reply.ParseFromString(self.socket.recv(timeout))
        if reply.HasField("refusal"):
            raise Refused(reply.refusal)
        return reply

    def send_status(self, status: dict[str, Any]) -> None:
        self.send(status={"json": json.dumps(status)})

    def batch(self, second: int, samples: dict[Series, Samples]) -> Any:
        batch = message("Batch", epoch=self.epoch, second=second)
        for series, values in samples.items():
            if series not in self.series:
                self.series[series] = len(self.series)
                batch.new_series.append(series.to_message())
            self.active[self.series[series]] = None
            added = batch.samples.add(series=self.series[series], scale=1)
            for key, value in values.items():
                stack, labels = (key, ()) if isinstance(key, str) else key
                added.stacks.append(self.table.stack(stack))
                added.label_sets.append(self.table.label_set(labels))
                added.counts.append(value)
        batch.table_tail = self.table.take_tail()
        return batch

    def send_second(
        self,
        second: int,
        samples: dict[Series, Samples],
        seal: bool | None = None,
        active_ms: int = WINDOW * 1000,
        **losses: int,
    ) -> None:
        """Sends one batch. It seals its window if that is its last second, unless `seal` says.
        `losses` are windows_dropped_before and samples_dropped."""
        batch = self.batch(second, samples)
        if second % WINDOW == WINDOW - 1 if seal is None else seal:
            seen = list(self.active)
            batch.seal.CopyFrom(
                message("Seal", series=seen, active_ms=[active_ms] * len(seen), **losses)
            )
            self.active = {}
        self.send(batch=batch)

    def receive_ack(self) -> int:
        return self.receive().ack.window

    def send_window(
        self, start: int, samples: dict[Series, Samples], wait: bool = True, **seal: int
    ) -> None:
        """Sends a whole window as its last second, and waits until it is durable. A run's windows
        must rise. After `wait=False`, call receive_ack once for each."""
        self.send_second(start + WINDOW - 1, samples, **seal)
        if wait:
            assert self.receive_ack() == start
