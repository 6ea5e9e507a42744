"""Opens a 50,000-node profile in Kiln's viewer and in speedscope, in one browser."""

import argparse
import functools
import gzip
import http.server
import shutil
import statistics
import tempfile
import threading
from pathlib import Path

from support.browser import chromium
from support.collector import Collector
from support.programs import BUILD, CORPUS, kiln

NODES = 50_000

# Both are timed from the start of navigation to the frame after the first label of the graph.
NOTE_FIRST_LABEL = """
const fillText = CanvasRenderingContext2D.prototype.fillText;
window.drawn = new Promise((resolve) => {
  CanvasRenderingContext2D.prototype.fillText = function (text, ...rest) {
    if (text.includes("replica")) {
      CanvasRenderingContext2D.prototype.fillText = fillText;
      requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
    }
    return fillText.call(this, text, ...rest);
  };
});
"""

# The time of each event, with the rendering that it queues, its layout and the canvas's raster.
INTERACT = """async () => {
  const content = document.querySelector(".flame-content");
  const canvas = content.querySelector("canvas").getContext("2d");
  const timed = async (target, event) => {
    await new Promise(requestAnimationFrame);
    const start = performance.now();
    target.dispatchEvent(event);
    for (let i = 0; i < 4; i++) await Promise.resolve();
    content.getBoundingClientRect();
    canvas.getImageData(0, 0, 1, 1);
    return performance.now() - start;
  };
  const times = { hover: [], "zoom in": [], "zoom out": [] };
  for (let i = 0; i < 100; i++) {
    const { left, top, width } = content.getBoundingClientRect();
    const at = { clientX: left + (width * i) / 100 + 1, clientY: top + 30 + 20 * (i % 3) };
    times.hover.push(await timed(content, new PointerEvent("pointermove", at)));
    times["zoom in"].push(await timed(content, new MouseEvent("click", at)));
    if (!document.querySelector(".zoomed")) times["zoom in"].pop();
    const escape = new KeyboardEvent("keydown", { key: "Escape" });
    times["zoom out"].push(await timed(content.parentNode, escape));
  }
  return times;
}"""


def write_profile(path):
    """A real Go service's stacks under as many roots as it takes to reach NODES."""
    kiln("export", CORPUS / "pprof/go-cpu-raw.pb", "--out", path)
    stacks, nodes, lines = path.read_text().splitlines(), set(), []
    while len(nodes) < NODES:
        line = f"replica{len(lines) // len(stacks)};{stacks[len(lines) % len(stacks)]}"
        frames = line.rpartition(" ")[0].split(";")
        nodes.update(tuple(frames[: depth + 1]) for depth in range(len(frames)))
        lines.append(line)
    path.write_text("\n".join(lines))


class QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


def time_opening(browser, url):
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        page = context.new_page()
        page.add_init_script(NOTE_FIRST_LABEL)
        page.goto(url)
        return page.evaluate("window.drawn")


def measure(browser, address, repeats):
    urls = {
        "kiln": f"{address}/profile.html",
        "speedscope": f"{address}/speedscope/#profileURL={address}/profile.speedscope.json",
    }
    runs = [[time_opening(browser, url) for url in urls.values()] for _ in range(repeats)]
    ours, theirs = (statistics.median(times) for times in zip(*runs, strict=True))
    print(f"Open and draw {NODES} nodes, median of {repeats}: kiln {ours:.0f} ms, ", end="")
    print(f"speedscope {theirs:.0f} ms: {ours / theirs:.2f} of its time (target 0.5)")

    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.goto(urls["kiln"])
    for name, times in page.evaluate(INTERACT).items():
        median, high = statistics.median(times), statistics.quantiles(times, n=20)[-1]
        print(f"{name}: median {median:.1f} ms, p95 {high:.1f} ms (target 16.7)")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    repeats = 1 if parser.parse_args().quick else 5

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_profile(folder / "profile.folded")
        for extension in ("html", "speedscope.json"):
            kiln("flame", folder / "profile.folded", "--out", folder / f"profile.{extension}")
        release = BUILD / "web-tools/node_modules/speedscope/dist/release"
        shutil.copytree(release, folder / "speedscope")

        handler = functools.partial(QuietHandler, directory=folder)
        with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            with chromium() as browser:
                measure(browser, f"http://127.0.0.1:{server.server_port}", repeats)

        with Collector(folder / "data") as collector:
            files = [collector.get(path) for path in ("/", "/app.js", "/app.css")]
    print(f"Bundle: {sum(len(gzip.compress(f)) for f in files) / 1000:.1f} KB gzipped (target 150)")


if __name__ == "__main__":
    main()
