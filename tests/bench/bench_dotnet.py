""".NET stacks of ASP.NET Core under load, beside two profilers that share no code with Kiln.

perf's raw addresses, named from the runtime's own perf map, are exact. EventPipe's sampler stops
threads only at safe points, and counts time off the CPU too, so it is also compared with perf."""

import argparse
import bisect
import http.client
import json
import re
import shlex
import socket
import subprocess
import tempfile
import threading
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from bench_agent import after, agent_on, report
from sampler import dotnet, meters
from sampler.driver import Driver, share
from sampler.java import talking_to
from sampler.real_programs import paused
from support.programs import free_port, run, wait_for

TRACER = dotnet.DOTNETS / "diagnostics/libexec/dotnet-diagnostics/dotnet-trace.dll"
ORDER = json.dumps([{"id": n, "count": 2, "note": "gift"} for n in range(12)])
FLAWED = re.compile(r"\[truncated]|\[unknown |\[anon]")
IN_POOL = "WorkerThreadStart"
CONNECTIONS = 4


def shop_command(version, port):
    return [dotnet.DOTNETS / f"web-{version}/lib/dotnet/dotnet", dotnet.PROGRAMS / "Shop.dll", port]


def is_listening(port):
    with socket.socket() as probe:
        return not probe.connect_ex(("127.0.0.1", port))


@contextmanager
def load_on(port):
    done = threading.Event()

    def browse():
        connection = http.client.HTTPConnection("127.0.0.1", port)
        requests = [("GET", "/shop/search/3?limit=80", None)] * 2 + [("POST", "/shop/order", ORDER)]
        while not done.is_set():
            for request in requests:
                connection.request(*request, {"Content-Type": "application/json"})
                response = connection.getresponse()
                assert response.read() and response.status == 200

    wait_for(lambda: is_listening(port), "the shop")
    threads = [threading.Thread(target=browse) for _ in range(CONNECTIONS)]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        done.set()
        for thread in threads:
            thread.join()


def plain_name(name):
    """`Type.Method` with no namespace or type arguments, however a profiler spells it."""
    name = re.sub(r"(?<=[\w\]>])\(.*", "", name if "::" in name else name.split("!", 1)[-1])
    while (shorter := re.sub(r"`\d+|\[[^\[\]]*]|(?<=\w)<[^<>]*>", "", name)) != name:
        name = shorter
    name = re.sub(r"::|\+", ".", name.split()[-1]).replace("..", ".")
    name = name.removeprefix("dynamicClass.")
    name = re.sub(r"<(.+)>d(__\d+)?\.MoveNext$", r"\1", name)
    return ".".join(name.split(".")[-2:])


def kilns_leaves(samples):
    """Self counts of methods. None stands for native code, stubs and the kernel."""
    counts = Counter()
    for sample, count in samples.items():
        leaf = dotnet.methods_of(sample.stack.rpartition(";")[2])
        counts[plain_name(leaf[0].rpartition(":")[0]) if leaf else None] += count
    return counts


def perfs_leaves(pid, data):
    lines = Path(f"/tmp/perf-{pid}.map").read_text().splitlines()
    fields = (line.split(" ", 2) for line in lines if "::" in line and "stub<" not in line)
    code = sorted((int(start, 16), int(size, 16), name) for start, size, name in fields)
    counts = Counter()
    for word in run("perf", "script", "-F", "ip", "-i", data).stdout.split():
        start, size, name = code[bisect.bisect(code, (int(word, 16) + 1,)) - 1]
        is_method = 0 <= int(word, 16) - start < size and "IL_STUB" not in name
        counts[plain_name(name) if is_method else None] += 1
    return counts


def event_pipes_leaves(pid, seconds, folder):
    """Milliseconds of managed code in the thread pool. Other threads' are mostly waiting."""
    out = folder / "shop.nettrace"
    tracer = [dotnet.DOTNETS / "web-10/lib/dotnet/dotnet", TRACER, "collect", "-p", pid, "-o", out]
    tracer += ["--format=speedscope", f"--duration=00:00:{seconds:02}"]
    run(*tracer, env={"DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1"}, stdin=subprocess.DEVNULL)
    document = json.loads(out.with_suffix(".speedscope.json").read_text())
    names = [frame["name"] for frame in document["shared"]["frames"]]
    times = Counter()
    for thread in document["profiles"]:
        stack = []
        for event in thread["events"]:
            if event["type"] == "O":
                stack.append(event)
                continue
            opened = stack.pop()
            in_pool = any(IN_POOL in names[caller["frame"]] for caller in stack)
            if in_pool and names[opened["frame"]] == "CPU_TIME":
                times[plain_name(names[stack[-1]["frame"]])] += event["at"] - opened["at"]
    return times


def largest_gap(one, other):
    """In points of the time in managed code, over the top ten methods of each."""
    a, b = (Counter({name: n for name, n in it.items() if name}) for it in (one, other))
    top = [name for name, _ in a.most_common(10) + b.most_common(10)]
    gap, name = max((100 * abs(a[name] / a.total() - b[name] / b.total()), name) for name in top)
    return f"{gap:.1f} points apart at most: {name}"


@contextmanager
def busy_shop(version, warm_up, **variables):
    port = free_port()
    with talking_to(*map(str, shop_command(version, port)), env=variables) as shop, load_on(port):
        wait_for(lambda: meters.cpu_seconds(shop.pid) > warm_up, "warm-up", timeout=900)
        try:
            yield shop
        finally:
            for leftover in (f"perf-{shop.pid}.map", f"perfinfo-{shop.pid}.map"):
                Path("/tmp", leftover).unlink(missing_ok=True)


def report_whole(title, samples):
    whole = share(samples, lambda sample: not FLAWED.search(sample.stack))
    named = share(samples, lambda sample: ".dll@" not in sample.stack)
    report(title, f"{whole:.2%} of {samples.total()}; {named:.2%} name all precompiled code", "99%")


def agreement(version, folder, count, warm_up):
    with Driver() as sampler, busy_shop(version, warm_up, DOTNET_PerfMapEnabled="3") as shop:
        sampler.ask("start", 997)
        target = sampler.ask("process", shop.pid, 997)["target"]
        sampler.steady(target, count // 10)
        data = folder / "perf.data"
        record = ["perf", "record", "-qNB", "-e", "cpu-clock", "-F911", "-o", data, "-p", shop.pid]
        with subprocess.Popen(map(str, record)) as perf:
            samples = sampler.gather(count, interval=0.5)
            perf.terminate()
        sampler.ask("remove", target)
        ours, exact = kilns_leaves(samples), perfs_leaves(shop.pid, data)
        usual = event_pipes_leaves(shop.pid, 10, folder)
    report_whole(f"Whole stacks, .NET {version}", samples)
    report("  Self shares, Kiln and perf", largest_gap(ours, exact), "3")
    if usual.total() < 500:
        report("  EventPipe", f"found only {usual.total():.0f} ms of managed code", "")
        return
    report("  Self shares, Kiln and EventPipe", largest_gap(ours, usual), "3")
    report("  Control: perf and EventPipe", largest_gap(exact, usual), "")


def precompiled(version, count):
    """With no calls counted, the framework's code is never compiled again."""
    with Driver() as sampler, busy_shop(version, 3, DOTNET_TC_CallCounting="0") as shop:
        sampler.ask("start", 997)
        target = sampler.ask("process", shop.pid, 997)["target"]
        report_whole("  Whole stacks, all precompiled", sampler.steady(target, count))


def cost(version, folder, seconds, warm_up):
    port = free_port()
    script = "DOTNET_EnableDiagnostics=0 " + shlex.join(map(str, shop_command(version, port)))
    with paused(script) as shell, agent_on(shell, 99, folder) as agent, load_on(port):

        def reading():
            return (*agent.cost(), meters.cpu_seconds(shell.pid), time.monotonic())

        wait_for(lambda: meters.cpu_seconds(shell.pid) > warm_up, "warm-up", timeout=900)
        before = reading()
        memory = sum(agent.peak_memory(after(seconds)))
        user, bpf, work, wall = (end - start for start, end in zip(before, reading(), strict=True))
        agent.stop()
    parts = f"agent {user / work:.2%} + BPF {bpf / work:.2%}; {work / wall:.1f} cores busy"
    report("  Cost at 99 Hz, of one core", f"{(user + bpf) / wall:.2%}", "1%")
    report("  Cost at 99 Hz, for each busy core", f"{(user + bpf) / work:.2%} ({parts})", "1%")
    report("  The agent's memory", f"{memory:.0f} MiB", "")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    quick = parser.parse_args().quick
    count, warm_up = (4000, 12) if quick else (20000, 30)
    meters.enable_bpf_run_time()
    with tempfile.TemporaryDirectory() as name:
        for version in dotnet.versions(*dotnet.VERSIONS):
            agreement(version, Path(name), count, warm_up)
            precompiled(version, count // 2)
            cost(version, Path(name), 20 if quick else 60, warm_up)


if __name__ == "__main__":
    main()
