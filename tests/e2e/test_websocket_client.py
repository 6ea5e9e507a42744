"""lib/net/websocket_client against an independent server, Python's websockets."""

import base64
import contextlib
import json
import os
import select
import socket
import socketserver
import ssl
import subprocess
import threading
import time

import pytest
from support.certificates import issue
from support.programs import TESTED, free_port, run
from websockets.sync.server import serve

DRIVER = TESTED / "drivers/websocket_client"


def client(env=None, **settings):
    return run(DRIVER, json.dumps(settings, default=str), env=env).stdout.splitlines()


def greet(connection):
    connection.send("hello")
    connection.close(reason="goodbye")


@contextlib.contextmanager
def running(server):
    with server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield server.socket.getsockname()[1]
        finally:
            server.shutdown()


def server(handler=greet, **options):
    return running(serve(handler, "127.0.0.1", 0, max_size=None, ping_interval=None, **options))


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pki")
    issue(folder, "ca")
    issue(folder, "stranger")
    issue(folder, "server", by="ca", names="IP:127.0.0.1,DNS:kiln.test")
    issue(folder, "user", by="ca")
    return folder


def tls(pki, client_certificate=False):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pki / "server.pem", pki / "server.key")
    if client_certificate:
        context.load_verify_locations(pki / "ca.pem")
        context.verify_mode = ssl.CERT_REQUIRED
    return context


@pytest.mark.parametrize("scheme", ["ws", "wss"])
def test_large_and_fragmented_messages_arrive_whole(pki, scheme):
    def echo(connection):
        large, last = connection.recv(), connection.recv()
        assert large == b"k" * 9_000_000
        connection.send(large)
        connection.send(["in ", "pieces ", last])
        connection.send("")
        connection.close(reason="goodbye")

    with server(echo, ssl=tls(pki) if scheme == "wss" else None) as port:
        url = f"{scheme}://127.0.0.1:{port}"
        assert client(url=url, ca_file=pki / "ca.pem", send=9_000_000) == [
            "9000000 " + "k" * 20,
            "13 in pieces end",
            "0 ",
            f"unavailable {url}: the server closed the connection: goodbye",
        ]


def test_the_path_follows_the_prefix_and_a_long_header_arrives():
    requests = []
    token = "t" * 6000
    with server(process_request=lambda _, request: requests.append(request)) as port:
        url = f"http://127.0.0.1:{port}/services/http:kiln:7070/proxy/"
        assert client(url=url, path="/api/v1/live", header=f"X-Token: {token}")[0] == "5 hello"
    assert requests[0].path == "/services/http:kiln:7070/proxy/api/v1/live"
    assert requests[0].headers["X-Token"] == token
    assert "Origin" not in requests[0].headers


@pytest.mark.parametrize(
    ("status", "code"),
    [(401, "unauthenticated"), (403, "denied"), (404, "not_found"), (503, "unavailable")]
    + [(200, "failed"), (302, "failed")],
)
def test_a_refused_upgrade_names_its_status(status, code):
    with server(process_request=lambda connection, _: connection.respond(status, "no")) as port:
        [outcome] = client(url=f"ws://127.0.0.1:{port}")
    assert outcome.startswith(code) and f"HTTP {status}" in outcome


@pytest.mark.parametrize(
    ("settings", "outcome"),
    [
        ({"url": "kiln:7070"}, "usage 'kiln:7070' is not a URL"),
        ({"header": "A: b\r\nC: d"}, "usage the header A holds a line break"),
        ({"ca_file": "/no/ca.pem"}, "not_found cannot read /no/ca.pem: No such file"),
        ({"ca_pem": "text"}, "invalid the TLS configuration holds no CA certificate"),
        ({}, "cannot connect: Connection refused"),
    ],
)
def test_bad_settings_name_the_cause(settings, outcome):
    assert outcome in client(**{"url": f"wss://127.0.0.1:{free_port()}", **settings})[0]


def test_a_message_over_the_limit_ends_the_connection():
    with server() as port:
        [outcome] = client(url=f"ws://127.0.0.1:{port}", max_message_bytes=4)
    assert outcome.startswith("limit") and "4 bytes" in outcome


def test_a_certificate_is_checked_against_the_authority_and_the_name(pki):
    bundle = (pki / "stranger.pem").read_text() + (pki / "ca.pem").read_text()
    with server(ssl=tls(pki)) as port:
        url = f"wss://127.0.0.1:{port}"
        assert client(url=url, ca_file=pki / "ca.pem")[0] == "5 hello"
        assert client(url=url, ca_pem=bundle, server_name="kiln.test")[0] == "5 hello"
        assert client(url=url, insecure=True)[0] == "5 hello"
        assert "unable to get local issuer" in client(url=url)[0]
        assert "unable to get local issuer" in client(url=url, ca_file=pki / "stranger.pem")[0]
        [outcome] = client(url=url, ca_pem=bundle, server_name="other.test")
        assert outcome.startswith("failed") and "name 'other.test'" in outcome


def test_a_client_certificate_comes_from_files_or_memory(pki):
    certificate, key = pki / "user.pem", pki / "user.key"
    with server(ssl=tls(pki, client_certificate=True)) as port:
        common = {"url": f"https://127.0.0.1:{port}", "ca_file": pki / "ca.pem"}
        assert client(**common, cert_file=certificate, key_file=key)[0] == "5 hello"
        in_memory = {"cert_pem": certificate.read_text(), "key_pem": key.read_text()}
        assert client(**common, **in_memory)[0] == "5 hello"
        assert client(**common)[0].startswith("unavailable")
        [outcome] = client(**common, cert_file=certificate, key_file=pki / "ca.key")
        assert "unable to set private key" in outcome


def test_a_proxy_is_used_when_given_and_only_then(pki):
    requests = []

    class Tunnel(socketserver.BaseRequestHandler):
        def handle(self):
            requests.append(self.request.recv(4096).decode())
            with socket.create_connection(("127.0.0.1", port)) as upstream:
                self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                other = {self.request: upstream, upstream: self.request}
                while data := (source := select.select(other, [], [])[0][0]).recv(65536):
                    other[source].sendall(data)

    tunnels = socketserver.TCPServer(("127.0.0.1", 0), Tunnel)
    with server(ssl=tls(pki)) as port, running(tunnels) as proxy_port:
        common = {"url": f"wss://127.0.0.1:{port}", "ca_file": pki / "ca.pem"}
        proxy = f"http://me:secret@127.0.0.1:{proxy_port}"
        assert client(**common, env={**os.environ, "http_proxy": proxy})[0] == "5 hello"
        assert not requests
        assert client(**common, proxy=proxy)[0] == "5 hello"
    assert requests[0].startswith(f"CONNECT 127.0.0.1:{port} ")
    assert base64.b64encode(b"me:secret").decode() in requests[0]


def test_a_proxy_that_cannot_be_reached_is_named():
    proxy = f"127.0.0.1:{free_port()}"
    [outcome] = client(url=f"ws://127.0.0.1:{free_port()}", proxy=f"http://me:secret@{proxy}")
    assert outcome.endswith(f"cannot connect to the proxy {proxy}: Connection refused")


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        (b"SSH-2.0-OpenSSH\r\n\r\n", "the answer is not HTTP"),
        (b"HTTP/1.1 101 OK\r\nSec-WebSocket-Accept: x\r\n\r\n", "no valid Sec-WebSocket-Accept"),
        (b"HTTP/1.1 101 OK\r\n" + b"x" * 33_000, "headers are over 32768 bytes"),
        (b"HTTP/1.1 101", "the server hung up"),
    ],
    ids=["other-protocol", "wrong-proof", "endless", "cut-short"],
)
def test_a_bad_answer_to_the_upgrade_names_the_fault(answer, outcome):
    class Answer(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.recv(4096)
            self.request.sendall(answer)

    with running(socketserver.TCPServer(("127.0.0.1", 0), Answer)) as port:
        assert outcome in client(url=f"ws://127.0.0.1:{port}")[0]


def test_the_servers_ping_is_answered():
    def ping(connection):
        connection.send(f"pong {connection.ping(b'are you there').wait(60)}")

    with server(ping) as port:
        assert client(url=f"ws://127.0.0.1:{port}")[0] == "9 pong True"


def test_a_server_that_never_answers_times_out_or_is_cancelled():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"ws://127.0.0.1:{listener.getsockname()[1]}"
        assert "no answer in 0.2 s" in client(url=url, connect_timeout_ms=200)[0]
        settings = json.dumps({"url": url, "connect_timeout_ms": 600_000, "cancel": True})
        assert run(DRIVER, settings, input="").stdout.startswith("cancelled")


def test_pings_keep_a_quiet_connection_and_silence_ends_it():
    pings = []
    finished = threading.Event()

    def answer_two_pings(connection):
        def answer(frame):
            pings.append(frame)
            if len(pings) <= 2:
                send_frame(frame)

        send_frame, connection.protocol.send_frame = connection.protocol.send_frame, answer
        finished.wait(60)
        connection.protocol.send_frame = send_frame

    with server(answer_two_pings) as port:
        [outcome] = client(url=f"ws://127.0.0.1:{port}", silence_timeout_ms=4000)
        finished.set()
    assert "silent for 4 s" in outcome
    assert len(pings) == 3


def test_cancelling_ends_a_wait_for_a_message():
    connected = threading.Event()

    def stay(connection):
        connected.set()
        with contextlib.suppress(Exception):
            connection.recv()

    with server(stay) as port:
        settings = json.dumps({"url": f"ws://127.0.0.1:{port}", "cancel": True})
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([DRIVER, settings], text=True, **pipes) as process:
            assert connected.wait(60)
            time.sleep(0.1)
            assert process.communicate("", timeout=60)[0].startswith("cancelled")
