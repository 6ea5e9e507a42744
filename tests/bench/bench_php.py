"""Profiles of Symfony and Twig under php-fpm, beside Excimer's."""

import argparse
import re
import tempfile
import threading
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from bench_agent import agent_on, report
from runtimes.php import MODES, WITH_FRAMEWORK
from runtimes.php_servers import SHOP_EXTENSIONS, serving
from sampler import meters
from sampler.driver import Driver, share

RATE = 99


@contextmanager
def loaded(server, query=""):
    stop = threading.Event()

    def ask():
        while not stop.is_set():
            server.get("shop/index.php", query)

    client = threading.Thread(target=ask)
    client.start()
    try:
        yield
    finally:
        stop.set()
        client.join()


def comparable(name: str) -> str:
    """The two name closures and scripts differently."""
    if "{closure" in name:
        return "closures"
    return "scripts" if name.startswith(("/", "{")) else name


def innermost_with_source(stack: str) -> str | None:
    """Excimer has no frame for a built-in function."""
    names = re.findall(r"([^; ]+) [^;]+\.php:\d+", stack)
    return comparable(names[-1]) if names else None


def compare_shares(server, mode: str, count: int) -> None:
    with Driver() as driver:
        driver.ask("start", RATE)
        target = driver.ask("process", server.pid, RATE)["target"]
        with loaded(server):
            driver.steady(target, 200)
        with loaded(server, "excimer"):
            samples = driver.gather(count, interval=1)
    ours, theirs = Counter(), Counter()
    for sample, n in samples.items():
        if name := innermost_with_source(sample.stack):
            ours[name] += n
    for stack, n in re.findall(r"(.+) (\d+)\n", (server.scratch / "excimer").read_text()):
        theirs[comparable(stack.rpartition(";")[2])] += int(n)

    top = {name for counts in (ours, theirs) for name, _ in counts.most_common(10)}
    gaps = {name: ours[name] / ours.total() - theirs[name] / theirs.total() for name in top}
    worst = max(gaps, key=lambda name: abs(gaps[name]))
    counts = f"{ours.total()} and {theirs.total()} samples"
    gap = f"within {100 * abs(gaps[worst]):.1f} points ({counts})"
    report(f"Top ten beside Excimer, {mode}", gap, "3")
    shares = f"{ours[worst] / ours.total():.1%}, Excimer {theirs[worst] / theirs.total():.1%}"
    report("  the largest gap", f"{worst}: {shares}", "")
    whole = share(samples, lambda sample: not re.search(r"\[(truncated|unknown)", sample.stack))
    report(f"Whole PHP stacks, {mode}", f"{whole:.2%} of {samples.total()}", "99%")


def measure_cost(server, mode: str, seconds: float) -> None:
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as unused:
        running = SimpleNamespace(pid=server.pid, stdin=unused)
        with agent_on(running, RATE, Path(folder)) as agent, loaded(server):
            time.sleep(10)
            before, start = agent.cost(), time.monotonic()
            time.sleep(seconds)
            own, bpf = (
                (now - then) / (time.monotonic() - start)
                for now, then in zip(agent.cost(), before, strict=True)
            )
            agent.stop()
    cost = f"{own + bpf:.2%} of a core, of which BPF {bpf:.2%}"
    report(f"CPU cost for PHP at 99 Hz, {mode}", cost, "1%")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="fewer samples and shorter runs")
    parser.add_argument("--only", choices=["shares", "cost"])
    parser.add_argument("--php", choices=WITH_FRAMEWORK, default=WITH_FRAMEWORK[-1])
    parser.add_argument(
        "--modes", nargs="+", choices=MODES, default=["opcache", "tracing", "function"]
    )
    options = parser.parse_args()
    for mode in options.modes if options.only != "cost" else []:
        with serving("fpm", options.php, mode, [*SHOP_EXTENSIONS, "excimer"]) as server:
            compare_shares(server, mode, 1500 if options.quick else 5000)
    if options.only != "shares":  # last, since timing BPF programs slows them
        meters.enable_bpf_run_time()
        for mode in options.modes:
            with serving("fpm", options.php, mode, SHOP_EXTENSIONS) as server:
                measure_cost(server, mode, 10 if options.quick else 20)


if __name__ == "__main__":
    main()
