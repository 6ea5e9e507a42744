"""The UI on a real process's samples and on files from Go's profiler."""

import re
import subprocess

import pytest
from playwright.sync_api import expect
from support.profiles import top
from support.programs import BIN, BUILD, needs_program, needs_root
from support.web import Ui


@pytest.fixture
def burning(collector):
    flags = ["--collector", collector.url, "--label", "service=shop", "--frequency", "199"]
    command = [BIN / "kiln", "record", *flags, "--", BUILD / "workloads/burner", "shop", "0", "30"]
    with subprocess.Popen(command) as recording:
        yield collector
        recording.terminate()


@needs_root
def test_live_keeps_zoom_and_search_pauses_and_reconnects(page, burning):
    ui = Ui(page, burning.url + "/")
    ui.open('{service="shop"}', show_from="shop_", search="heavy")
    ui.click("Live", "switch")
    stream, total = page.get_by_label("Stream"), page.locator("output[aria-label=Total]")
    expect(total).to_have_text(re.compile(r"\d s$"))
    ui.zoom(0.1, 1)
    expect(page.locator(".zoomed")).to_have_text("shop_heavy")
    expect(total).not_to_have_text(total.inner_text())
    expect(page.locator(".zoomed")).to_have_text("shop_heavy")
    expect(page.get_by_label("Matched")).to_have_text("100.0% matched")

    ui.click("Pause")
    expect(stream).to_have_text("Paused")
    paused = total.inner_text()
    page.wait_for_timeout(1500)
    assert total.inner_text() == paused

    ui.click("Resume")
    expect(stream).to_have_text("Live")
    burning.stop()
    expect(stream).to_have_text("Reconnecting…")
    burning.start()
    expect(stream).to_have_text("Live")
    expect(page.locator(".zoomed")).to_have_text("shop_heavy")


@needs_root
def test_the_element_shows_a_live_graph_on_the_example_page(page, burning):
    page.goto(f"{burning.url}/example.html")
    expect(page.locator(".status")).to_have_text(re.compile(r"[1-9].* m?s of cpu in 60s"))
    expect(Ui(page, "").hover(0.5, 0)).to_contain_text("100.0%")


def drop(page, target, path):
    script = """([name, bytes]) => {
        const transfer = new DataTransfer();
        transfer.items.add(new File([new Uint8Array(bytes)], name));
        return transfer;
    }"""
    transfer = page.evaluate_handle(script, [path.name, list(path.read_bytes())])
    target.dispatch_event("drop", {"dataTransfer": transfer})


@needs_program("go")
def test_a_dropped_heap_profile_switches_between_allocated_and_in_use(page, collector, go_profiles):
    ui = Ui(page, collector.url + "/")
    page.goto(ui.url)
    drop(page, page.locator("main"), go_profiles / "heap.pb.gz")
    page.wait_for_url(re.compile("page=explore"))
    assert ui.param("type") == top(go_profiles / "heap.pb.gz")["type"]
    ui.select("Type", "alloc_space")
    ui.click("Call tree", "tab")
    row = page.locator("tbody tr", has_text="main.allocate")
    expect(row).to_contain_text("10.0 MiB")
    ui.click("In use")
    expect(row).to_contain_text("4.00 MiB")


def test_a_failed_upload_is_not_reported_on_the_next_page(ui, page):
    page.goto(ui.url)
    file = {"name": "notes.txt", "mimeType": "text/plain", "buffer": b"no profile"}
    page.locator("input[type=file]").set_input_files(file)
    expect(page.get_by_role("alert")).to_contain_text("notes.txt")
    ui.click("History", "link")
    expect(page.get_by_role("alert")).to_have_count(0)


@needs_program("go")
def test_two_files_are_compared_and_a_bad_one_explained(page, collector, go_profiles, tmp_path):
    ui = Ui(page, collector.url + "/")
    ui.open("", page="compare", normalize="total", type="cpu")
    base, new = page.get_by_role("region", name="Base"), page.get_by_role("region", name="New")
    (tmp_path / "notes.txt").write_text("not a profile\n")
    drop(page, base, tmp_path / "notes.txt")
    expect(base.get_by_role("alert")).to_contain_text("notes.txt: this is not a profile")

    for side in (base, new):
        side.locator("input[type=file]").set_input_files(go_profiles / "cpu.pb.gz")
        expect(side.get_by_role("combobox")).to_have_value(re.compile("id="))
    expect(page.locator("output[aria-label=Total]")).to_have_text(re.compile(r"^([1-9].*) → \1$"))
    expect(page.locator("tbody tr")).to_have_count(len(top(go_profiles / "cpu.pb.gz")["functions"]))
