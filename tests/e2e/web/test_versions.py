"""Which of two versions is the base, in the UI and in the plugin."""

import json

import pytest
from playwright.sync_api import expect
from support.fake_agent import FakeAgent, Series, window_start
from support.programs import kiln
from support.web import MS, Ui

WEB = '{service="web"}'


def roll_out(page, collector, releases):
    """Each name has its first and last window of 12, and uses 0.1 cores more than the last."""
    start = window_start(-200)
    with FakeAgent(collector.url) as agent:
        for window in range(12):
            running = {}
            for number, (name, (first, last)) in enumerate(releases.items(), 1):
                labels = {"service": "web", "workload": "web", "pod": f"web-{number}"}
                if first <= window <= last:
                    series = Series(labels | {"version": name, "revision": name})
                    running[series] = {"main": number * 1000 * MS}
            agent.send_window(start + window * 10, running)
    return Ui(page, collector.url + "/", start, start + 120)


THROUGHOUT = (0, 11)


@pytest.mark.parametrize(
    "releases",
    [
        {"v8": THROUGHOUT, "v9": THROUGHOUT, "v10": THROUGHOUT},
        {"1.9.0": (0, 3), "1.10.0-rc1": (4, 7), "1.10.0": (8, 11)},
        {"f00d": (0, 3), "beef": (4, 7), "0ace": (8, 11)},
        {"v1.1.0": (0, 3), "v1.2.0": (4, 7), "v1.2.0-5-gabc1234": (8, 11)},
        {"8": THROUGHOUT, "9": (3, 7), "10": (7, 11)},
    ],
    ids=["side by side", "pre-release", "hashes", "git describe", "a stuck pod"],
)
def test_the_release_before_the_newest_is_the_base(page, collector, releases):
    ui = roll_out(page, collector, releases)
    _, before, newest = releases
    ui.open(WEB, page="compare")
    ui.menu("Two values of a label")
    expect(page.get_by_label("Base value").locator("option")).to_have_text(list(releases))
    ui.click("Compare")
    ui.expect_total("0.20 cores → 0.30 cores")

    # The selector now names the newest version.
    assert newest in ui.param("query")
    ui.click("The previous revision")
    expect(page.locator(".chips").first).to_contain_text(f'revision="{before}"')
    ui.expect_total("0.20 cores → 0.30 cores")

    times = [f"--{end}={time}" for end, time in ui.range.items()]
    for selector in (WEB, ui.param("query")):
        words = ["diff", selector, "--previous", "-ojson", "--collector", collector.url, *times]
        answer = json.loads(kiln(*words).stdout)
        assert (answer["base_total"], answer["total"]) == pytest.approx((0.2, 0.3))


def test_the_plugin_lists_versions_in_the_order_of_their_numbers(collector):
    ordered = ["1.9", "1.10", "v", "v02", "v2", "v9", "v9a", "v10", f"v{10**30}"]
    for version in ordered:
        collector.upload(b"a 1\n", version=version)
    assert kiln("labels", "version", "--collector", collector.url).stdout.split() == ordered
