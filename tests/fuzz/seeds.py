"""Each fuzzer's first inputs: one valid example of everything that it should reach."""

import base64
import gzip
import json
import struct
import tempfile
from pathlib import Path

from sampler import dotnet
from support.fake_agent import SECOND, FakeAgent, Series, Table, message, message_classes
from support.pprof import pprof_of
from support.programs import ROOT, run

NOW = 1740787230  # as in support/fuzz.h
FIXTURES = ROOT / "tests/fixtures"
WEB = Series({"namespace": "shop", "service": "web", "pod": "web-0", "node": "n1"})
HEAP = Series(WEB.labels, "inuse_space", "bytes", snapshot=True)
STACKS = {"main@a.c:1;serve@a.c:9": 7, ("main@a.c:1;serve@b.c:3", (("thread", "io"),)): 3}


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def fields(*pairs):
    """A message of (number, bytes or text)."""
    encoded = ((n, value.encode() if isinstance(value, str) else value) for n, value in pairs)
    return b"".join(varint(n << 3 | 2) + varint(len(value)) + value for n, value in encoded)


def pprof(types=("samples/count", "cpu/nanoseconds"), **more):
    stacks = {"main@a.go;serve@a.go": [3, 30_000_000], "main@a.go;gc": [1, 10_000_000]}
    return gzip.decompress(pprof_of(stacks, types, "nanoseconds", period=10_000_000, **more))


def jfr():
    return gzip.decompress((FIXTURES / "cpu-time.jfr.gz").read_bytes())


class RecordedAgent(FakeAgent):
    def __init__(self):
        self.sent, self.epoch = [], 0
        self.connect()

    def connect(self):
        self.sent.append((2, b""))
        self.new_epoch()
        self.send(hello={"protocol_version": 1, "run_id": "run", "node": "n1"})

    def send(self, **members):
        self.sent.append((1, message("AgentMessage", **members).SerializeToString()))

    def compress_last(self):
        """As a zstd frame of one raw block."""
        _, plain = self.sent.pop()
        header = struct.pack("<IBI", 0xFD2FB528, 0xA0, len(plain))
        self.send(compressed=header + (len(plain) << 3 | 1).to_bytes(3, "little") + plain)


def agent_stream():
    agent = RecordedAgent()
    agent.send_status({"targets": [{"pod": "web-0"}]})
    agent.send_second(NOW - 12, {WEB: STACKS})
    yield fields(*agent.sent)
    agent.send_second(NOW - 11, {WEB: {"main@a.c:1;gc": 2}, HEAP: STACKS}, samples_dropped=1)
    yield fields(*agent.sent)
    agent.new_epoch()
    agent.send_second(NOW - 1, {WEB: STACKS}, windows_dropped_before=1)
    agent.compress_last()
    agent.connect()
    agent.send_second(NOW - 1, {WEB: STACKS})
    agent.send(goodbye={})
    yield fields(*agent.sent)
    agent.sent.append((3, b""))  # the collector restarts
    agent.connect()
    agent.send_second(NOW - 1, {WEB: STACKS})
    agent.send_second(NOW + 9, {WEB: {"main@a.c:1;later": 1}})
    yield fields(*agent.sent)

    agent = RecordedAgent()
    batch = agent.batch(NOW - 1, {WEB: {"main": 1}})
    tail = message("TableTail")
    tail.ParseFromString(batch.table_tail)
    tail.function_name[0] = tail.frame_function[0] = tail.stack_frame[0] = 0
    tail.relative = batch.samples[0].relative = True
    batch.samples[0].stacks[0] = 3
    batch.table_tail = tail.SerializeToString()
    agent.send(batch=batch)
    yield fields(*agent.sent)


def peer_stream():
    def peer(name, **members):
        return message_classes("proto/peer.proto")[f"kiln.{name}"](**members).SerializeToString()

    def reply(second, **members):
        table = Table()
        stacks = [table.stack("main@a.c:1;serve@a.c:9"), table.stack("main@a.c:1;serve@b.c:3")]
        labels = [0, table.label_set((("thread", "io"),))]
        samples = {"scale": 1, "stacks": stacks, "counts": [7, 3], "label_sets": labels}
        series = {"labels": [{"name": "service", "value": "web"}], "type": WEB.type}
        seconds = [{"run_id": "run", "second": second * SECOND, "samples": [samples]}]
        stream = {"table_tail": table.take_tail(), "new_series": [series], "seconds": seconds}
        return peer("PeerReply", restarts=True, **stream, **members)

    topics = {"topics": [{"type": "cpu", "selector": '{service=~"w.*",thread!="gc"}'}]}
    poll = peer("PeerPoll", topics=topics, want_news=True)
    yield fields((1, reply(NOW - 2)), (2, poll), (1, reply(NOW - 1)), (2, b""))

    news = {"run_id": "run", "node": "n1", "last_seen": (NOW - 20) * SECOND, "has_stored": True}
    time = "2025-03-01T00:00:10Z"
    agent = {"run_id": "run", "node": "n1", "connected": True, "last_seen": time, "reported": time}
    endpoint = {"uid": "u", "url": "http://a", "profiles": ["cpu"], "last_scrape": time}
    status = {
        "address": "there:1",
        "started": time,
        "agents": [agent | {"windows_stored": 9223372036854775800}] * 2,
        "live": {"bytes": 9223372036854775800},
        "scrapes": {"problem": "none", "endpoints": [endpoint]},
    }
    told = peer("PeerReply", news={"runs": [news]}, status_json=json.dumps(status))
    yield fields((1, told), (2, poll))


def push():
    def ingest(query, *parts, headers=()):
        query += f"&from={NOW - 25}&until={NOW - 10}"
        return fields(*((1, pair) for pair in query.split("&")), *headers, *((4, p) for p in parts))

    def form(query, **parts):
        body = []
        for name, content in parts.items():
            body += [f'\r\n--b\r\nContent-Disposition: form-data; name="{name}"\r\n\r\n', content]
        return ingest(query, *body, "\r\n--b--", headers=[(2, "multipart/form-data; boundary=b")])

    yield ingest("name=web.cpu{region=eu}&format=folded&sampleRate=99", "main;a 3\nmain;b 1\n")
    yield ingest("name=web.inuse_space&units=bytes&aggregationType=average", "main;a 4096\n")
    yield ingest("name=web&format=lines", gzip.compress(b"a;b\n", mtime=0), headers=[(3, "gzip")])
    yield ingest("name=web&format=pprof&spyName=gospy", pprof())
    heap = pprof(("alloc_objects/count", "alloc_space/bytes"))
    config = {"alloc_space": {"cumulative": True, "display-name": "a", "aggregation": "sum"}}
    yield form("name=web", profile=heap, prev_profile=heap, sample_type_config=json.dumps(config))

    classes = message_classes("proto/pyroscope.proto")
    contexts = [{"id": 1, "context": {"labels": [{"name": 1, "value": 1}]}}]
    labels = classes["pyro.JfrLabels"](contexts=contexts, strings=[{"id": 1, "text": "span"}])
    yield form("name=web&format=jfr", jfr=jfr(), labels=labels.SerializeToString())

    tags = [{"name": "__name__", "value": "process_cpu"}, {"name": "service_name", "value": "web"}]
    raw = pprof(time_nanos=(NOW - 25) * SECOND, duration_nanos=15 * SECOND)
    call = classes["pyro.PushRequest"](series=[{"labels": tags, "samples": [{"raw_profile": raw}]}])
    yield fields((2, "application/proto"), (5, call.SerializeToString()))
    series = {"labels": tags, "samples": [{"rawProfile": base64.b64encode(raw).decode()}]}
    yield fields((2, "application/json"), (5, json.dumps({"series": [series]})))


def live():
    def session(*messages):
        return fields(*((1, json.dumps(members)) for members in messages))

    subscribe = {"op": "subscribe", "id": "a"}
    web = subscribe | {"query": '{service=~"w.*",thread!="io"}', "window": "1m", "by": "line"}
    yield session({"op": "ping"}, {"op": "auth", "token": "t"}, {"op": "unsubscribe", "id": "a"})
    yield session(web, web | {"id": "b"}, subscribe | {"type": "inuse_space", "token": "t"})
    yield session(
        subscribe | {"show": ["serve"], "hide": "gc", "show_from": "m", "hide_frames": "p"}
    )
    views = subscribe | {"mode": "snapshots"}
    yield session(views | {"format": "top", "limit": 2, "sort": "total"})
    yield session(views | {"format": "flamegraph", "max_nodes": 3, "focus": "0"})
    for shape in ("callers", "callees"):
        yield session(views | {"format": "tree", "shape": shape, "function": "serve"})
    yield session(views | {"format": "tree", "shape": "inverted"})


def formats():
    yield from (path.read_bytes() for path in sorted((FIXTURES / "formats").iterdir()))
    yield from (pprof(), gzip.compress(pprof(), mtime=0), jfr())
    table = Table()
    stack = table.stack("main@a.c:1;serve@a.c:9")
    samples = {"stacks": [stack], "label_sets": [0], "values": [7], "table": table.take_tail()}
    native = message_classes("proto/profile.proto")["kiln.ProfileMessage"]
    yield b"KILN" + native(type=WEB.type, pod_time=SECOND, **samples).SerializeToString()


def selector():
    yield b'{service="web",pod=~"web-.*",a!="\\n",b!~\'x|y\',timestamp>="now-1h"}'


def frames():
    yield bytes(range(16))


def elf():
    """A small library, and a Go table with one function of sixteen bytes."""
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder) / "plugin.so"
        flags = ["-I.", "-O2", "-g", "-shared", "-fPIC", "-Wl,-z,noseparate-code"]
        run("cc", *flags, "tests/workloads/plugin.c", "-o", library, cwd=ROOT)
        yield library.read_bytes()
    header = [0xFFFFFFF1, 1, 8, 1, 1, 0x10000, 72, 72, 72, 159, 72]
    function = [0, 16, 16, 0, 0, 4, 0, 0, 1, 1, 1, 3, 0, 1, 0, 0, 0, 4, *[1] * 7]
    yield struct.pack("<xI2x2B8Q4I10I4B7I8B", *header, *function, 2, 8, 16, 8, 0, 0, 0, 0)


def assembly():
    """Assemblies with a PDB inside and after them, precompiled code in both formats and marked as
    arm64's, and a single-file program."""
    library = "shared/*/*/System.ObjectModel.dll"
    old, new = (next(dotnet.home(version).glob(library)).read_bytes() for version in ("8", "10"))
    yield from (old, new, new.replace(b"PE\0\0\x1d\xfd", b"PE\0\0\x1d\xd1", 1))
    yield b"".join((dotnet.PROGRAMS / f"Shapes.{kind}").read_bytes() for kind in ("dll", "pdb"))
    yield (plugin := (dotnet.PROGRAMS / "Lemon.dll").read_bytes())
    mark = bytes.fromhex("8b1202b96a612038727b930214d7a03213f5b9e6efae3318ee3b2dce24b36aae")
    host = struct.pack("<4s36xQ16xQ", b"\x7fELF", 128, 128 + len(plugin)) + mark
    files = struct.pack("<3Ix40x3Q2B", 6, 0, 1, 128, len(plugin), 0, 1, 0)
    yield host.ljust(128) + plugin + files
