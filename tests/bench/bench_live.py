"""Times the updates of 1,000 subscribers over 100 selectors, one of them stalled.

Simulated nodes replay real stacks in real time. Each service gets the same CPU time every second,
so a message's total says which seconds it holds in full. An update's delay runs from the end of a
second to when a subscriber has read the last byte of the first message that holds all of it.
"""

import argparse
import json
import re
import resource
import select
import socket
import subprocess
import tempfile
import time
from datetime import datetime
from pathlib import Path

from support.collector import Collector
from support.programs import BUILD, CORPUS, wait_for

SUBSCRIBERS, SERVICES = 1000, 100
PODS, SAMPLES_PER_POD, PERIOD = 30, 7, 1_000_000_000 // 49
TARGET_SECONDS = 1.5
SUMMARY = re.compile(rb'"total":(\d+),"from":"([^"]+)"')


class Client:
    """Reads frames by hand and only the start of each message, to keep up with 1,000 sockets."""

    def __init__(self, address: str, service: int) -> None:
        host, port = address.split(":")
        self.socket = socket.create_connection((host, int(port)))
        self.socket.sendall(
            b"GET /api/v1/live HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\n"
            b"Upgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
            b"Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n"
        )
        assert self.socket.recv(4096).startswith(b"HTTP/1.1 101")
        query = f'{{service="service-{service}"}}'
        self.send(0x81, json.dumps({"op": "subscribe", "id": "a", "query": query}).encode())
        self.unread = bytearray()
        self.start = b""
        self.messages: list[tuple[float, bytes]] = []

    def send(self, first_byte: int, payload: bytes) -> None:
        self.socket.sendall(bytes([first_byte, 0x80 | len(payload), 0, 0, 0, 0]) + payload)

    def read(self) -> None:
        data = self.socket.recv(1 << 20)
        assert data, "the collector closed a subscriber's socket"
        unread = self.unread
        unread += data
        while len(unread) >= 2:
            header = {126: 4, 127: 10}.get(unread[1], 2)
            end = header + (int.from_bytes(unread[2:header]) if header > 2 else unread[1])
            if len(unread) < end:
                return
            opcode, final = unread[0] & 0x0F, unread[0] & 0x80
            if opcode == 9:
                self.send(0x8A, bytes(unread[header:end]))
            if opcode == 1:
                self.start = bytes(unread[header : header + 200])
            if final and opcode < 8:
                self.messages.append((time.time(), self.start))
            del unread[:end]

    def delays(self, first: int, seconds: int, each_second: int) -> list[float]:
        delays: list[float] = []
        for arrival, start in self.messages:
            summary = SUMMARY.search(start)
            assert summary, start
            oldest = max(first, int(datetime.fromisoformat(summary[2].decode()).timestamp()))
            complete = oldest + int(summary[1]) // each_second
            delays += [arrival - end for end in range(first + len(delays) + 1, complete + 1)]
        return (delays + [float("inf")] * seconds)[:seconds]


def listen(clients: list[Client], load: subprocess.Popen[bytes]) -> None:
    by_descriptor = {client.socket.fileno(): client for client in clients}
    with select.epoll() as poller:
        for descriptor in by_descriptor:
            poller.register(descriptor, select.EPOLLIN)
        until = float("inf")
        while time.time() < until:
            for descriptor, _ in poller.poll(0.1):
                by_descriptor[descriptor].read()
            if load.poll() is not None:
                until = min(until, time.time() + 3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="20 s, not 100")
    parser.add_argument("--nodes", type=int, default=100, choices=range(10, 1001, 10), metavar="N")
    parser.add_argument("recordings", nargs="*", default=[CORPUS / "pprof" / "go-cpu-raw.pb"])
    options = parser.parse_args()
    nodes, seconds = options.nodes, 20 if options.quick else 100
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    with tempfile.TemporaryDirectory() as folder, Collector(Path(folder)) as collector:
        clients = [Client(collector.address, i % SERVICES) for i in range(SUBSCRIBERS)]
        stalled = clients.pop()
        stalled.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        wait_for(lambda: collector.metric("kiln_live_subscriptions") == SUBSCRIBERS, "subscribers")
        flags = {"collector": collector.url, "nodes": nodes, "pods": PODS, "services": SERVICES}
        flags |= {"rate": PODS * SAMPLES_PER_POD, "seconds": seconds, "novel": 0.01}
        command = [BUILD / "drivers" / "load", *(f"--{k}={v}" for k, v in flags.items())]
        with subprocess.Popen([*command, *options.recordings], stdout=subprocess.PIPE) as load:
            listen(clients, load)
            made = json.loads(load.communicate()[0])
        first = made["from"]
        cores = collector.metric("process_cpu_seconds_total") / seconds
        memory = collector.metric("process_max_resident_memory_bytes") / 2**20
        sent = collector.metric("kiln_live_message_bytes_total") / seconds / SUBSCRIBERS / 1000
        skipped = collector.metric("kiln_live_skipped_total")

    each_second = nodes * PODS // SERVICES * SAMPLES_PER_POD * PERIOD
    delays = sorted(d for client in clients for d in client.delays(first, seconds, each_second))
    timely = sum(delay <= TARGET_SECONDS for delay in delays) / len(delays)
    print(f"{SUBSCRIBERS} subscribers, {SERVICES} selectors, {nodes} nodes, {seconds} s")
    print(f"updates within {TARGET_SECONDS} s: {timely:.2%} of {len(delays)} (target: 99%)")
    for name, share in [("median", 0.5), ("99th percentile", 0.99), ("longest", 1)]:
        print(f"{name} delay: {delays[int(share * (len(delays) - 1))]:.2f} s")
    print(f"the nodes sent up to {made['longest_lag']:.2f} s late")
    print(f"collector, ingest included: {cores:.2f} cores, {memory:.0f} MiB at most")
    print(f"each subscriber: {sent:.1f} kB/s; updates skipped for slow clients: {skipped:.0f}")


if __name__ == "__main__":
    main()
