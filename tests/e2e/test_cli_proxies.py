"""The plugin's requests and its WebSocket take the same proxy and trust the same authorities.

nginx adds TLS to a real collector, also under the API server's path for it. Its log tells who
called, as the proxies connect from addresses of their own.
"""

import contextlib
import json
import os
import re
import socket
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from support.certificates import issue
from support.collector import Collector
from support.fake_agent import SECOND, FakeAgent, Series, window_start
from support.programs import free_port, kiln, needs_program, wait_for

pytestmark = [needs_program(name) for name in ("nginx", "tinyproxy", "microsocks")]

DIRECT, HTTP_PROXY, SOCKS_PROXY = "127.0.0.1", "127.0.0.2", "127.0.0.3"
# It leads to the caller's own address, but is not exempt from proxies as 127.0.0.1 is.
HOST = "0.0.0.0"
SERVICE = "/api/v1/namespaces/kiln/services/kiln-collector:7070/proxy"


@dataclass
class Site:
    folder: Path
    url: str
    proxies: dict[str, str]


@contextlib.contextmanager
def serving(port, *command):
    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([str(word) for word in command]) as process:
        try:
            wait_for(listens, command[0])
            yield
        finally:
            process.kill()


def nginx(folder, port, collector):
    passing = f"""{{ proxy_pass {collector.url}/; proxy_http_version 1.1;
        proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection upgrade; }}"""
    paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; events {{}} http {{"
        + f"log_format calls '$remote_addr $status'; access_log {folder}/calls calls;"
        + "".join(f"{name}_temp_path {folder}/{name};" for name in paths)
        + f"server {{ ssl_certificate {folder}/server.pem;"
        + "".join(f"listen {each}:{port} ssl;" for each in (DIRECT, HTTP_PROXY, SOCKS_PROXY))
        + f"ssl_certificate_key {folder}/server.key;"
        + f"location / {passing} location {SERVICE}/ {passing} }} }}"
    )
    return serving(port, "nginx", "-e", "stderr", "-c", folder / "nginx.conf")


def tinyproxy(folder, port):
    settings = [f"Port {port}", "Listen 127.0.0.1", f"Bind {HTTP_PROXY}", "BasicAuth me secret"]
    (folder / "tinyproxy.conf").write_text("\n".join([*settings, "LogLevel Error\n"]))
    return serving(port, "tinyproxy", "-d", "-c", folder / "tinyproxy.conf")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("proxies")
    issue(folder, "root")
    issue(folder, "intermediate", by="root")
    issue(folder, "server", by="intermediate", names=f"IP:{HOST},IP:127.0.0.1,DNS:api.test")
    port, http, socks = free_port(), free_port(), free_port()
    with (
        Collector(folder / "data") as collector,
        nginx(folder, port, collector),
        tinyproxy(folder, http),
        serving(socks, "microsocks", "-i", "127.0.0.1", "-p", socks, "-b", SOCKS_PROXY),
    ):
        with FakeAgent(collector.url) as agent:
            agent.send_window(window_start(-60), {Series({"service": "web"}): {"main": 3 * SECOND}})
        proxies = {
            "http": f"http://me:secret@127.0.0.1:{http}",
            "socks": f"socks5://127.0.0.1:{socks}",
        }
        yield Site(folder, f"https://{HOST}:{port}", proxies)


def watch(flags, variables, **options):
    clean = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
    command = ["watch", "{}", "-A", "--window=30m", "--count=1", "-ojson", "--token=unchecked"]
    return kiln(*command, *flags, env=clean | variables, **options)


def callers(site, flags, **variables):
    """Where the requests of one `watch` came from, the upgrade among them."""
    log = site.folder / "calls"
    log.write_text("")
    assert json.loads(watch(flags, variables).stdout)["total"] == 3 * SECOND
    wait_for(lambda: " 101\n" in log.read_text(), "the WebSocket's end")
    calls = [line.split() for line in log.read_text().splitlines()]
    assert {status for _, status in calls} == {"200", "101"}
    return {address for address, _ in calls}


def by_url(site, host=HOST):
    """The bundle holds only the intermediate authority."""
    url = site.url.replace(HOST, host)
    return ["--collector", url, "--ca-file", site.folder / "intermediate.pem"]


def by_cluster(site, **members):
    cluster = {"server": site.url, "certificate-authority": "intermediate.pem"}
    cluster |= {name.replace("_", "-"): value for name, value in members.items()}
    config = {
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test"}}],
        "clusters": [{"name": "test", "cluster": cluster}],
    }
    (site.folder / "kubeconfig").write_text(json.dumps(config))
    return ["--kubeconfig", site.folder / "kubeconfig"]


@pytest.mark.parametrize("route", [by_url, by_cluster])
def test_the_environment_picks_the_proxy(site, route):
    flags, proxy = route(site), site.proxies["http"]
    assert callers(site, flags) == {DIRECT}
    assert callers(site, flags, HTTPS_PROXY=proxy) == {HTTP_PROXY}
    assert callers(site, flags, https_proxy=proxy, NO_PROXY="other.test") == {HTTP_PROXY}
    assert callers(site, flags, HTTPS_PROXY=proxy, NO_PROXY=f"other.test,{HOST}") == {DIRECT}
    assert callers(site, flags, http_proxy=proxy) == {DIRECT}


def test_loopback_is_reached_directly(site):
    assert callers(site, by_url(site, "127.0.0.1"), HTTPS_PROXY=site.proxies["http"]) == {DIRECT}


@pytest.mark.parametrize(("kind", "address"), [("http", HTTP_PROXY), ("socks", SOCKS_PROXY)])
@pytest.mark.parametrize("name", ["", "api.test"])
def test_a_kubeconfigs_proxy_beats_the_environment(site, kind, address, name):
    flags = by_cluster(site, proxy_url=site.proxies[kind], tls_server_name=name)
    dead = f"http://127.0.0.1:{free_port()}"
    assert callers(site, flags, HTTPS_PROXY=dead, NO_PROXY="*") == {address}


def test_a_proxy_that_refuses_is_an_error_without_the_password(site):
    wrong = site.proxies["http"].replace("secret", "hunter2")
    result = watch(by_url(site), {"HTTPS_PROXY": wrong}, status=1)
    assert re.search(r"\b40[17]\b", result.stderr) and "hunter2" not in result.stderr


def test_ssl_cert_file_replaces_the_systems_authorities(site):
    flags = ["--collector", site.url]
    assert callers(site, flags, SSL_CERT_FILE=str(site.folder / "intermediate.pem")) == {DIRECT}
    assert "unable to get local issuer" in watch(flags, {}, status=1).stderr
