"""The agent's cost at 99 Hz, with the newest version of every runtime busy at once."""

import argparse
import shlex
import tempfile
import time
from pathlib import Path

from bench.bench_agent import after, agent_on, report
from runtimes.supported import SUPPORTED
from sampler import meters
from sampler.real_programs import paused

RUNTIMES = ("CPython", "HotSpot", "Node.js", "Ruby", "PHP", ".NET")
WARM_UP_SECONDS = 15


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="measure for 10 s, not 60")
    seconds = 10 if parser.parse_args().quick else 60
    meters.enable_bpf_run_time()
    newest = {runtime.name: runtime for runtime in SUPPORTED}
    commands = [shlex.join(map(str, [*newest[name].command(), "cpu"])) for name in RUNTIMES]
    with (
        tempfile.TemporaryDirectory() as folder,
        paused(" & ".join([*commands, "wait"])) as shell,
        agent_on(shell, 99, Path(folder)) as agent,
    ):
        time.sleep(WARM_UP_SECONDS)
        before = (*agent.cost(), meters.cpu_seconds(shell.pid))
        memory = agent.peak_memory(after(seconds))
        ends = (*agent.cost(), meters.cpu_seconds(shell.pid))
        status = agent.stop()
    own, bpf, busy = (end - start for start, end in zip(before, ends, strict=True))
    assert len(status["runtimes"]) >= len(RUNTIMES) and not status["warnings"], status
    print(", ".join(f"{name} {newest[name].version}" for name in RUNTIMES))
    cost = f"{(own + bpf) / busy:.2%}, of which {bpf / busy:.2%} in BPF, over {busy:.0f} s of work"
    report("Cost for each busy core", cost, "1%")
    report("Memory", f"{sum(memory):.0f} MiB, of which {memory[1]:.0f} in BPF maps", "")


if __name__ == "__main__":
    main()
