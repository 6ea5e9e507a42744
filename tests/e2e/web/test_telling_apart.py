"""What shares a name, and what must not be added up: in the UI, and in the plugin."""

import csv
import json

import pytest
from playwright.sync_api import expect
from support.collector import Collector
from support.fake_agent import SECOND, FakeAgent, Series, window_start
from support.programs import kiln
from support.web import Ui

MIB = 2**20
START = window_start(-600) // 60 * 60


def api_pod(namespace, pod, *kind, **snapshot):
    return Series({"namespace": namespace, "service": "api", "pod": pod}, *kind, **snapshot)


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    """For two minutes shop's api uses 0.4 cores, and bank's 0.1. shop's holds 100 MiB throughout,
    in a pod that is replaced halfway."""
    shop, bank = api_pod("shop", "a"), api_pod("bank", "a")
    heaps = [api_pod("shop", pod, "inuse_space", "bytes", snapshot=True) for pod in "ab"]
    allocated = api_pod("shop", "a", "alloc_space", "bytes")
    flushes = {
        "main;flush@/src/journal.c:7;sync": 3 * SECOND,
        "main;flush@/src/socket.c:9;send": SECOND,
    }
    with Collector(tmp_path_factory.mktemp("data")) as collector:
        with FakeAgent(collector.url) as agent:
            for i in range(12):
                samples = {shop: flushes, bank: {"main;audit": SECOND}, allocated: {"main": MIB}}
                agent.send_window(
                    START + 10 * i, {**samples, heaps[i // 6]: {"main;cache": 100 * MIB}}
                )
        yield collector


@pytest.fixture
def ui(page, api):
    return Ui(page, api.url + "/", START, START + 120)


def plugin(api, line):
    times = ["--from", START, "--to", START + 120]
    return kiln(*line.split(), *times, "--collector", api.url).stdout


def cells(text):
    return [line.split() for line in text.splitlines()[2:]]


def test_the_plugin_ranks_and_plots_a_service_in_each_namespace(api):
    heading, *rows = cells(plugin(api, "top -A --by service"))
    assert heading[-2:] == ["NAMESPACE", "SERVICE"]
    assert [row[:2] + row[-2:] for row in rows] == [
        ["48.0s", "80.0%", "shop", "api"],
        ["12.0s", "20.0%", "bank", "api"],
    ]
    lines = cells(plugin(api, "timeline -A --by service"))[1:]
    assert [line[:3] for line in lines] == [["api", "shop", "0.40"], ["api", "bank", "0.100"]]
    assert "NAMESPACE" not in plugin(api, "top -n shop --by service")

    for command in ("top", "timeline"):
        rows = csv.DictReader(plugin(api, f"{command} --by service -ocsv").splitlines())
        rates = {(row["namespace"], row["service"], float(row["rate"])) for row in rows}
        assert rates == {("shop", "api", 0.4), ("bank", "api", 0.1)}


def test_the_plugin_shows_what_was_held(api):
    ranking = plugin(api, "top --type inuse_space --by pod")
    assert ranking.splitlines()[0].endswith(": 100MiB on average")
    assert cells(ranking)[1:] == [["100MiB", "50.0%", "100MiB", pod] for pod in "ab"]
    lines = cells(plugin(api, "timeline --type inuse_space --by pod --step 40s"))[1:]
    assert [line[:3] for line in lines] == [[pod, "100MiB", "100MiB"] for pod in "ab"]
    assert json.loads(plugin(api, "top --type inuse_space -ojson"))["total"] == 100 * MIB


def test_the_first_page_opens_the_service_of_one_namespace(ui):
    ui.open("", page="")
    ui.expect_column("Services", 2, ["shop", "bank"])
    ui.page.get_by_role("link", name="api").nth(1).click()
    ui.expect_total("12.0 s")


def test_a_timeline_narrows_to_the_service_of_one_namespace(ui):
    ui.open("{}", group_by="service")
    ui.click("shop/api")
    ui.expect_total("48.0 s")


def test_a_snapshot_is_an_average_on_every_page(ui):
    ui.open("", page="", type="inuse_space")
    ui.expect_column("Services", 3, ["100 MiB"])
    ui.expect_column("Services", 4, ["100 MiB100.0%"])
    ui.open("{}", type="inuse_space", group_by="pod")
    ui.expect_total("100 MiB")
    expect(ui.page.locator("figcaption .entry")).to_have_text(
        [f"{pod}100 MiB on average" for pod in "ab"]
    )
    ui.click("Allocated")
    ui.expect_total("12.0 MiB")
    halves = {"base_from": START, "base_to": START + 30, "from": START + 40}
    ui.open("{}", page="compare", type="inuse_space", **halves)
    ui.expect_total("100 MiB → 100 MiB")


def test_functions_of_one_name_are_opened_and_zoomed_apart(ui):
    ui.open('{namespace="shop"}')
    ui.zoom(0.9, 2)
    ui.page.reload()
    expect(ui.page.locator(".zoomed")).to_have_text("flush (socket.c)")
    ui.expect_total("12.0 s (25.0%)")

    ui.open('{namespace="shop"}', view="top")
    ui.click("flush (socket.c)")
    expect(ui.page.locator("output[aria-label=Total]")).to_have_text(["12.0 s", "12.0 s"])
    ui.expect_column("Functions", 3, ["flushsrc/socket.c:9"])
    ui.click("Function history", role="tab")
    expect(ui.page.locator("figcaption .entry").last).to_have_text("12.0 s")


def test_a_link_with_no_zone_is_in_the_readers(browser, api):
    with browser.new_context(timezone_id="Asia/Kolkata") as context:
        ui = Ui(context.new_page(), api.url + "/", "2026-01-31", "2026-01-31 09:00")
        ui.open("{}")
        expect(ui.page.get_by_label("Selector", exact=True)).to_be_visible()
        assert (ui.param("from"), ui.param("to")) == (
            "2026-01-30T18:30:00Z",
            "2026-01-31T03:30:00Z",
        )
