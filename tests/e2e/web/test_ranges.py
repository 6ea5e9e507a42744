"""Every part of a page shows the same range, however the address gave it."""

import re
from datetime import datetime

import pytest
from playwright.sync_api import expect
from support.web import Ui

SHOP = '{service="shop"}'


def seconds(ui, name):
    return datetime.fromisoformat(ui.param(name)).timestamp()


@pytest.mark.parametrize("per_second", [1, 1000])
def test_a_range_in_unix_time_is_compared_with_the_one_before(ui, per_second):
    times = {"from": ui.range["from"] + 300, "to": ui.range["to"]}
    ui.open(SHOP, page="compare", **{name: time * per_second for name, time in times.items()})
    ui.click("The range before")
    ui.expect_total("0.40 cores → 0.60 cores")


def test_a_relative_range_becomes_absolute(ui):
    ui.open(SHOP, **{"from": "now-1h30m", "to": "now"})
    ui.expect_total("300 s")
    assert seconds(ui, "to") - seconds(ui, "from") == 5400


def test_a_paused_page_downloads_the_range_that_it_shows(ui, page):
    ui.open(SHOP, live="10s", paused="1")
    ui.expect_total("300 s")
    assert ui.download_stacks()["main;sweep;parse"] == 60_000_000_000


def test_live_leaves_the_old_range_behind_in_every_view(ui, page):
    ui.open(SHOP, view="profiles", live="10s")
    expect(page.get_by_text("0 match.", exact=True)).to_be_visible()
    ui.click("Compare", "link")
    page.wait_for_url(re.compile(r"page=compare.*to=\d"))
    assert seconds(ui, "to") - seconds(ui, "from") == 10


def test_a_drag_over_the_live_timeline_outlasts_its_refresh(ui, page):
    ui.open(SHOP, live="10s")
    page.locator(".u-over").hover(position={"x": 100, "y": 20})
    page.mouse.down()
    with page.expect_response("**/api/v1/timeline?*") as refresh:
        page.locator(".u-over").hover(position={"x": 200, "y": 20})
    refresh.value.finished()
    page.locator(".u-over").hover(position={"x": 300, "y": 20})
    page.mouse.up()
    expect(page.get_by_role("switch")).not_to_be_checked()


def test_the_sides_show_the_revisions_that_are_compared(ui, page):
    ui.open(SHOP, page="compare", previous="true")
    expect(page.get_by_label("Base selector")).to_have_value(re.compile('revision="v1"'))
    expect(page.get_by_label("New selector")).to_have_value(re.compile('revision="v2"'))
    page.get_by_label("New selector").fill('{service="cart"}')
    page.get_by_label("New selector").press("Enter")
    ui.expect_total("0.40 cores → 0.020 cores")


def test_a_refused_subscription_can_be_tried_again(ui, page):
    ui.open(SHOP, live="99d")
    again = page.get_by_role("region", name="View").get_by_role("button", name="Try again")
    expect(again).to_be_visible()
    with page.expect_websocket():
        again.click()


def test_a_slow_upload_does_not_undo_the_other_side(page, collector):
    ui = Ui(page, collector.url + "/")
    ui.open("", page="compare", normalize="total", type="cpu")  # which the files lack
    held = []
    page.route("**/api/v1/profiles?*", lambda route: held.append(route), times=1)
    for side, text in [("Base", b"a 3\n"), ("New", b"a 5\n")]:
        file = {"name": "a.folded", "mimeType": "text/plain", "buffer": text}
        with page.expect_request("**/api/v1/profiles?*"):
            page.get_by_role("region", name=side).locator("input[type=file]").set_input_files(file)
    expect(page.get_by_label("New selector")).to_have_value(re.compile("id="))
    held[0].continue_()
    ui.expect_total("3 → 5")
