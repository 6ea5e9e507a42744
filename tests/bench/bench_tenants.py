"""Times a quiet tenant's requests alone, and then beside a careless one, in a memory cgroup.

It is the seeded mix of tests/e2e/test_tenants.py. The careless tenant is another process, at a low
priority, as in a cluster it would be on another machine.
"""

import argparse
import contextlib
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from clickhouse.servers import Server
from tenancy.careless import Careless
from tenancy.quiet import Quiet
from tenancy.scenario import beside, flags_for, misbehave
from tenancy.site import open_site

TARGET = 3


def act(careless, seed):
    os.setsid()
    with contextlib.suppress(FileNotFoundError):  # without it, sessions have no shares of their own
        Path("/proc/self/autogroup").write_text("19")
    os.nice(19)
    misbehave(careless, seed)
    print(f"careless: {len(careless.answered)} answered, refused: {sorted(careless.refused)}")


def describe(times):
    """In ms."""
    ordered = sorted(1000 * seconds for seconds in times)
    at = {name: ordered[int(share * (len(ordered) - 1))] for name, share in SHARES.items()}
    return at | {"mean": statistics.mean(ordered)}


SHARES = {"median": 0.5, "p95": 0.95, "p99": 0.99, "most": 1}


def measure(folder, server, scale, seed):
    """Returns the worst of the ratios that the target is for."""
    with open_site(folder, server, *flags_for(server, scale), scale=scale) as site:
        quiet, careless = Quiet(site.quiet), Careless(site)
        quiet.write_history()
        careless.prepare()
        beside(quiet, lambda: time.sleep(10))
        alone = {name: describe(times) for name, times in quiet.times.items()}
        quiet.times.clear()

        other = multiprocessing.get_context("fork").Process(target=act, args=(careless, seed))
        other.start()
        beside(quiet, other.join)
        assert other.exitcode == 0
        quiet.check_nothing_is_lost()
        print(f"peak: {site.memory('VmHWM')} MiB of {site.scaled(1024)}")
    worst = 0
    for name, times in quiet.times.items():
        mixed = describe(times)
        parts = (f"{key} {alone[name][key]:.1f} -> {mixed[key]:.1f}" for key in mixed)
        median, p95 = (mixed[key] / alone[name][key] for key in ("median", "p95"))
        print(f"{name}: {', '.join(parts)} ms; median x{median:.1f}, p95 x{p95:.1f}")
        worst = max(worst, median, p95)
    print(f"    target: each at most x{TARGET}, in {quiet.rounds:,} rounds with none refused")
    return worst


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a quarter of the size, in 256Mi")
    parser.add_argument("--store", choices=["embedded", "clickhouse"], action="append")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    worst = 0
    for store in options.store or ["embedded", "clickhouse"]:
        print(f"== {store}")
        sys.stdout.flush()
        with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
            folder = Path(name)
            server = stack.enter_context(Server(folder / "ch")) if store == "clickhouse" else None
            worst = max(worst, measure(folder, server, 0.25 if options.quick else 1, options.seed))
    return worst > TARGET


if __name__ == "__main__":
    sys.exit(main())
