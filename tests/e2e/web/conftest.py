"""A browser, a collector with ten minutes of known samples, and one with untidy data."""

import shutil

import pytest
from playwright.sync_api import expect
from support import untidy as untidy_data
from support.browser import chromium
from support.collector import Collector
from support.fake_agent import FakeAgent, Series, window_start
from support.web import HOSTILE, MS, TEAM_TOKEN, Ui

expect.set_options(timeout=60_000)

WINDOWS = 60


def shop(pod, version):
    labels = {"service": "shop", "namespace": "shop", "workload": "shop", "pod": pod}
    return Series({**labels, "version": version, "revision": version})


def fill(collector, start):
    """shop runs v1 for five minutes and then v2, whose `encode` costs three times as much."""
    old, new = shop("shop-a", "v1"), shop("shop-b", "v2")
    others = {
        Series({"service": "cart", "namespace": "shop", "pod": "cart-a"}): {"main;add": 200 * MS},
        Series({"service": "idle", "namespace": "shop", "pod": "idle-a"}): {},
        Series({"service": HOSTILE, "namespace": "odd"}): {f"main;{HOSTILE}": 10 * MS},
    }
    with FakeAgent(collector.url) as agent:
        for window in range(WINDOWS):
            series, factor = (old, 1) if window < WINDOWS / 2 else (new, 3)
            stacks = {
                "main;serve;encode@json.c:10": 750 * MS * factor,
                "main;serve;encode@json.c:20": 250 * MS * factor,
                "main;serve;parse": 2000 * MS,
                "main;sweep;parse": 1000 * MS,
            }
            agent.send_window(start + window * 10, {series: stacks, **others})


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on PATH")
    with chromium() as running:
        yield running


@pytest.fixture(scope="session")
def filled(tmp_path_factory):
    with Collector(tmp_path_factory.mktemp("web") / "data") as collector:
        collector.start_of_data = window_start(-WINDOWS * 10 - 20)
        fill(collector, collector.start_of_data)
        yield collector


@pytest.fixture(scope="session")
def untidy(tmp_path_factory):
    """Its own requests may see everything, and TEAM_TOKEN only the namespace `shop`."""
    folder = tmp_path_factory.mktemp("untidy")
    (folder / "tokens").write_text(f"token-for-all\n{TEAM_TOKEN} shop\n")
    flags = ["--token-file", folder / "tokens"]
    with Collector(folder / "data", *flags, token="token-for-all") as collector:
        untidy_data.fill(collector)
        yield collector


@pytest.fixture
def page(browser):
    """Fails the test on a script error, a dialog, or a breach of the page's own policy."""
    context = browser.new_context(viewport={"width": 1280, "height": 900})
    context.set_default_timeout(60_000)
    page = context.new_page()
    faults = []
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    yield page
    context.close()
    assert not faults


@pytest.fixture
def ui(page, filled):
    return Ui(page, filled.url + "/", filled.start_of_data, filled.start_of_data + WINDOWS * 10)


@pytest.fixture
def team(page, untidy):
    """The UI on the first hour of the untidy data, signed in with the limited token."""
    ui = Ui(page, untidy.url + "/", untidy_data.START, untidy_data.START + untidy_data.HOUR)
    page.goto(f"{ui.url}?page=history")
    page.get_by_label("Token").fill(TEAM_TOKEN)
    ui.click("Sign in")
    expect(page.get_by_role("region", name="History")).to_be_visible()
    return ui
