"""Profiles of Rails in a forked Puma worker under load, beside stackprof's of the same seconds."""

import argparse
import json
import re
import shlex
import tempfile
import urllib.request
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from bench_agent import agent_on, report
from runtimes.ruby import COLLECTOR, RUBIES, SHAPES, UNKNOWN
from sampler import meters
from sampler.driver import Driver, share
from sampler.real_programs import paused
from support.programs import BUILD, free_port, wait_for
from support.recording import started

ROOT_FOLDER = BUILD / "ruby-rails"
# Debian builds Ruby without YJIT, so its libraries and gems get conda-forge's interpreter.
CONTAINER = """cd "$1" && mount --rbind /dev dev && mount -t tmpfs tmp tmp && cp "$2" tmp &&
mkdir tmp/ruby && mount --bind "$3" tmp/ruby && shift 3 &&
ln -s ruby/lib/libruby.so.3.3 tmp/libruby-3.3.so.3.3 &&
exec env -i LD_LIBRARY_PATH=/tmp:/tmp/ruby/lib RUBYLIB=$LIBRARIES /usr/sbin/chroot . "$@"
"""
LIBRARIES = ":".join(
    f"/usr/lib/{folder}"
    for folder in (
        *("ruby/vendor_ruby", "x86_64-linux-gnu/ruby/vendor_ruby/3.3.0"),
        *("ruby/3.3.0", "x86_64-linux-gnu/ruby/3.3.0"),
    )
)
FRAME = re.compile(r"(?:^|;)([^;]+?) ([^; ]+):\d+(?=;|$)")
STACKPROFS_COLLECTOR = ("(garbage collection)", "(marking)", "(sweeping)")
WARM_UP_SECONDS = 15  # of the worker's CPU time


def puma(port: int, yjit: bool) -> str:
    inside = ["env", f"LIBRARIES={LIBRARIES}", "sh", "-c", CONTAINER, "sh", ROOT_FOLDER]
    inside += [SHAPES.with_name("rails.ru"), RUBIES / "3.3"]
    ruby = [
        "/tmp/ruby/bin/ruby",
        *["--yjit"] * yjit,
        "/usr/bin/puma",
        "--workers=1",
        "--threads=2:2",
    ]
    options = ["--environment=production", "--silent", f"--bind=tcp://127.0.0.1:{port}"]
    command = ["unshare", "--pid", "--mount", "--kill-child", *inside, *ruby, *options]
    return "exec " + shlex.join(map(str, [*command, "--preload", "/tmp/rails.ru"]))


def get(port: int, path: str) -> bytes | None:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        return opener.open(f"http://127.0.0.1:{port}{path}").read()
    except OSError:
        return None


def use_cpu(pid: int, seconds: float) -> None:
    end = meters.cpu_seconds(pid) + seconds
    wait_for(lambda: meters.cpu_seconds(pid) > end, "CPU time", timeout=900, interval=0.5)


@contextmanager
def under_load(pid: int, port: int):
    wait_for(lambda: get(port, "/"), "a page from Rails", timeout=60, interval=0.5)
    with started("wrk", "-t1", "-c2", "-d1h", f"http://127.0.0.1:{port}/"):
        use_cpu(pid, WARM_UP_SECONDS)
        yield


def method_of(name: str, file: str) -> tuple[str, str]:
    """stackprof counts a block as its method, and has other names for anonymous classes."""
    if name in (COLLECTOR, *STACKPROFS_COLLECTOR):
        return COLLECTOR, ""
    name = re.sub(r"^block (\(.*\) )?in ", "", name)
    name = re.sub(r"^#<.*>[#.]", "", name)
    return name, "" if file in (".", "<cfunc>") else Path(file).name


def compare_shares(yjit: bool, seconds: float) -> None:
    port, samples, ours, theirs = free_port(), Counter(), Counter(), Counter()
    with Driver() as driver, paused(puma(port, yjit)) as shell:
        shell.stdin.close()
        with under_load(shell.pid, port):
            driver.ask("start", 499)
            driver.steady(driver.ask("process", shell.pid, 499)["target"], 500)
            get(port, "/start")
            driver.drain()
            samples = driver.gather(499 * seconds, interval=0.5)
            for name, file, count in json.loads(get(port, "/stop")):
                theirs[method_of(name, file or ".")] += count
    for sample, count in samples.items():
        frames = FRAME.findall(sample.user_stack)
        ours[method_of(*frames[-1]) if frames else ("", "")] += count

    top = {name for counts in (ours, theirs) for name, _ in counts.most_common(10)}
    gaps = {name: ours[name] / ours.total() - theirs[name] / theirs.total() for name in top}
    for name in sorted(top, key=ours.get, reverse=True):
        print(f"  {ours[name] / ours.total():6.1%} {theirs[name] / theirs.total():6.1%}  {name[0]}")
    mode = "YJIT" if yjit else "interpreted"
    gap, counts = max(map(abs, gaps.values())), f"{ours.total()} and {theirs.total()} samples"
    report(f"Top ten beside stackprof, {mode}", f"within {100 * gap:.1f} points ({counts})", "3")

    def is_whole(sample):
        """A thread that runs no Ruby code, such as the interpreter's timer, counts as cut."""
        cut = sample.stack.startswith("[truncated]") or UNKNOWN in sample.stack
        return not cut and FRAME.search(sample.user_stack)

    depth = sum(len(FRAME.findall(s.user_stack)) * n for s, n in samples.items()) / samples.total()
    whole = f"{share(samples, is_whole):.2%}, with {depth:.0f} Ruby frames on average"
    report(f"Whole Ruby stacks, {mode}", whole, "99%")


def measure_cost(seconds: float, folder: Path) -> None:
    port = free_port()
    with paused(puma(port, True)) as shell, agent_on(shell, 99, folder) as agent:
        with under_load(shell.pid, port):
            before = (*agent.cost(), meters.cpu_seconds(shell.pid))
            use_cpu(shell.pid, seconds)
            after = (*agent.cost(), meters.cpu_seconds(shell.pid))
        agent.stop()
    own, bpf, busy = (new - old for old, new in zip(before, after, strict=True))
    cost = f"{(own + bpf) / busy:.2%} of a core: agent {own / busy:.2%}, BPF {bpf / busy:.2%}"
    report("CPU cost for Rails at 99 Hz", cost, "1%")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="fewer samples and shorter runs")
    parser.add_argument("--only", choices=["yjit", "interpreted", "cost"])
    options = parser.parse_args()
    seconds = 10 if options.quick else 30
    for mode in ("yjit", "interpreted"):
        if options.only in (None, mode):
            compare_shares(mode == "yjit", seconds)
    if options.only in (None, "cost"):  # last, since timing BPF programs slows them
        meters.enable_bpf_run_time()
        with tempfile.TemporaryDirectory() as folder:
            measure_cost(seconds, Path(folder))


if __name__ == "__main__":
    main()
