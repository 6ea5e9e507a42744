"""Certificates and tokens change under running programs."""

import contextlib
import http.client
import json
import ssl
import subprocess

from support.collector import Collector, Subscriber
from support.fake_agent import FakeAgent, Series, window_start
from support.programs import BIN, needs_program, run, wait_for


def new_certificate(cert, key):
    options = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=k"]
    options += ["-addext", "subjectAltName=IP:127.0.0.1"]
    run("openssl", "req", "-x509", *options, "-keyout", key, "-out", cert)
    return cert.read_text()


@needs_program("openssl")
def test_a_renewed_certificate_is_served_once_its_key_is_there(tmp_path):
    cert, key, next_key = tmp_path / "cert", tmp_path / "key", tmp_path / "next"
    first = new_certificate(cert, key)
    with Collector(tmp_path / "data", "--tls-cert-file", cert, "--tls-key-file", key) as collector:

        def served():
            try:
                return ssl.get_server_certificate(tuple(collector.address.split(":")))
            except OSError:
                return None

        second = new_certificate(cert, next_key)
        assert served() == first
        next_key.replace(key)
        wait_for(lambda: served() == second, "new certificate")


@needs_program("openssl")
def test_a_renewal_drops_no_connection(tmp_path, monkeypatch):
    cert, key = tmp_path / "cert", tmp_path / "key"
    (tmp_path / "trusted").write_text(new_certificate(cert, key))
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "trusted"))
    with (
        Collector(tmp_path / "data", "--tls-cert-file", cert, "--tls-key-file", key) as collector,
        FakeAgent(collector.url) as agent,
        collector.websocket() as socket,
        contextlib.closing(http.client.HTTPSConnection(collector.address)) as upload,
    ):
        subscriber = Subscriber(socket, '{service="web"}', window="10m")
        upload.request("POST", "/api/v1/profiles", b"main;", {"Content-Length": "12"})
        for renewals in (1, 2):
            renewed = new_certificate(cert, key)
            wait_for(lambda n=renewals: collector.log.count("renewed") == n, "renewal")
            assert ssl.get_server_certificate(tuple(collector.address.split(":"))) == renewed

        upload.send(b"work 7\n")
        assert json.load(upload.getresponse())["types"][0]["total"] == 7
        agent.send_window(window_start(-10), {Series({"service": "web"}): {"main": 3}})
        subscriber.wait_for({"main": 3})


def test_watch_hands_a_new_token_to_its_open_socket(tmp_path):
    tokens, mine = tmp_path / "tokens", tmp_path / "mine"
    tokens.write_text("old\nnew\n")
    mine.write_text("old\n")
    with Collector(tmp_path / "data", "--token-file", tokens, token="new") as collector:
        command = [BIN / "kiln", "watch", "-ojson", "--collector", collector.url]
        with subprocess.Popen([*command, "--token-file", mine], stdout=subprocess.PIPE) as watch:
            try:
                watch.stdout.readline()
                (tmp_path / "next").write_text("new\n")
                (tmp_path / "next").replace(mine)
                for _ in range(2):
                    watch.stdout.readline()
                (tmp_path / "next").write_text("new\n")
                (tmp_path / "next").replace(tokens)
                upgrades = 'kiln_http_responses_total{status="1xx"}'
                assert collector.metric(upgrades) == 1
                for _ in range(8):  # past the collector's next look at the token
                    assert json.loads(watch.stdout.readline())["total"] == 0
                assert collector.metric(upgrades) == 1
            finally:
                watch.kill()
