"""Talks to driver.c, on this kernel or in a guest."""

import json
import os
import shlex
import subprocess
from collections import Counter
from dataclasses import dataclass

from support.programs import BUILD, TESTED, wait_for

DRIVER = TESTED / "tests/sampler/driver"
WORKLOADS = BUILD / "workloads"
PATIENCE = 500  # seconds; a busy machine's emulated guest has taken 200 for its first tables


def refusing(programs):
    """An environment in which the kernel's verifier refuses these, separated by commas."""
    preload = {"LD_PRELOAD": str(WORKLOADS / "other-kernel.so"), "REFUSED_PROGRAMS": programs}
    return os.environ | preload


class SamplerError(Exception):
    pass


@dataclass(frozen=True)
class Sample:
    target: int
    weight: int
    container: str
    process: str
    thread: str
    stack: str

    @property
    def user_stack(self):
        return self.stack.split(";k:")[0]


class Driver:
    def __init__(self, command=(DRIVER,), workloads=WORKLOADS, **options):
        self.workloads = workloads
        self.children = set()
        self.status = {}
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, **options
        )
        self.read()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def read(self):
        """A guest's console also carries what its kernel and programs print."""
        other = ""
        while not (line := self.process.stdout.readline()).startswith("{"):
            assert line, f"the driver ended with status {self.process.wait()}:\n{other}"
            other += line
        return json.loads(line)

    def ask(self, *words):
        print(shlex.join(map(str, words)), file=self.process.stdin, flush=True)
        answer = self.read()
        if "error" in answer:
            raise SamplerError(answer["error"])
        return answer

    def run(self, frequency, workload, *arguments):
        """Starts a workload, or a program with an absolute path, as a target."""
        started = self.ask("run", frequency, self.workloads / workload, *arguments)
        self.children.add(started["pid"])
        return started

    def spawn(self, *command):
        pid = self.ask("spawn", *command)["pid"]
        self.children.add(pid)
        return pid

    def wait(self, pid):
        self.children.remove(pid)
        return self.ask("wait", pid)

    def kill(self, pid):
        self.children.remove(pid)
        return self.ask("kill", pid)

    def kill_all(self):
        for pid in list(self.children):
            self.kill(pid)

    def collect(self):
        answer = self.ask("collect")
        self.status = answer["status"]
        samples = Counter()
        for key, count in answer["samples"].items():
            target, weight, *texts = key.split("\t")
            samples[Sample(int(target), int(weight), *texts)] = count
        return samples

    def problems(self, target):
        self.collect()
        return self.ask("problems", target)["lines"]

    def gather(self, count, keep=lambda sample: True, interval=0.05):
        """Collects until there are `count` samples to keep."""
        kept = Counter()

        def enough():
            kept.update({sample: n for sample, n in self.collect().items() if keep(sample)})
            return kept.total() >= count

        wait_for(enough, f"{count} samples", timeout=PATIENCE, interval=interval)
        return kept

    def drain(self):
        """All that has been sampled, once the last names have come."""
        samples = Counter()

        def done():
            samples.update(self.collect())
            return not self.status["waiting"]

        wait_for(done, "last names", PATIENCE)
        return samples

    def steady(self, target, count):
        """`count` samples of a target from when its tables are loaded."""
        self.gather(10, lambda sample: sample.target == target)
        wait_for(
            lambda: (self.collect(), self.status["tables_pending"])[1] == 0, "tables", PATIENCE
        )
        self.drain()
        return self.gather(count, lambda sample: sample.target == target)


def share(samples, condition):
    return sum(count for sample, count in samples.items() if condition(sample)) / samples.total()


def seconds(samples, condition=lambda sample: True):
    return sum(s.weight * count for s, count in samples.items() if condition(s)) / 1e9
