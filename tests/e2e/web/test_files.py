"""Files as people drop them: several, twice, old, undated, and not profiles at all."""

import contextlib
import json
import re
from datetime import UTC, datetime

import pytest
from clickhouse.servers import Server
from playwright.sync_api import expect
from support.collector import Collector
from support.pprof import pprof_of
from support.programs import kiln
from support.web import HOSTILE, MS, Ui

TAKEN = datetime(2019, 3, 5, 14, 30, tzinfo=UTC)
OLD = pprof_of(
    {"main;old": [1500 * MS]},
    time_nanos=int(TAKEN.timestamp()) * 1000 * MS,
    duration_nanos=30_000 * MS,
)
HEAP = pprof_of({"main;keep": [3 << 20, 1 << 20]}, ["alloc_space/bytes", "inuse_space/bytes"])
CONTENTS = {
    "old.pb.gz": OLD,
    "heap.pb.gz": HEAP,
    "a.folded": b"main;a 7\n",
    "b.folded": b"main;b 5\n",
    "shot.png": b"\x89PNG\r\n\x1a\n" + bytes(range(256)),
    "photo.jpg": b"\xff\xd8\xff\xe0\0\x10JFIF\0" + bytes(range(256)),
    "empty.folded": b"",
}


@pytest.fixture
def drop(page, tmp_path):
    """Drags files from the disk, as the desktop does. Other names are folders."""

    def drag(*names, onto="header"):
        for name in names:
            path = tmp_path / name
            path.write_bytes(CONTENTS[name]) if name in CONTENTS else path.mkdir()
        page.locator("main > :not(progress)").first.wait_for()
        box = page.locator(onto).bounding_box()
        files = [str(tmp_path / name) for name in names]
        event = {"x": box["x"] + 5, "y": box["y"] + 5}
        event["data"] = {"items": [], "files": files, "dragOperationsMask": 1}
        session = page.context.new_cdp_session(page)
        for step in ("dragEnter", "dragOver", "drop"):
            session.send("Input.dispatchDragEvent", {"type": step, **event})

    return drag


@pytest.fixture
def ui(page, collector):
    page.goto(collector.url)
    return Ui(page, collector.url + "/")


@pytest.fixture(params=["embedded", "clickhouse"])
def either_store(request, tmp_path):
    with contextlib.ExitStack() as stack:
        if request.param == "embedded":
            yield stack.enter_context(Collector(tmp_path / "data"))
        else:
            yield stack.enter_context(Collector(None, *stack.enter_context(Server(tmp_path)).flags))


def test_a_file_is_found_by_name_and_date_and_counts_once(page, either_store, drop):
    ui = Ui(page, either_store.url + "/")
    page.goto(ui.url)
    for name, total in 2 * [("old.pb.gz", "1.50 s"), ("a.folded", "7")]:
        drop(name)
        ui.expect_total(total)
        assert f'file="{name}"' in ui.param("query")
    drop("heap.pb.gz")
    ui.expect_total("1.00 MiB")

    ui.click("Files", "link")
    ui.expect_column("Files", 1, ["heap.pb.gz", "a.folded", "old.pb.gz"])
    holds = ["alloc_space 3.00 MiBinuse_space 1.00 MiB", "samples 7", "cpu 1.50 s"]
    ui.expect_column("Files", 3, holds)
    ui.click("alloc_space 3.00 MiB", "link")
    ui.expect_total("3.00 MiB")
    page.go_back()

    taken = f"{TAKEN.astimezone():%F %T}"
    page.get_by_label("Search").fill(f"OLD {taken[:7]}")
    ui.expect_column("Files", 2, [taken])
    ui.click("old.pb.gz", "link")
    ui.expect_total("1.50 s")
    flags = ["--collector", either_store.url]
    assert json.loads(kiln("top", ui.param("query"), "-ojson", *flags).stdout)["total"] == 1500 * MS
    (row,) = kiln("list", '{file="old.pb.gz"}', "--from=2019-01-01", *flags).stdout.splitlines()[1:]
    assert taken in row and row.endswith("old.pb.gz")


def test_every_file_of_a_drop_is_stored_or_explained(ui, page, drop):
    drop("a.folded", "shot.png", "profiles", "photo.jpg", "empty.folded", "b.folded")
    ui.expect_column("Files", 1, ["b.folded", "a.folded"])
    assert page.get_by_role("alert").locator("span").inner_text().splitlines() == [
        "shot.png: this is not a profile but a PNG image",
        "profiles: this is a folder: open it, and drop the files in it",
        "photo.jpg: this is not a profile but a JPEG image",
        "empty.folded: the file is empty",
    ]
    ui.click("Merge these", "link")
    ui.expect_total("12")
    expect(page.get_by_role("alert")).to_have_count(0)
    page.go_back()
    ui.click("Compare these", "link")
    ui.expect_total("7 → 5")


def test_files_on_the_sides_compare_by_their_totals_as_in_the_plugin(ui, page, drop):
    ui.open("", page="compare")
    drop("a.folded", "b.folded", onto="[aria-label=Base]")
    expect(page.get_by_label("Base selector")).to_have_value(re.compile(r'^\{id="\w+\|\w+"\}$'))
    drop("b.folded", onto="[aria-label=New]")
    ui.expect_total("12 → 5")
    assert ui.param("normalize") == "total"


def test_a_files_name_stays_text(ui, page):
    file = {"name": HOSTILE.replace("/", ""), "mimeType": "text/plain", "buffer": b"a 3\n"}
    page.locator("input[type=file]").set_input_files(file)
    ui.expect_total("3")
    ui.click("Files", "link")
    ui.click(file["name"], "link")
    ui.expect_total("3")


def test_a_token_for_two_namespaces_is_asked_which(page, tmp_path, drop):
    (tmp_path / "tokens").write_text("5f0c1d shop billing\n")
    with Collector(tmp_path / "data", "--token-file", tmp_path / "tokens") as collector:
        ui = Ui(page, collector.url + "/")
        page.goto(ui.url)
        page.get_by_label("Token").fill("5f0c1d")
        ui.click("Sign in")
        expect(page.get_by_role("region", name="Services")).to_be_visible()
        drop("old.pb.gz")
        ui.click("Cancel")
        drop("a.folded", "b.folded")
        ui.select("Namespace to store in", "shop")
        ui.click("Store")
        ui.click("All files", "link")
        ui.expect_column("Files", 3, ["shop", "shop"])


@pytest.mark.parametrize(
    ("type_", "total"), [("samples", "7"), ("alloc_space", "3.00 MiB"), ("inuse_space", "1.00 MiB")]
)
def test_services_lists_files_that_have_no_duration(ui, page, collector, type_, total):
    for name in ("a.folded", "heap.pb.gz"):
        collector.upload(CONTENTS[name], service="batch")
    ui.open("", page="", type=type_)
    row = page.locator("table[aria-label=Services] tbody tr")
    expect(row.locator(".amount > :first-child")).to_have_text(total)
    expect(row).not_to_contain_text(re.compile("NaN|undefined|Infinity"))
    ui.click("batch", "link")
    ui.expect_total(total)


def test_a_value_that_cannot_be_drawn_costs_only_its_cell(browser, collector):
    collector.upload(CONTENTS["a.folded"], service="batch")

    def spoil(route):
        answer = route.fetch().json()
        route.fulfill(json=answer | {"unit": None})

    with browser.new_context() as context:
        page = context.new_page()
        page.route("**/api/v1/ranking?*", spoil)
        page.goto(collector.url)
        expect(page.locator("td.amounts")).to_have_text("–")
        expect(page.get_by_role("link", name="batch")).to_be_visible()
