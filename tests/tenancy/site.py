"""A collector in a memory cgroup, with a token for each of two tenants and for an administrator."""

import contextlib
import http.client
import json
import re
import socket
import threading
import zlib
from pathlib import Path
from urllib.parse import urlencode

from model.stores import new_database
from support.collector import Collector
from support.programs import wait_for

from tenancy.cgroup import MemoryCgroup

MIB = 1 << 20
TIMEOUT = 500
RANGE = {"from": "now-1d", "to": "now+1h"}
TOKENS = {"careless": "c4re1e55c4re1e55", "quiet": "9u1e79u1e79u1e70", None: "4d3114d3114d3110"}


class Tenant:
    """Each request has a connection of its own, so any number of threads may share one."""

    connection_class = http.client.HTTPConnection

    def __init__(self, collector, namespace):
        self.collector, self.namespace = collector, namespace
        self.headers = {"X-Kiln-Token": TOKENS[namespace]}

    def send(self, method, path, body=None, headers=None, **params):
        """Returns the connection, with the answer unread."""
        connection = self.connection_class(self.collector.address, timeout=TIMEOUT)
        target = path + ("&" if "?" in path else "?") + urlencode(params)
        connection.request(method, target, body, self.headers | (headers or {}))
        return connection

    def ask(self, service, route="query", **params):
        query = f'{{service="{service}"}}'
        return self.send("GET", f"/api/v1/{route}", **{"query": query} | RANGE | params)

    def upload(self, service, body, **options):
        return self.send("POST", "/api/v1/profiles", body, label=f"service={service}", **options)

    def push(self, name, body, **params):
        return self.send("POST", "/ingest", body, name=name, **params)

    @contextlib.contextmanager
    def stalled_body(self, size):
        """An upload that sends all but its last byte."""
        connection = self.upload("stalled", None, headers={"Content-Length": str(size + 1)})

        def send():
            with contextlib.suppress(OSError):
                for _ in range(size // MIB):
                    connection.sock.sendall(bytes(MIB))

        sender = threading.Thread(target=send)
        sender.start()
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                connection.sock.shutdown(socket.SHUT_RDWR)
            sender.join()
            connection.close()


class Http10Tenant(Tenant):
    """As if behind nginx with its defaults."""

    class connection_class(http.client.HTTPConnection):  # noqa: N801
        _http_vsn, _http_vsn_str = 10, "HTTP/1.0"


class Refused(Exception):
    def __init__(self, response):
        super().__init__(f"{response.status}: {response.read().decode()}")
        self.status = response.status


def succeed(connection):
    return b"".join(blocks(connection))


def total(connection):
    return json.loads(succeed(connection))["total"]


def blocks(connection):
    """A successful answer, a piece at a time. One that is cut off raises an error."""
    with contextlib.closing(connection):
        response = connection.getresponse()
        if response.status != 200:
            raise Refused(response)
        while piece := response.read(MIB):
            yield piece


def count_of(part, connection):
    """How often some bytes are in a successful answer."""
    count, rest = 0, b""
    for piece in blocks(connection):
        count += (rest + piece).count(part)
        rest = (rest + piece)[1 - len(part) :]
    return count


def checksum(connection):
    """The sum of the CRC-32 of each line."""
    result, rest = 0, b""
    for piece in blocks(connection):
        *lines, rest = (rest + piece).split(b"\n")
        result += sum(map(zlib.crc32, lines))
    assert not rest
    return result


class Site:
    """`scale` is the size of the limit, and of what tenants bring, beside 1 GiB."""

    def __init__(self, collector, scale):
        self.collector, self.scale = collector, scale
        self.careless, self.quiet, self.admin = (Tenant(collector, name) for name in TOKENS)

    def scaled(self, amount):
        return int(amount * self.scale)

    def memory(self, name):
        """In MiB: `RssAnon` is what it holds now, and `VmHWM` the most so far."""
        status = Path(f"/proc/{self.collector.process.pid}/status").read_text()
        return int(re.search(rf"{name}:\s*(\d+)", status)[1]) >> 10

    def metric(self, name):
        lines = succeed(self.admin.send("GET", "/metrics")).decode().splitlines()
        return float(dict(line.rsplit(" ", 1) for line in lines)[name])

    def await_metric(self, name, value):
        wait_for(lambda: self.metric(name) == value, f"{name} of {value}", TIMEOUT, 0.02)


@contextlib.contextmanager
def open_site(folder, server=None, *flags, scale=1, confined=True):
    """On ClickHouse if there is a `server`. It fails if the kernel ever kills the collector."""
    limit = int(scale * 1024) * MIB
    tokens = folder / "tokens"
    lines = (f"{token} {name or ''}  # not quiet\n" for name, token in TOKENS.items())
    tokens.write_text("".join(lines))
    store = [None, *new_database(server)] if server else [folder / "data"]
    flags = ("--token-file", tokens, "--memory-limit", f"{limit // MIB}Mi", *flags)
    with MemoryCgroup(limit) if confined else contextlib.nullcontext() as cgroup:
        prefix = cgroup.prefix if cgroup else []
        try:
            with Collector(*store, *flags, token=TOKENS[None], prefix=prefix) as collector:
                yield Site(collector, scale)
        finally:
            assert not cgroup or not cgroup.kills, "the collector was killed for its memory"
