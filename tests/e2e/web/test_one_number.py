"""A number on screen, its link, its History entry, its download and the plugin's answer are all the
same number."""

import json
import signal
import time
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect
from support.fake_agent import SECOND, FakeAgent, Series, window_start
from support.pprof import pprof_of
from support.programs import kiln, wait_for
from support.untidy import HOUR, MIB, START, pod, push, push_cpu
from support.web import TEAM_TOKEN, Ui


def expect_everywhere(ui, text, total, *plugin_flags):
    """Starts on a flame graph, and follows its address."""
    ui.expect_total(text)
    expect(ui.page.locator("figcaption .entry")).to_contain_text(text)
    assert sum(ui.download_stacks().values()) == total

    flags = [f"--{name}={ui.param(name)}" for name in ("from", "to", "type") if ui.param(name)]
    flags += ["-A", "-ojson", "--collector", ui.url, *plugin_flags]
    assert json.loads(kiln("top", ui.param("query"), *flags).stdout)["total"] == total

    link = ui.page.url
    ui.click("History", "link")
    entry = ui.page.locator("tbody tr").first
    expect(entry).to_contain_text(text)
    entry.get_by_role("link").first.click()
    ui.expect_total(text)
    ui.page.goto(link)
    ui.expect_total(text)


# The service, the range in seconds from START, and its total as shown and in its unit.
UNTIDY = [
    ("gaps", (30, 3 * HOUR), "495 s", 495 * SECOND),  # starts within a step, and has a namesake
    ("spike", (0, HOUR), "5.00 s", 5 * SECOND),
    ("scraped", (45, 600), "90.0 s", 90 * SECOND),
    ("pushed", (30, 130), "50.0 s", 50 * SECOND),
    ("heap", (150, 2 * HOUR), "233 MiB", round(700 / 3 * MIB)),
    ("recorded", (HOUR, 2 * HOUR), "900 s", 900 * SECOND),
    ("undated", (0, 24 * HOUR), "42", 42),
]


@pytest.mark.parametrize(("service", "times", "text", "total"), UNTIDY, ids=[u[0] for u in UNTIDY])
def test_untidy_data_has_one_total(team, tmp_path, service, times, text, total):
    (tmp_path / "token").write_text(TEAM_TOKEN)
    team.open(f'{{service="{service}"}}', **{"from": START + times[0], "to": START + times[1]})
    expect_everywhere(team, text, total, "--token-file", tmp_path / "token")


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def end_of(ui):
    return datetime.fromisoformat(ui.param("to")).timestamp()


def test_the_default_range_ends_before_what_has_yet_to_arrive(page, collector):
    ui, last = Ui(page, collector.url + "/"), window_start(-60) + 3
    push_cpu(collector, pod("web"), last - 300, last)
    page.goto(ui.url)
    ui.expect_column("Services", 5, ["149 s100.0%"])
    ui.click("web", "link")
    ui.expect_total("149 s")
    assert end_of(ui) == last - 3
    ui.open('{service="web"}')
    ui.expect_total("149 s")
    assert end_of(ui) == last - 3

    push_cpu(collector, pod("web"), last, int(time.time()))
    page.reload()
    expect_everywhere(ui, "149 s", 148.5 * SECOND)


def test_a_preset_ends_by_the_collectors_clock_and_before_the_window_under_way(page, collector):
    ui, web = Ui(page, collector.url + "/"), Series(pod("web"))
    page.clock.set_system_time(time.time() + HOUR)
    with FakeAgent(collector.url) as agent:
        agent.send_window(window_start(-30), {web: {"main": 3 * SECOND}})
        ui.open('{service="web"}', **{"from": START, "to": START + 60})
        page.locator("[aria-label=Selection] summary").click()
        ui.click("Last hour")
        ui.expect_total("3.00 s")
        assert end_of(ui) <= time.time()
        agent.send_window(window_start(), {web: {"main": 4 * SECOND}})
    page.reload()
    ui.expect_total("3.00 s")


@pytest.mark.parametrize("control", [("Pause", "button"), ("Live", "switch")], ids=["pause", "off"])
def test_a_stopped_live_view_keeps_its_total(page, collector, control):
    ui, last = Ui(page, collector.url + "/"), window_start(-30)
    push_cpu(collector, pod("web"), last - 60, last)
    ui.open('{service="web"}', live="900s", **{"from": START, "to": START + 60})
    ui.expect_total("30.0 s")
    ui.click(*control)
    expect(page.get_by_label("Stream")).to_have_text(["Paused"] if "Pause" in control else [])
    expect_everywhere(ui, "30.0 s", 30 * SECOND)


def test_a_pause_does_not_grow_to_every_window_that_the_view_touched(page, collector):
    ui, start = Ui(page, collector.url + "/"), window_start(-60)
    push_cpu(collector, pod("web"), start - 60, start + 30)
    times = {"from": iso(start + 9), "to": iso(start + 19)}
    shown = collector.query('{service="web"}', from_=start, to=start + 10) | times
    snapshot = json.dumps(shown | {"op": "snapshot"})
    # A real stream is at this second of a window only once in ten.
    page.route_web_socket("**/api/**", lambda ws: ws.on_message(lambda _: ws.send(snapshot)))
    ui.open('{service="web"}', live="10s", type="cpu")
    ui.expect_total("5.00 s")
    ui.click("Pause")
    expect(page.get_by_label("Stream")).to_have_text("Paused")
    ui.expect_total("5.00 s")


def test_a_download_pauses_live_and_has_a_spike_that_is_not_yet_stored(page, collector):
    ui, web = Ui(page, collector.url + "/"), Series(pod("web"))
    ui.open('{service="web"}', live="300s", type="cpu")
    expect(page.get_by_label("Stream")).to_have_text("Live")
    with FakeAgent(collector.url) as agent:
        wait_for(lambda: time.time() % 10 < 2, "the start of a window")
        start = window_start()
        agent.send_second(start, {web: {"main;burst": SECOND}})
        ui.expect_total("1.00 s")
        ui.menu("Download")
        agent.send_window(start, {web: {}})
    expect(page.get_by_label("Stream")).to_have_text("Paused")
    with page.expect_download() as started:
        ui.click("Folded stacks")
    assert started.value.path().read_text() == f"main;burst {SECOND}\n"
    page.reload()
    ui.expect_total("1.00 s")


def test_live_keeps_the_chosen_type_and_shows_a_hung_collector_as_stale(page, collector):
    ui, last = Ui(page, collector.url + "/"), window_start(-30)
    allocated = pprof_of({"main": [8 * MIB]}, ["alloc_space/bytes"])
    push(collector, pod("web"), allocated, last - 10, last)
    ui.open('{service="web"}')
    ui.expect_total("8.00 MiB")
    ui.click("Live", "switch")
    ui.select("Window", "900s")
    expect(page.get_by_label("Stream")).to_have_text("Live")
    ui.expect_total("8.00 MiB")

    ui.open('{service="web"}', live="900s")
    ui.expect_total("8.00 MiB")
    expect(page.get_by_label("Stream")).to_have_text("Live")
    collector.process.send_signal(signal.SIGSTOP)
    try:
        expect(page.get_by_label("Stream")).to_have_text("Stale")
    finally:
        collector.process.send_signal(signal.SIGCONT)
    expect(page.get_by_label("Stream")).to_have_text("Live")


def test_an_average_leaves_out_time_in_which_nothing_was_profiled(team, untidy):
    averages = {"recorded": "0.25", "gaps": "1.50", "pushed": "0.50", "scraped": "0.50"}
    averages |= {"code": "1.00", "spike": "0.50"}
    team.open("", page="")
    team.expect_column("Services", 1, list(averages))
    team.expect_column("Services", 3, [f"{cores} cores" for cores in averages.values()])

    ranking = untidy.get("ranking", query='{namespace="shop"}', from_=START, to=START + HOUR)
    exact = [pytest.approx(float(cores)) for cores in averages.values()]
    assert [row["average"] for row in ranking["rows"]] == exact
