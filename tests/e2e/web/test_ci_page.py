"""The page of CI runs."""

import json
import re
import shlex

from playwright.sync_api import expect
from support.ci_runs import upload_runs
from support.programs import kiln
from support.web import HOSTILE, Ui


def test_commits_are_listed_with_their_trend_and_any_two_compare(page, collector):
    ui = Ui(page, collector.url + "/")
    ui.open("", page="ci")
    expect(page.get_by_text("No CI runs")).to_be_visible()

    upload_runs(collector, {"branch": "main", "commit": "aaa"}, count=10, hours_ago=50)
    upload_runs(collector, {"branch": HOSTILE, "commit": "bbb"}, {"main;tax": 100}, hours_ago=30)
    upload_runs(collector, {"branch": "main", "commit": "ccc"}, {"main;parse": 600}, hours_ago=9)
    upload_runs(collector, {"branch": "main", "commit": "ccc", "outcome": "failed"}, count=1)
    page.reload()
    ui.expect_column("Commits", 3, ["main", HOSTILE, "main"])
    ui.expect_column("Commits", 6, ["5, 1 failed", "5", "10"])
    ui.expect_column("Commits", 7, ["2.20 s", "1.80 s", "2.00 s"])
    ui.expect_column("Commits", 9, ["+10.0%", "", ""])
    expect(page.locator(".trend circle")).to_have_count(3)

    # Five runs against ten: each side counts as one mean run.
    top_change = page.locator("table[aria-label=Changes] tbody tr").first
    expect(top_change).to_contain_text("+200 ms400 ms600 ms+200 msparse")
    page.get_by_label(f"New: {HOSTILE} bbb").check()
    expect(top_change).to_contain_text("−200 ms300 ms100 ms−200 mstax")
    page.reload()
    expect(page.get_by_role("heading", name="A mean run of bbb, against aaa")).to_be_visible()

    ui.select("Branch", "main")
    ui.expect_column("Commits", 4, ["ccc", "aaa"])
    ui.click("ccc", role="link")
    ui.expect_total("11.0 s")


def upload_main(collector, commit, hours_ago, factor=1, **labels):
    labels |= {"branch": "main", "commit": commit}
    upload_runs(collector, labels, factor=factor, count=5, hours_ago=hours_ago)


def plugins_choice(collector, selector='{branch="main"}'):
    words = ["ci", "compare", selector, selector, "-ojson", "--collector", collector.url]
    return json.loads(kiln(*words).stdout)["base"]["name"].rpartition(" ")[2]


def test_a_rerun_keeps_its_commits_place(page, collector):
    upload_main(collector, "first", 50)
    upload_main(collector, "flaky", 40, outcome="failed")
    upload_main(collector, "tip", 30)
    upload_main(collector, "flaky", 20)
    upload_main(collector, "first", 10)
    upload_main(collector, "ancient", 5, commit_time="2020-01-01T00:00:00Z")
    ui = Ui(page, collector.url + "/")
    ui.open("", page="ci")
    ui.expect_column("Commits", 4, ["tip", "flaky", "first", "ancient"])
    expect(page.get_by_role("heading", name="A mean run of tip, against flaky")).to_be_visible()
    assert plugins_choice(collector) == "tip"


def test_namespaces_are_kept_apart_and_links_keep_what_they_show(page, collector):
    upload_main(collector, "aaa", 10, 1, namespace="east")
    upload_main(collector, "aaa", 11, 2, namespace="west")
    upload_main(collector, "aaa", 12, 3)
    ui = Ui(page, collector.url + "/")
    ui.open("", page="ci")
    ui.expect_column("Commits", 7, ["2.00 s"])
    page.wait_for_url(re.compile("new=main"))
    link = page.url
    ui.select("Namespace", "(none)")
    ui.expect_column("Commits", 7, ["6.00 s"])
    ui.select("Namespace", "west")
    ui.expect_column("Commits", 7, ["4.00 s"])
    ui.click("aaa", role="link")
    ui.expect_total("20.0 s")
    assert ui.param("query").startswith('{namespace="west", service="shop-ci", ')

    # Each of these would now be the default.
    upload_main(collector, "bbb", 1, namespace="central")
    collector.upload(b"a 1\n", service="cart-ci", branch="main", commit="ccc")
    page.goto(link)
    ui.expect_column("Commits", 4, ["aaa"])
    expect(page.get_by_label("Namespace")).to_have_value("east")

    every = '{service="shop-ci", branch="main"}'
    refusal = kiln("ci", "compare", every, every, "--collector", collector.url, status=1).stderr
    assert "more than one namespace" in refusal
    assert plugins_choice(collector, '{service="shop-ci", namespace=""}') == "aaa"


def test_the_trend_has_axes_and_marks_where_a_slowdown_began(page, collector):
    factors = {"c1": 1, "spike": 1.4, "c3": 1.02, "c4": 1.06, "slow": 1.3, "c6": 1.31, "c7": 1.29}
    for hours, (commit, factor) in enumerate(factors.items(), -50):
        upload_main(collector, commit, -hours, factor)
    ui = Ui(page, collector.url + "/")
    ui.open("", page="ci")
    expect(page.locator(".trend .tick")).to_have_text(["0", "1.00 s", "2.00 s", "3.00 s"])
    expect(page.get_by_text("cpu of a mean run")).to_be_visible()
    expect(page.locator(".trend .commit > :first-child")).to_have_text(["c1", "c3", "slow", "c7"])
    expect(page.locator("tr", has_text="first slow").locator("a")).to_have_text(["slow"])

    page.locator(".trend a", has_text="spike").click()
    ui.expect_total("2.00 s → 2.80 s")
    ui.click("First slow commit on main: slow", role="link")
    ui.expect_total("2.00 s → 2.60 s")

    command = shlex.split(page.locator("[aria-label=Difference] code").inner_text())
    answer = json.loads(kiln(*command[1:], "-ojson", "--collector", collector.url, status=3).stdout)
    assert (answer["whole"]["base"], answer["whole"]["new"]) == (2e9, 2.6e9)

    # A branch that takes the slowdown over later does not hide where it began.
    upload_runs(collector, {"branch": "topic", "commit": "t1"}, hours_ago=49)
    upload_runs(collector, {"branch": "topic", "commit": "t2"}, factor=1.3, hours_ago=1)
    page.reload()
    marks = ["First slow commit on main: slow", "First slow commit on topic: t2"]
    expect(page.locator("figcaption a")).to_have_text(marks)
