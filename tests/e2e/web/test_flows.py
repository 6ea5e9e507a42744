"""The UI's flows, on samples whose values are known.

shop's 300 s are main > serve > encode (120) and parse (120), and main > sweep > parse (60).
"""

import csv
import io
import json
import re
import xml.etree.ElementTree as ElementTree
from datetime import datetime

import pytest
from playwright.sync_api import expect
from support.fake_agent import FakeAgent
from support.profiles import top
from support.programs import kiln
from support.web import HOSTILE, Ui

SHOP = '{service="shop"}'


def test_services_are_ranked_and_lead_to_a_link_with_absolute_times(ui, page):
    page.goto(f"{ui.url}?from={ui.range['from']}&to={ui.range['to']}")
    ui.expect_column("Services", 1, ["shop", "cart", HOSTILE, "idle"])
    ui.expect_column("Services", 2, ["shop", "shop", "odd", "shop"])
    ui.expect_column("Services", 4, ["0.50 cores", "0.020 cores", "0.001 cores", "idle"])
    expect(page.locator(".sparkline path").first).to_have_attribute("d", re.compile("^M0 "))
    ui.click(HOSTILE, "link")
    ui.expect_total("600 ms")
    expect(ui.hover(0.5, 2)).to_contain_text(HOSTILE)

    page.goto(ui.url)
    ui.click("Explore", "link")
    page.wait_for_url(re.compile(r"from=\d{4}-.*to=\d{4}-"))


def test_an_empty_collector_says_why(page, collector):
    page.goto(collector.url)
    expect(page.locator(".empty")).to_contain_text("No agent has connected")
    with FakeAgent(collector.url):
        page.reload()
        expect(page.locator(".empty")).to_contain_text("kubectl kiln why")


def test_a_selector_is_completed_and_a_bad_one_explained(ui, page):
    ui.open("")
    box = page.get_by_role("combobox", name="Selector")
    box.press_sequentially("serv")
    ui.click("service", "option")
    box.press_sequentially("ca")
    expect(page.get_by_role("listbox")).to_have_text("cart")
    box.press("Tab")
    expect(box).to_have_value('{service="cart"}')
    ui.expect_total("12.0 s")

    box.fill("{service=cart}")
    box.press("Enter")
    expect(page.get_by_role("alert").first).to_contain_text("position 10")
    box.fill('{service="gone"}')
    box.press("Enter")
    expect(page.locator(".warning")).to_contain_text("gone")


def test_dragging_the_timeline_narrows_the_range_and_back_undoes_it(ui, page):
    ui.open(SHOP, group_by="version")
    expect(page.locator(".chart .entry")).to_have_text(["v2180 s", "v1120 s"])
    box = page.locator(".u-over").bounding_box()
    page.mouse.move(box["x"] + box["width"] * 0.105, box["y"] + 20)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.295, box["y"] + 20, steps=3)
    page.mouse.up()
    ui.expect_total("48.0 s")
    assert datetime.fromisoformat(ui.param("from")).timestamp() == ui.range["from"] + 60

    page.go_back()
    ui.expect_total("300 s")
    ui.click("v1")
    ui.expect_total("120 s")


def test_zoom_search_and_inversion_by_pointer_and_keyboard(ui, page):
    ui.open(SHOP)
    expect(ui.hover(0.1, 3)).to_have_text(re.compile(r"encode.*json\.c.*Total120 s40\.0%"))
    page.keyboard.press("/")
    page.keyboard.type("PARS")
    expect(page.get_by_label("Matched")).to_have_text("60.0% matched")

    ui.zoom(0.1, 2)
    page.reload()
    ui.expect_total("240 s (80.0%)")
    expect(page.get_by_label("Matched")).to_have_text("50.0% matched")

    page.mouse.move(0, 0)
    page.locator(".flame").focus()
    for key in ["ArrowDown", "ArrowRight", "Enter"]:
        page.keyboard.press(key)
    expect(page.locator(".zoomed")).to_have_text("parse")
    page.keyboard.press("Escape")
    ui.expect_total("300 s")

    ui.click("Inverted")
    expect(ui.hover(0.9, 1)).to_have_text(re.compile("^parse.*Total180 s"))


def test_zooming_fetches_what_was_folded(page, collector):
    small = "".join(f"main;small;f{i:04} 1\n" for i in range(4000))
    large = "".join(f"main;large;f{i:04} 2\n" for i in range(9000))
    stored = collector.upload((small + large).encode())
    ui = Ui(page, collector.url + "/", stored["from"], stored["to"])
    ui.open(stored["query"], search="f3999")
    expect(ui.hover(0.95, 2)).to_contain_text("Zoom to see4,000")
    ui.zoom(0.95, 2)
    ui.expect_total("4,000 (18.2%)")
    expect(page.get_by_label("Matched")).to_have_text("0.0% matched")  # 1 of 4,000; not "at least"


def test_filters_are_chips_that_can_be_removed(ui, page):
    ui.open(SHOP)
    ui.zoom(0.9, 2)
    ui.click("Hide stacks")
    ui.expect_total("240 s")
    ui.menu("Filter")
    ui.select("Kind of filter", "show_from")
    page.get_by_label("Pattern").fill("pars")
    ui.click("Add")
    ui.expect_total("120 s")
    expect(ui.hover(0.5, 1)).to_contain_text("parse")
    ui.click("Remove Hide stacks sweep")
    ui.expect_total("180 s")


def test_a_frame_is_highlighted_required_and_hidden_from_its_own_buttons(ui, page):
    ui.open(SHOP)
    ui.zoom(0.1, 3)
    ui.click("Highlight")
    page.locator(".flame").press("Backspace")
    expect(page.locator(".zoomed")).to_have_text("serve")
    expect(page.get_by_label("Matched")).to_have_text("50.0% matched")

    ui.click("Show stacks")
    ui.expect_total("240 s")
    ui.zoom(0.5, 2)
    ui.click("Hide frames")
    expect(ui.hover(0.1, 2)).to_have_text(re.compile("^encode.*Total120 s"))


def test_colours_by_kind_set_jit_code_apart(page, collector):
    stored = collector.upload(b"app.a_[j] 1\napp.b 1\n")
    ui = Ui(page, collector.url + "/", stored["from"], stored["to"])
    ui.open(stored["query"])
    ui.expect_total("2")
    ui.select("Colours", "kind")
    expect(page.locator(".legend .entry")).to_have_text(["native", "jit"])
    (jit_red, _, jit_blue), (red, _, blue) = ui.color(0.25, 1), ui.color(0.75, 1)
    assert jit_blue > jit_red and red > blue


def test_the_top_table_leads_to_the_guilty_line_its_callers_and_its_history(ui, page):
    ui.open(SHOP, view="top")
    ui.expect_column("Functions", 3, ["parse", "encodejson.c", "main", "serve", "sweep"])
    ui.click("Total")
    ui.expect_column("Functions", 3, ["main", "serve", "parse", "encodejson.c", "sweep"])
    ui.click("encode")
    ui.expect_column("Functions", 3, ["encodejson.c:10", "encodejson.c:20"])
    ui.expect_column("Functions", 1, ["90.0 s75.0%", "30.0 s25.0%"])
    expect(page.locator(".flame")).to_have_count(2)
    expect(ui.hover(0.5, 1)).to_have_text(re.compile("^serve"))

    ui.click("Function history", "tab")
    history = page.get_by_role("region", name="View")
    expect(history.locator(".entry")).to_have_text("120 s")
    history.locator(".u-over").hover(position={"x": 900, "y": 50})
    expect(history.locator(".entry")).to_have_text("0.30 cores")


def test_the_call_tree_opens_by_function_or_line(ui):
    ui.open(SHOP, view="tree", hide="sweep")
    ui.expect_column("Call tree", 3, ["total", "main", "serve", "encodejson.c", "parse"])
    ui.click("Lines")
    lines = ["parse", "encodejson.c:10", "encodejson.c:20"]
    ui.expect_column("Call tree", 3, ["total", "main", "serve", *lines])
    ui.click("Calls from serve")
    ui.expect_column("Call tree", 3, ["total", "main", "serve"])


def test_one_profile_opens_and_merge_takes_a_sample(ui, page):
    ui.open('{service="cart"}', view="profiles")
    expect(page.get_by_text("60 match.")).to_be_visible()
    page.locator("td a").first.click()
    ui.expect_total("200 ms")
    page.go_back()
    ui.select("Sample size", "10")
    ui.click("Merge")
    ui.expect_total("2.00 s")

    ui.click("History", "link")
    ui.expect_column("History", 5, ["2.00 s", "200 ms"])
    page.locator("td a").last.click()
    ui.expect_total("200 ms")


def test_long_work_can_be_cancelled(ui, page):
    page.route("**/api/v1/query?*", lambda held: None)
    ui.open(SHOP)
    with page.expect_event("requestfailed", lambda request: "/query?" in request.url):
        page.get_by_role("region", name="View").get_by_role("button", name="Cancel").click()
    page.unroute("**/api/v1/query?*")
    ui.click("Try again")
    ui.expect_total("300 s")


@pytest.mark.parametrize("how", ["label", "revision", "range"])
def test_a_comparison_ranks_the_slower_function_first(ui, page, how):
    start = ui.range["from"] + (300 if how == "range" else 0)
    times = {"from": start, "to": ui.range["to"]}
    iso = {key: datetime.fromtimestamp(t).astimezone().isoformat() for key, t in times.items()}
    ui.open(SHOP, page="compare", **iso)
    if how == "label":
        ui.menu("Two values of a label")
        expect(page.get_by_label("New value")).to_have_value("v2")
    buttons = {"label": "Compare", "revision": "The previous revision", "range": "The range before"}
    ui.click(buttons[how])

    ui.expect_total("0.40 cores → 0.60 cores")
    expect(page.locator("tbody tr").first).to_have_text(re.compile(r"^\+0\.20 cores.*encode"))
    red, _, blue = ui.color(0.1, 3)
    assert red > blue + 100


def test_every_download_holds_the_view(ui, page, tmp_path):
    ui.open('{service=~"shop|<.*"}', hide="sweep")

    def download(label):
        ui.menu("Download")
        with page.expect_download() as started:
            page.get_by_role("button", name=label).click()
        started.value.save_as(tmp_path / started.value.suggested_filename)
        return tmp_path / started.value.suggested_filename

    assert top(download("pprof"))["total"] == top(download("Folded"))["total"] == 240.6e9
    assert json.loads(download("speedscope").read_text())["profiles"][0]["endValue"] == 240.6e9
    assert [HOSTILE, "600000000", "600000000"] in csv.reader(
        io.StringIO(download("CSV").read_text())
    )
    assert HOSTILE in "".join(ElementTree.parse(download("SVG")).getroot().itertext())
    page.goto(download("HTML").as_uri())
    ui.expect_total("241 s")


def test_exported_pages_work_offline_and_keep_names_as_text(page, tmp_path):
    base, new = tmp_path / "base.folded", tmp_path / "new.folded"
    base.write_text(f"main;{HOSTILE} 1\nmain;<!--<script> 3\n")
    new.write_text(f"main;{HOSTILE} 5\nmain;<!--<script> 3\n")
    kiln("flame", new, "--out", tmp_path / "flame.html")
    kiln("diff", base, new, "--out", tmp_path / "diff.html")
    page.context.set_offline(True)
    ui = Ui(page, "")

    page.goto((tmp_path / "flame.html").as_uri())
    ui.click("Inverted")
    expect(ui.hover(0.9, 1)).to_contain_text(HOSTILE)
    ui.click("Top", "tab")
    ui.expect_column("Functions", 3, [HOSTILE, "<!--<script>", "main"])

    page.goto((tmp_path / "diff.html").as_uri())
    ui.expect_total("4 → 8")
    ui.expect_column("Changes", 1, ["+4", "0", "0"])


def test_the_theme_switch_repaints_the_graph_and_is_kept(ui, page):
    ui.open(SHOP)
    ui.expect_total("300 s")
    light = ui.color(0.5, 1)
    ui.click("Switch between light and dark")
    dark = ui.color(0.5, 1)
    assert sum(light) > 500 > 350 > sum(dark)
    page.reload()
    ui.expect_total("300 s")
    assert ui.color(0.5, 1) == dark
