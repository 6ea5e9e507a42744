"""Reaching the UI: sign-in, `kiln ui`, and nginx under a prefix."""

import gzip
import http.client
import json
import os
import re
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
import requests
from playwright.sync_api import expect
from support.collector import Collector
from support.fake_agent import FakeAgent, Series, window_start
from support.nginx import UPGRADES, nginx
from support.programs import BIN, needs_program, wait_for
from support.web import MS, Ui, lent
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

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


@contextmanager
def kiln_ui(guarded, folder, *flags, **options):
    """The link that it prints."""
    way = ["--collector", guarded.url, "--token-file", folder / "token", "--port", "0"]
    command = [BIN / "kiln", "ui", *way, *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield re.search(r"http://\S+", process.stdout.readline())[0]
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0


@pytest.fixture
def link(guarded, tmp_path):
    with kiln_ui(guarded, tmp_path, "--no-browser") as link:
        yield link


def test_kiln_ui_gives_its_key_to_the_browser_and_to_no_command_line(page, guarded, tmp_path):
    opener, said = tmp_path / "opener", tmp_path / "said"
    opener.write_text(f'#!/bin/sh\necho "$@" >{said}.part && mv {said}.part {said}\n')
    opener.chmod(0o755)
    with kiln_ui(guarded, tmp_path, env={**os.environ, "BROWSER": str(opener)}) as link:
        wait_for(said.exists, "browser")
        address = said.read_text().strip()
        file = Path(unquote(urlsplit(address).path))
        assert link.partition("#key=")[2] not in address
        assert (file.stat().st_mode & 0o777, file.parent.stat().st_mode & 0o777) == (0o600, 0o700)

        page.goto(address, wait_until="commit")
        expect(page.get_by_role("link", name="shop", exact=True)).to_be_visible()
        assert "key" not in page.url and not page.context.cookies()
        wait_for(lambda: not file.parent.exists(), "end of the file")

        second_tab = page.context.new_page()
        second_tab.goto(page.url)
        expect(second_tab.get_by_role("link", name="shop", exact=True)).to_be_visible()


def test_kiln_ui_tells_a_browser_without_the_key_where_it_is(page, link):
    page.goto(lent(link)[0])
    expect(page.locator(".sign-in")).to_contain_text("address that kubectl kiln ui printed")
    page.goto(link)
    expect(page.get_by_role("link", name="shop", exact=True)).to_be_visible()


@pytest.mark.parametrize("token", [None, TOKEN, "kiln-ui.", "kiln-ui." + "0" * 64])
def test_kiln_ui_lends_nothing_without_the_key(link, token):
    url, _ = lent(link)
    for method in ("GET", "POST"):
        answer = requests.request(method, f"{url}api/v1/profiles", headers={"X-Kiln-Token": token})
        assert answer.status_code == 401
    with connect(f"ws{url[4:]}api/v1/live", proxy=None, open_timeout=120) as socket:
        socket.send(json.dumps({"op": "subscribe", "id": "a", "token": token}))
        assert json.loads(socket.recv(120))["code"] == "unauthenticated"
        with pytest.raises(ConnectionClosed):
            socket.recv(120)


def test_kiln_ui_needs_no_sign_in(page, link):
    page.goto(link)
    ui = Ui(page, lent(link)[0])
    ui.open(SHOP)
    ui.expect_total("3.00 s")
    ui.open(SHOP, live="300s")
    expect(page.get_by_label("Stream")).to_have_text("Live")
    ui.expect_total("3.00 s")

    file = {"name": "a.folded", "mimeType": "text/plain", "buffer": b"a;b 7\n"}
    page.locator("input[type=file]").set_input_files(file)
    ui.expect_total("7")


def test_kiln_ui_takes_up_a_renewed_token(guarded, link, tmp_path):
    url, key = lent(link)
    status = f"{url}api/v1/status"
    assert requests.get(status, headers=key).status_code == 200
    replace_token(guarded, tmp_path)
    assert requests.get(status, headers=key).status_code == 200


def test_kiln_ui_lends_its_token_to_no_other_site_or_path(link):
    url, key = lent(link)

    def status(path, **headers):
        connection = http.client.HTTPConnection(urlsplit(url).netloc)
        connection.request("GET", path, headers=key | headers)
        return connection.getresponse().status

    assert status("/api/v1/status") == 200
    assert status("/api/v1/status", Host="other.example") == 403
    assert status("/api/v1/status", Origin="https://other.example") == 403
    assert status("/api/v1/../../metrics") == status("/api/v1/%2e%2e/v1/status") == 404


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
