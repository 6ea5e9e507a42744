"""The standalone plugin, in a root that holds nothing but it and a few settings."""

import json
import shutil
import socketserver
import subprocess
import threading

import pytest
import requests
from support.certificates import issue
from support.collector import Collector
from support.fake_agent import SECOND, FakeAgent, Series, window_start
from support.programs import BUILD, free_port, needs_root, run, wait_for
from support.web import lent

pytestmark = needs_root

CHROOT = shutil.which("chroot", path="/usr/sbin:/usr/bin")
NAME, NAME_SERVER = "collector.kiln.test", "127.0.53.53"
BUNDLES = [
    "etc/ssl/certs/ca-certificates.crt",
    "etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "etc/ssl/ca-bundle.pem",
]
# Neither may be followed: each names a module, and nothing else that would work.
SETTINGS = {
    "etc/nsswitch.conf": "hosts: mdns4_minimal [UNAVAIL=return] resolve\npasswd: sss\n",
    "usr/lib/ssl/openssl.cnf": "openssl_conf=a\n[a]\nproviders=b\n[b]\nfips=c\n[c]\nactivate=1\n",
    "etc/resolv.conf": f"nameserver {NAME_SERVER}\n",
}


class Loopback(socketserver.BaseRequestHandler):
    """A name server for which every name has the one address 127.0.0.1."""

    def handle(self):
        query, socket = self.request
        question = query[12 : query.index(0, 12) + 5]
        wants_ipv4 = question[-3] == 1
        header = query[:2] + bytes([0x81, 0x80, 0, 1, 0, wants_ipv4, 0, 0, 0, 0])
        answer = bytes.fromhex("c00c 0001 0001 0000003c 0004 7f000001") if wants_ipv4 else b""
        socket.sendto(header + question + answer, self.client_address)


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.fixture
def root(tmp_path):
    for name, text in SETTINGS.items():
        put(tmp_path / "root" / name, text)
    shutil.copy(BUILD / "standalone/kubectl-kiln", tmp_path / "root")
    return tmp_path / "root"


def plugin(root, *arguments, **options):
    return run(CHROOT, root, "/kubectl-kiln", *arguments, env={}, **options)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A collector that has a name, TLS and three seconds of samples; and its authority."""
    folder = tmp_path_factory.mktemp("standalone")
    issue(folder, "ca")
    issue(folder, "server", by="ca", names=f"DNS:{NAME}")
    put(folder / "token", "a-token-for-the-tests")
    with Collector(folder / "data") as collector, FakeAgent(collector.url) as agent:
        agent.send_window(window_start(-60), {Series({"service": "web"}): {"main": 3 * SECOND}})
    flags = ["--tls-cert-file", folder / "server.pem", "--tls-key-file", folder / "server.key"]
    collector = Collector(folder / "data", *flags, "--token-file", folder / "token")
    url = f"https://{collector.address}".replace("127.0.0.1", NAME)
    collector.flags += ["--allow-origin", url]
    with collector, socketserver.UDPServer((NAME_SERVER, 53), Loopback) as names:
        threading.Thread(target=names.serve_forever, args=[0.05]).start()
        yield ["--collector", url, "--token=a-token-for-the-tests"], (folder / "ca.pem").read_text()
        names.shutdown()


def test_it_reads_a_file(root):
    put(root / "split.folded", "main;heavy 7\nmain;light 3\n")
    assert "70.0%" in plugin(root, "top", "/split.folded").stdout


@pytest.mark.parametrize("bundle", BUNDLES)
def test_it_looks_up_a_name_and_trusts_each_systems_authorities(root, site, bundle):
    flags, authority = site
    watch = ["watch", "{}", "--window=30m", "--count=1", "-ojson", *flags]
    assert "certificate" in plugin(root, *watch, status=1).stderr
    put(root / bundle, authority)
    assert json.loads(plugin(root, *watch).stdout)["total"] == 3 * SECOND


def test_it_finds_the_home_folder_with_no_environment(root):
    put(root / "etc/passwd", "root:x:0:0::/home/someone:/bin/sh\n")
    put(root / "home/someone/.kube/config", "current-context: laptop")
    assert 'no context "laptop"' in plugin(root, "status", status=1).stderr


def test_it_serves_the_ui(root, site):
    flags, authority = site
    put(root / BUNDLES[0], authority)
    put(root / "dev/urandom", "")  # libwebsockets opens it
    port, said = free_port(), root / "said"
    command = [CHROOT, root, "/kubectl-kiln", "ui", f"--port={port}", "--no-browser", *flags]
    with said.open("w") as out, subprocess.Popen(command, stdout=out, stderr=out, env={}) as ui:
        try:
            wait_for(lambda: "\n" in said.read_text(), "the address")
            url, key = lent(said.read_text().split()[3])
            assert url == f"http://127.0.0.1:{port}/"
            query = {"query": "{}", "from": "now-30m", "format": "folded"}
            answer = requests.get(f"{url}api/v1/query", query, headers=key)
            assert answer.text == f"main {3 * SECOND}\n"
        finally:
            ui.terminate()
