"""The agent's stacks, CPU cost and memory on other people's programs, beside perf's.

docs/performance.md gives the method."""

import argparse
import json
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from sampler import meters, real_programs
from sampler.driver import Driver, share
from sampler.meters import MIB
from sampler.real_programs import paused
from support.programs import BIN, free_port, run, wait_for


def report(figure: str, value: str, target: str) -> None:
    print(f"{figure:<46} {value:<74} {target}", flush=True)


class Agent:
    """kiln-agent, sampling a process tree and streaming to a collector."""

    def __init__(self, process: subprocess.Popen) -> None:
        self.process, self.pid = process, process.pid
        self.maps = meters.MapMeter(self.pid)

    def cost(self) -> tuple[float, float]:
        return meters.cpu_seconds(self.pid), meters.bpf_seconds(self.pid)

    def peak_memory(self, done: Callable[[], bool]) -> tuple[float, float]:
        """In MiB: anonymous memory, and BPF maps."""
        anonymous = maps = 0
        while not done():
            for _ in range(50):
                anonymous = max(anonymous, meters.anonymous_bytes(self.pid))
                time.sleep(0.01)
            maps = max(maps, self.maps.total_bytes())
        return anonymous / MIB, maps / MIB

    def stop(self) -> dict:
        return json.loads(self.process.communicate()[0])["status"]


@contextmanager
def agent_on(shell: subprocess.Popen, frequency: int, folder: Path) -> Iterator[Agent]:
    address = f"127.0.0.1:{free_port()}"
    request = {
        "version": run(BIN / "kiln-agent", "--version").stdout.split()[-1],
        "pid": shell.pid,
        "frequency": frequency,
        "types": ["cpu"],
        "labels": {"service": "bench"},
        "collector": f"http://{address}",
    }
    serve = [
        BIN / "kiln-collector",
        "--listen",
        address,
        "--data-dir",
        tempfile.mkdtemp(dir=folder),
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(serve, stderr=subprocess.DEVNULL) as collector:
        try:
            ready = ["curl", "-sf", "--noproxy", "*", f"http://{address}/readyz"]
            wait_for(lambda: run(*ready, status=None).returncode == 0, "collector")
            with subprocess.Popen([BIN / "kiln-agent", "--record"], **pipes) as process:
                print(json.dumps(request), end="", file=process.stdin, flush=True)
                assert "started" in (answer := process.stdout.readline()), answer
                shell.stdin.close()
                yield Agent(process)
        finally:
            collector.terminate()


def after(seconds: float) -> Callable[[], bool]:
    end = time.monotonic() + seconds
    return lambda: time.monotonic() >= end


def whole_stacks(folder: Path, quick: bool) -> None:
    for name, script in real_programs.programs(folder).items():
        with Driver() as sampler, paused(script) as shell:
            sampler.ask("start", 999)
            sampler.ask("process", shell.pid, 999)
            shell.stdin.close()
            sampler.gather(1, lambda sample, name=name: sample.process == name)
            time.sleep(1)
            sampler.drain()
            samples = sampler.gather(1000 if quick else 3000, lambda s, n=name: s.process == n)
        whole = share(samples, lambda sample: not sample.stack.startswith("[truncated]"))
        report(f"Whole stacks, {name}", f"{whole:.2%} of {samples.total()}", "99.5%")


class PerfRun:
    def __init__(self, pid: int, frequency: int, seconds: int, folder: Path) -> None:
        self.data = folder / f"perf-{frequency}-{seconds}.data"
        record = ["perf", "record", "-q", "-N", "-B", "-e", "cpu-clock", "-F", str(frequency)]
        record += ["--call-graph", "dwarf", "-o", self.data, "-p", str(pid)]
        record += ["--control", "fd:0,1", "--", "sleep", str(seconds)]
        self.recorder = subprocess.Popen(record, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        # Until perf answers, it would miss the mappings of new children, and not unwind them.
        os.write(self.recorder.stdin.fileno(), b"ping\n")
        assert self.recorder.stdout.readline() == b"ack\n"

    def wait(self) -> None:
        self.recording = cpu_until_exit(self.recorder)

    def cost(self, *flags: str) -> tuple[float, int]:
        """The median of three: at 99 Hz, the noise in perf's start-up rivals its samples' cost."""
        return sorted(self.cost_once(*flags) for _ in range(3))[1]

    def cost_once(self, *flags: str) -> tuple[float, int]:
        """CPU seconds to record and to run `perf script`, and the number of samples."""
        command = ["perf", "script", *flags, "-i", self.data]
        script = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        samples = sum(b"cpu-clock:" in line for line in script.stdout)
        return self.recording + cpu_until_exit(script), samples


def cpu_until_exit(process: subprocess.Popen) -> float:
    usage = os.wait4(process.pid, 0)[2]
    return usage.ru_utime + usage.ru_stime


def cost_per_sample(folder: Path, quick: bool) -> None:
    """Each profiler has its own copy of the programs, on its own core."""
    short, long = (5, 15) if quick else (10, 60)
    for frequency in (99, 999):
        mixes = [real_programs.programs(folder) for _ in range(2)]
        ours, theirs = ("".join(f"({mix[n]}) & " for n in COST_PROGRAMS) + "wait" for mix in mixes)
        with (
            paused(ours, cpu=0) as our_shell,
            paused(theirs, cpu=1) as their_shell,
            agent_on(our_shell, frequency, folder) as agent,
        ):
            perfs = [PerfRun(their_shell.pid, frequency, n, folder) for n in (short, long)]
            their_shell.stdin.close()
            readings = []
            for perf in perfs:
                perf.wait()
                readings.append((*agent.cost(), meters.cpu_seconds(our_shell.pid)))
            status = agent.stop()
        assert status["samples_dropped"] == 0
        user, bpf, work = (end - start for start, end in zip(*readings, strict=True))
        # The agent tells its count only at the end. The programs' CPU time shares it out.
        samples = status["samples"] * work / readings[-1][-1]
        kiln = (user + bpf) / samples * 1e6
        parts = f"agent {user / samples * 1e6:.1f} + BPF {bpf / samples * 1e6:.1f}"
        parts += f"; {samples:.0f} samples"
        report(f"Cost per sample, {frequency} Hz", f"{kiln:.1f} us ({parts})", "")
        for flags, target in (((), "1/5, goal 1/10"), (("--no-inline",), "")):
            (short_cost, few), (long_cost, many) = (perf.cost(*flags) for perf in perfs)
            peer = (long_cost - short_cost) / (many - few) * 1e6
            name = " ".join(["  perf record, and script", *flags])
            verdict = f"Kiln's is 1/{peer / kiln:.1f}" if peer > 0 else "lost in start-up noise"
            report(name, f"{peer:.1f} us; {verdict}", target)


def timer_cost(folder: Path, quick: bool) -> None:
    """How much longer fixed work takes under a fast timer that samples nothing."""

    def work_seconds(sampler: Driver, frequency: int) -> float:
        sampler.ask("start", frequency)
        began = time.thread_time()
        sum(range(5_000_000))
        return time.thread_time() - began

    with Driver() as sampler:
        pairs = [(work_seconds(sampler, 1), work_seconds(sampler, 5000)) for _ in range(11)]
    cost = statistics.median((on - off) / (on * 5000) for off, on in pairs)
    report("The timer itself, for any profiler", f"{cost * 1e6:.1f} us a sample", "")


def frame_time(command: list, frequency: int, count: int, *mode: str) -> tuple[float, float]:
    """Nanoseconds of BPF for each frame, and frames in each sample."""
    with Driver() as sampler, paused(shlex.join(map(str, command))) as shell:

        def reading() -> list[float]:
            sampler.drain()
            frames = re.search(
                r"^kiln_agent_frames_total (.*)", sampler.ask("metrics")["text"], re.M
            )
            return [
                meters.bpf_seconds(sampler.process.pid),
                float(frames[1]),
                sampler.status["samples"],
            ]

        sampler.ask("start", frequency, *mode)
        target = sampler.ask("process", shell.pid, frequency)["target"]
        shell.stdin.close()
        sampler.steady(target, count // 4)
        before = reading()
        sampler.gather(count, interval=0.5)
        seconds, frames, samples = (
            end - start for start, end in zip(before, reading(), strict=True)
        )
    return seconds / frames * 1e9, frames / samples


def time_per_frame(folder: Path, quick: bool) -> None:
    for name, (omitted, kept) in real_programs.with_and_without_frame_pointers(folder).items():
        for frequency, count in ((99, 200), (999, 1500)):
            ours, depth = frame_time(omitted, frequency, count)
            theirs, their_depth = frame_time(kept, frequency, count, "frame-pointers")
            value = (
                f"{ours:.0f} ns ({depth:.0f} frames); bpf_get_stack {theirs:.0f} ns "
                f"({their_depth:.0f}); {ours / theirs:.2f}x"
            )
            report(f"BPF time per frame, {name}, {frequency} Hz", value, "1.5x")


def memory_text(anonymous: float, maps: float) -> str:
    return f"{anonymous + maps:.0f} MiB ({anonymous:.0f} anonymous + {maps:.0f} maps)"


def crowd_memory(folder: Path, quick: bool) -> None:
    with paused(real_programs.crowd(folder)) as shell, agent_on(shell, 99, folder) as agent:
        memory = agent.peak_memory(after(20 if quick else 30))
        processes = meters.family(shell.pid)
        programs = Counter(os.path.realpath(f"/proc/{pid}/exe") for pid in processes if alive(pid))
        status = agent.stop()
    counts = f"{len(processes)} processes, {len(programs)} programs, {status['binaries']} files"
    report("Memory, many binaries", f"{memory_text(*memory)}; {counts}", "96 MiB, goal 64")


def alive(pid: int) -> bool:
    return os.path.exists(f"/proc/{pid}/exe")


def large_binary_memory(folder: Path, quick: bool) -> None:
    binary = real_programs.large_binary(folder, 200)
    with paused(str(binary)) as shell, agent_on(shell, 999, folder) as agent:
        memory = agent.peak_memory(after(8))
        status = agent.stop()
    lost = f"{status['samples_dropped']} of {status['samples']} samples lost"
    value = f"{memory_text(*memory)}; {lost}; {status['named_share']:.0%} named"
    report(f"Peak memory, {binary.stat().st_size // 10**6} MB binary", value, "128 MiB, none lost")


def churn(folder: Path, quick: bool) -> None:
    def finished() -> int:
        return int(meters.read(folder / "done") or 0)

    with (
        paused(real_programs.short_lived(folder, 1000)) as shell,
        agent_on(shell, 99, folder) as agent,
    ):
        peaks = []
        for count in (250, 500, 750, 1000):
            memory = sum(agent.peak_memory(lambda count=count: finished() >= count))
            peaks.append(f"{memory:.0f} MiB {len(meters.descriptors(agent.pid))} fds")
    report("1,000 binaries come and go, by quarter", ", ".join(peaks), "level")


COST_PROGRAMS = ("xz", "sqlite3", "redis-server")
PARTS = [
    whole_stacks,
    cost_per_sample,
    timer_cost,
    time_per_frame,
    crowd_memory,
    large_binary_memory,
    churn,
]


def attempt(part: Callable[[Path, bool], None], quick: bool) -> bool:
    """A part that fails does not cost the others their figures."""
    try:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            part(Path(folder), quick)
    except Exception:
        traceback.print_exc()
        report(part.__name__, "FAILED", "")
        return False
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="shorter runs, for development")
    parser.add_argument("--only", nargs="+", choices=[part.__name__ for part in PARTS])
    options = parser.parse_args()
    meters.enable_bpf_run_time()
    report("Figure", "Measured", "Must reach")
    chosen = [part for part in PARTS if not options.only or part.__name__ in options.only]
    failures = sum(not attempt(part, options.quick) for part in chosen)
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
