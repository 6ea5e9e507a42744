"""Timelines, one function's views, exported pages, the element and phones, on untidy data."""

import html
import re

import pytest
from playwright.sync_api import expect
from support.fake_agent import SECOND
from support.profiles import top
from support.untidy import HOUR, LONG_NAME, START
from support.web import Ui

CODE = '{service="code"}'


def test_the_timeline_draws_every_step_that_has_data(team):
    for service, seconds, marks in [
        ("spike", (550, 650), ".....#...."),
        ("scraped", (0, 120), "#..#..#..#.."),
        ("recorded", (0, 4 * HOUR), "######.."),
    ]:
        times = {"from": START + seconds[0], "to": START + seconds[1]}
        team.open(f'{{service="{service}"}}', **times)
        expect(team.page.locator("figcaption .entry")).to_be_visible()
        assert team.timeline_marks(len(marks)) == marks


def test_a_frames_buttons_mean_that_function_alone(team, page):
    team.open(CODE)
    team.zoom(0.2, 2)
    expect(page.locator(".zoomed")).to_have_text("parse (json.c)")
    team.click("Hide stacks")
    team.expect_total("6.00 s")

    team.open(CODE, hide="json.c")
    team.zoom(0.6, 3)
    expect(page.locator(".zoomed")).to_have_text("parse")
    team.click("Highlight")
    team.click("Reset zoom")
    expect(page.get_by_label("Matched")).to_have_text("16.7% matched")
    team.zoom(0.6, 3)
    team.click("Show stacks")
    team.expect_total("1.00 s")


def test_the_lines_of_a_recursive_function_add_up_and_its_graphs_download(team, page):
    team.open(CODE, view="callers", function="walk")
    team.expect_column("Functions", 3, ["walktree.c:7", "walktree.c:5"])
    team.expect_column("Functions", 1, ["2.00 s40.0%", "00.0%"])
    team.expect_column("Functions", 2, ["4.00 s80.0%", "1.00 s20.0%"])

    callers, callees = (page.get_by_role("region", name=name) for name in ("callers", "callees"))
    assert team.download_stacks(callers) == {"main;parse;walk": 3 * SECOND, "main;walk": 2 * SECOND}
    below = {"walk;walk": 2, "walk;walk;read": 1, f"walk;{LONG_NAME}": 2}
    assert team.download_stacks(callees) == {stack: n * SECOND for stack, n in below.items()}
    assert top(team.download("pprof", callees))["total"] == 5 * SECOND


def test_an_exported_comparison_names_both_sides_and_draws_in_a_sandbox(team, page):
    team.open(CODE, page="compare", base_query='{service="spike"}', normalize="total")
    team.expect_total("5.00 s → 10.0 s")
    exported = team.download("HTML").read_text()

    page.goto("about:blank")
    page.set_content(f'<iframe sandbox="allow-scripts" srcdoc="{html.escape(exported)}"></iframe>')
    frame = page.frame_locator("iframe")
    expect(frame.locator("h1")).to_have_text(re.compile('"code".* from .*, against .*"spike"'))
    expect(frame.locator("output[aria-label=Total]")).to_have_text("5.00 s → 10.0 s")
    frame.get_by_role("button", name="Switch between light and dark").click()
    expect(frame.locator("html")).to_have_css("color-scheme", "dark")


def test_the_element_searches_follows_its_query_and_reads_any_colour(page, filled):
    def set_query(query):
        return graph.evaluate(
            """(graph, query) => {
                graph.setAttribute("query", query);
                return graph.shadowRoot.querySelector(".flame").checkVisibility();
            }""",
            query,
        )

    page.goto(f"{filled.url}/example.html")
    graph, ui = page.locator("kiln-flamegraph"), Ui(page, "")
    graph.evaluate("graph => graph.setAttribute('window', '1h')")
    set_query('{service="shop"}')
    expect(page.locator(".status")).to_contain_text("300 s of cpu")
    page.get_by_label("Search").fill("pars")
    expect(page.locator(".matched")).to_have_text("60.0% matched")
    page.get_by_label("Search").fill("")

    for text, is_dark in [("oklch(0.95 0.01 250)", True), ("oklch(0.2 0.02 350)", False)]:
        graph.evaluate("(graph, text) => { graph.style.color = text }", text)
        page.get_by_label("Search").dispatch_event("input")
        assert (sum(ui.color(0.5, 1)) < 400) == is_dark

    assert not set_query("{service=}")
    expect(page.locator(".status")).to_contain_text("position")
    expect(page.locator(".flame")).to_be_hidden()


# What reaches past the window's sides, other than within a table, which scrolls.
OVERFLOWING = """() => [...document.querySelectorAll("body *:not(.table *, .uplot *, option)")]
    .filter((element) => {
        const {left, right, width} = element.getBoundingClientRect();
        return element.checkVisibility() && width && (left < 0 || right > innerWidth + 0.5);
    })
    .map((element) => element.outerHTML.slice(0, 100))"""

PAGES = [
    ("tbody", {"page": ""}),
    (".actions", {"group_by": "pod", "hide": f"^{LONG_NAME}$", "search": "a", "zoom": "ZOOM"}),
    ("tbody", {"view": "tree", "live": "60s", "paused": "1"}),
    ("tbody", {"view": "callers", "function": "walk"}),
    ("tbody", {"view": "profiles"}),
    ("tbody", {"page": "compare", "base_query": '{service="spike"}'}),
    ("main .card", {"page": "ci"}),
    ("main .card .empty", {"page": "files"}),
    ("tbody", {"page": "history"}),
]


@pytest.mark.parametrize("width", [320, 768])
def test_no_page_or_menu_is_wider_than_a_phone(team, page, width):
    page.set_viewport_size({"width": width, "height": 700})
    team.open(CODE)
    team.zoom(0.5, 1)
    expect(page.locator(".zoomed")).to_have_text("main")
    zoom = team.param("zoom")
    for ready, params in PAGES:
        team.open(CODE, **params | ({"zoom": zoom} if "zoom" in params else {}))
        page.locator(ready).first.wait_for()
        page.evaluate(
            "document.querySelectorAll('details').forEach((menu) => { menu.open = true })"
        )
        assert page.evaluate(OVERFLOWING) == [], params
