"""Reaching the UI: sign-in, `kiln ui`, and nginx under a prefix."""

import gzip
import http.client
import re
import signal
import subprocess
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
import requests
from playwright.sync_api import expect
from support.collector import Collector
from support.fake_agent import FakeAgent, Series, window_start
from support.programs import BIN, free_port, needs_program, wait_for
from support.web import MS, Ui

TOKEN = "a-token-for-the-tests"
SHOP = '{service="shop"}'


def send_three_seconds(collector):
    with FakeAgent(collector.url, headers=collector.headers) as agent:
        agent.send_window(window_start(-20), {Series({"service": "shop"}): {"main": 3000 * MS}})


@pytest.fixture
def guarded(tmp_path):
    (tmp_path / "token").write_text(TOKEN)
    with Collector(tmp_path / "data", "--token-file", tmp_path / "token", token=TOKEN) as collector:
        send_three_seconds(collector)
        yield collector


def test_signing_in_keeps_the_link(page, guarded):
    ui = Ui(page, guarded.url + "/")
    ui.open(SHOP, live="300s")
    page.get_by_label("Token").fill("wrong")
    ui.click("Sign in")
    expect(page.locator(".sign-in .error")).to_be_visible()
    page.get_by_label("Token").fill(f" {TOKEN} ")
    ui.click("Sign in")
    expect(page.get_by_label("Stream")).to_have_text("Live")
    ui.expect_total("3.00 s")
    assert TOKEN not in page.url


def sign_in(page, guarded, **params):
    ui = Ui(page, guarded.url + "/")
    ui.open(SHOP, **params)
    page.get_by_label("Token").fill(TOKEN)
    ui.click("Sign in")
    ui.expect_total("3.00 s")
    return ui


def replace_token(guarded, folder):
    (folder / "next").write_text("renewed")
    (folder / "next").replace(folder / "token")
    wait_for(lambda: guarded.request("GET", "status").status_code == 401, "end of the old token")


def test_signing_out_leaves_nothing_of_the_token_or_its_views(page, guarded):
    sign_in(page, guarded).click("Sign out")
    expect(page.get_by_label("Token")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)
    kept = page.evaluate("JSON.stringify([{...localStorage}, {...sessionStorage}])")
    assert TOKEN not in kept and "shop" not in kept


@pytest.mark.parametrize("live", ["", "300s"])
def test_the_holder_of_a_revoked_token_is_asked_to_sign_in(page, guarded, tmp_path, live):
    ui = sign_in(page, guarded, live=live)
    if live:  # so that only the subscription can tell the page
        page.route("**/api/v1/*", lambda route: route.abort())
    replace_token(guarded, tmp_path)
    if not live:
        ui.click("Services", "link")
    expect(page.locator(".sign-in .error")).to_contain_text("the token is not in")


@pytest.fixture
def proxy(guarded, tmp_path):
    flags = ["--collector", guarded.url, "--token-file", tmp_path / "token", "--port", "0"]
    command = [BIN / "kiln", "ui", "--no-browser", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        yield re.search(r"http://\S+", process.stdout.readline())[0]
        process.send_signal(signal.SIGINT)
    assert process.returncode == 0


def test_kiln_ui_needs_no_sign_in(page, proxy):
    ui = Ui(page, proxy)
    ui.open(SHOP)
    ui.expect_total("3.00 s")
    ui.open(SHOP, live="300s")
    expect(page.get_by_label("Stream")).to_have_text("Live")
    ui.expect_total("3.00 s")

    file = {"name": "a.folded", "mimeType": "text/plain", "buffer": b"a;b 7\n"}
    page.locator("input[type=file]").set_input_files(file)
    ui.expect_total("7")


def test_kiln_ui_takes_up_a_renewed_token(guarded, proxy, tmp_path):
    status = f"{proxy}api/v1/status"
    assert requests.get(status).status_code == 200
    replace_token(guarded, tmp_path)
    assert requests.get(status).status_code == 200


def test_kiln_ui_lends_its_token_to_no_other_site_or_path(proxy):
    def status(path, **headers):
        connection = http.client.HTTPConnection(urlsplit(proxy).netloc)
        connection.request("GET", path, headers=headers)
        return connection.getresponse().status

    assert status("/api/v1/status") == 200
    assert status("/api/v1/status", Host="other.example") == 403
    assert status("/api/v1/status", Origin="https://other.example") == 403
    assert status("/api/v1/../../metrics") == status("/api/v1/%2e%2e/v1/status") == 404


@contextmanager
def nginx(folder, location):
    port = free_port()
    paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; events {{}} http {{ access_log off;"
        + "".join(f"{name}_temp_path {folder}/{name};" for name in paths)
        + f"server {{ listen 127.0.0.1:{port}; location /kiln/ {{ {location} }} }} }}"
    )
    url = f"http://127.0.0.1:{port}/kiln/"
    with subprocess.Popen(["nginx", "-e", "stderr", "-c", folder / "nginx.conf"]) as process:
        try:
            wait_for(lambda: (folder / "pid").exists(), "nginx")
            yield url
        finally:
            process.terminate()


UPGRADES = """proxy_http_version 1.1; proxy_set_header Host $http_host;
    proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection upgrade;"""


@needs_program("nginx")
@pytest.mark.parametrize(("settings", "stream"), [("", "Polling"), (UPGRADES, "Live")])
def test_it_works_under_a_prefix_behind_nginx(page, collector, tmp_path, settings, stream):
    send_three_seconds(collector)
    with nginx(tmp_path, f"proxy_pass {collector.url}/; {settings}") as url:
        page.goto(url)
        ui = Ui(page, url)
        ui.click("shop", "link")
        ui.expect_total("3.00 s")
        ui.open(SHOP, live="300s")
        expect(page.get_by_label("Stream")).to_have_text(stream)
        ui.expect_total("3.00 s")


@needs_program("nginx")
def test_the_element_works_on_a_listed_origin_and_on_no_other(page, tmp_path):
    (tmp_path / "token").write_text(TOKEN)
    with nginx(tmp_path, f"alias {tmp_path}/; default_type text/html;") as url:
        flags = ["--token-file", tmp_path / "token", "--allow-origin", url.removesuffix("/kiln/")]
        with Collector(tmp_path / "data", *flags, token=TOKEN) as collector:
            send_three_seconds(collector)
            (tmp_path / "index.html").write_text(
                f'<script src="{collector.url}/kiln-flamegraph.js"></script>'
                f"<kiln-flamegraph query='{SHOP}' window=300s token={TOKEN}></kiln-flamegraph>"
            )
            page.goto(url)
            expect(page.locator(".status")).to_contain_text("3.00 s of cpu")
            page.goto(url.replace("127.0.0.1", "localhost"))
            expect(page.locator(".status")).to_contain_text("origin")


def test_the_page_is_small_and_has_a_strict_policy(collector):
    files = [requests.get(f"{collector.url}/{name}") for name in ("", "app.js", "app.css")]
    assert sum(len(gzip.compress(file.content)) for file in files) < 150_000
    policy = files[0].headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy
