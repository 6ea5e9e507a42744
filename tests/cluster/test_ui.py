"""A browser reaches the UI of a collector in a cluster, with access control on."""

import contextlib
import re
import subprocess

import pytest
from playwright.sync_api import expect
from support.browser import chromium
from support.programs import needs_program
from support.web import Ui, lent

pytestmark = needs_program("chromium")


@pytest.fixture(scope="module")
def browser(cluster):
    with cluster.network(), chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    with browser.new_page() as page:
        page.set_default_timeout(60_000)
        yield page


@contextlib.contextmanager
def served_by(cluster, *command):
    """The address that the command prints first."""
    with cluster.popen(*command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield "http://" + re.search(r"127\.0\.0\.1:\S+", process.stdout.readline())[0]
        finally:
            process.terminate()


def expect_a_live_graph(page):
    expect(page.get_by_label("Stream")).to_have_text("Live", timeout=60_000)
    total = page.locator("output[aria-label=Total]")
    expect(total).to_have_text(re.compile(r"[1-9].* m?s"), timeout=60_000)


def test_through_kubectl_kiln_ui(cluster, page):
    with served_by(cluster, "kubectl", "kiln", "ui", "--no-browser", "--port=0") as link:
        page.goto(link)
        Ui(page, lent(link)[0]).open('{namespace="kiln"}', live="300s")
        expect_a_live_graph(page)


def test_through_a_port_forward(release, page):
    forward = ["kubectl", "-n", "kiln", "port-forward", "svc/kiln-collector", ":7070"]
    with served_by(release.cluster, *forward) as url:
        ui = Ui(page, url + "/")
        ui.open('{namespace="kiln"}', live="300s")
        page.get_by_label("Token").fill(release.token())
        ui.click("Sign in")
        expect_a_live_graph(page)
