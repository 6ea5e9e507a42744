"""The page of CI runs."""

from playwright.sync_api import expect
from support.ci_runs import upload_runs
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
