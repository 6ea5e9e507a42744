"""Drives the web UI as a person would."""

from urllib.parse import parse_qs, urlencode, urlsplit

from playwright.sync_api import expect

MS = 1_000_000
ROW_HEIGHT = 20
HOSTILE = "</script><img src=x onerror=alert(1)>\"'&|\\"
TEAM_TOKEN = "token-for-shop"


def lent(link):
    """The address in a link that `kiln ui` printed, and the headers that hold its key."""
    url, _, key = link.partition("#key=")
    return url, {"X-Kiln-Token": f"kiln-ui.{key}"}


class Ui:
    def __init__(self, page, url, start=None, end=None):
        self.page = page
        self.url = url
        self.range = {"from": start, "to": end} if start else {}

    def open(self, query, page="explore", **params):
        search = {"page": page, "query": query, **self.range, **params}
        self.page.goto(f"{self.url}?{urlencode(search)}")

    def param(self, name):
        return parse_qs(urlsplit(self.page.url).query).get(name, [""])[0]

    def click(self, name, role="button"):
        self.page.get_by_role(role, name=name, exact=True).click()

    def menu(self, name):
        self.page.locator("summary", has_text=name).click()

    def select(self, label, value):
        self.page.get_by_label(label, exact=True).select_option(value)

    def expect_total(self, text):
        expect(self.page.locator("output[aria-label=Total]")).to_have_text(text)

    def spot(self, across, row, graph=0):
        """The flame graph, and a place in it: a share of its width, and a row."""
        content = self.page.locator(".flame-content").nth(graph)
        content.wait_for()
        # The timeline is another answer, and moves the graph down when it comes.
        expect(self.page.locator("[aria-label=Selection]:not(:has(.chart))")).to_have_count(0)
        x = content.bounding_box()["width"] * across
        return content, {"x": x, "y": (row + 0.5) * ROW_HEIGHT}

    def hover(self, across, row, graph=0):
        content, position = self.spot(across, row, graph)
        content.hover(position=position)
        return self.page.locator(".flame-tip:visible")

    def zoom(self, across, row):
        content, position = self.spot(across, row)
        content.click(position=position)

    def color(self, across, row):
        """The red, green and blue that the canvas has at the top edge of a row."""
        script = """(canvas, [across, y]) => [...canvas.getContext("2d")
            .getImageData(canvas.width * across, y, 1, 1).data.slice(0, 3)]"""
        return self.page.locator(".flame canvas").evaluate(script, [across, row * ROW_HEIGHT + 1])

    def download(self, label, within=None):
        """The path of the file."""
        within = within or self.page
        within.locator("summary", has_text="Download").click()
        with self.page.expect_download() as started:
            within.get_by_role("button", name=label).click()
        return started.value.path()

    def download_stacks(self, within=None):
        lines = self.download("Folded stacks", within).read_text().splitlines()
        return {stack: int(value) for stack, _, value in (line.rpartition(" ") for line in lines)}

    def timeline_marks(self, count):
        """A mark for each of `count` equal parts of the timeline: # where its middle is filled."""
        script = """(over, count) => {
            const canvas = over.parentNode.querySelector("canvas");
            const y = over.offsetTop + over.offsetHeight * 0.63;
            return Array.from({length: count}, (_, part) => {
                const x = over.offsetLeft + over.offsetWidth * (part + 0.5) / count;
                const [red, , blue] = canvas.getContext("2d").getImageData(x, y, 1, 1).data;
                return red > blue + 100 ? "#" : ".";
            }).join("");
        }"""
        return self.page.locator(".u-over").evaluate(script, count)

    def expect_column(self, table, column, texts):
        cells = self.page.locator(f"table[aria-label='{table}'] td:nth-child({column})")
        expect(cells).to_have_text(texts)
