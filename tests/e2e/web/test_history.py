"""The page of flame graphs that were built before."""

import re

from playwright.sync_api import expect
from support.collector import Collector
from support.web import Ui

SHOP = '{service="shop"}'


def test_rows_differ_and_each_opens_with_its_total(ui, page):
    half = {"base_from": ui.range["from"], "base_to": ui.range["from"] + 300}
    views = [
        ({}, "", "300 s"),
        ({"hide": "sweep"}, "Hide stacks: sweep", "240 s"),
        ({"shape": "inverted"}, "Direction: inverted", "300 s"),
        (
            {"page": "compare", "previous": "true"},
            "Against the previous revision",
            "0.40 cores → 0.60 cores",
        ),
        (
            {"page": "compare", "normalize": "total", **half},
            r"Against .*\d:\d\d.* · Normalize: total",
            "120 s → 300 s",
        ),
    ]
    for params, _, total in [({"search": "parse", "type": "cpu"}, "", "300 s"), *views]:
        ui.open(SHOP, **params)
        ui.expect_total(total)
    views.reverse()

    ui.click("History", "link")
    ui.expect_column("History", 2, [re.compile(f"^{SHOP}{detail}$") for _, detail, _ in views])
    ui.expect_column("History", 5, [total for *_, total in views])
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.locator(".table").evaluate("table => table.scrollWidth <= table.clientWidth")
    for row, (*_, total) in enumerate(views):
        # Each one that is opened moves to the top, above those that are still to come.
        page.locator("td a").nth(row).click()
        ui.expect_total(total)
        page.go_back()


def test_a_narrower_token_sees_nothing_of_the_wider_ones(page, tmp_path):
    (tmp_path / "tokens").write_text("0a11\n0b22 shop\n")
    flags = ["--token-file", tmp_path / "tokens"]
    with Collector(tmp_path / "data", *flags, token="0a11") as collector:
        stored = collector.upload(b"a 9\n", namespace="billing", service="invoices")

        def signed_in(token):
            tab = page.context.new_page()
            ui = Ui(tab, collector.url + "/", stored["from"], stored["to"])
            ui.open("", page="history")
            tab.get_by_label("Token").fill(token)
            ui.click("Sign in")
            expect(tab.get_by_role("region", name="History")).to_be_visible()
            return ui

        wide = signed_in("0a11")
        wide.open('{service="invoices"}')
        wide.expect_total("9")
        expect(signed_in("0b22").page.get_by_text("None yet.")).to_be_visible()
        signed_in("0a11").expect_column("History", 5, ["9"])
        wide.click("Sign out")
        expect(wide.page.get_by_label("Token")).to_be_visible()
        assert "invoices" not in wide.page.evaluate("JSON.stringify(localStorage)")


def test_full_or_garbled_storage_costs_only_history(ui, page):
    page.add_init_script("""
        localStorage.setItem("kiln-history", "[{");
        Storage.prototype.setItem = () => { throw new DOMException("", "QuotaExceededError") }""")
    ui.open(SHOP)
    ui.expect_total("300 s")
    ui.click("History", "link")
    expect(page.get_by_text("None yet.")).to_be_visible()
