"""Runs Shapes.java, and checks the stacks that are sampled against patterns."""

import re
import signal
from contextlib import contextmanager
from pathlib import Path

from support.programs import wait_for

from sampler.driver import share
from sampler.java import CLASSES, SHAPES, java, talking_to

SOURCE = SHAPES.read_text().splitlines()
FREQUENCY = 999
# The JVM cannot say which of two inlined copies of a loop an instruction is in.
ONE_COPY = "-XX:MaxRecursiveInlineLevel=0"
JAVA_MAIN = r"(?!\[truncated]).*;JavaCalls::call_helper[^;]*;Shapes\.main Shapes\.java:\d+;"


def frame(method, mark=None):
    (line,) = (n for n, text in enumerate(SOURCE, 1) if text.endswith(f"// line: {mark or method}"))
    return re.escape(f"Shapes.{method} Shapes.java:{line}")


CHAIN = JAVA_MAIN + ";".join(map(frame, ("chain", "outer", "inner", "spin")))
# The JVM gives code to the next place that it has recorded, which for the end of an inlined loop is
# in a caller. How much time that is depends on the processor; a tenth has been seen.
MOST = 0.6


class Shapes:
    def __init__(self, sampler, process):
        self.sampler, self.process = sampler, process
        self.target = sampler.ask("process", process.pid, FREQUENCY)["target"]

    def in_main(self, sample):
        return (sample.target, sample.thread) == (self.target, "shapes")

    @contextmanager
    def running(self, shape, pattern):
        """Starts once stacks match `pattern`: by then the shape's libraries have been loaded and
        read. Afterwards the JVM is idle."""
        print(shape, file=self.process.stdin)
        self.sampler.gather(20, lambda s: s.target == self.target and re.match(pattern, s.stack))
        self.sampler.steady(self.target, 1)
        yield
        print("idle", file=self.process.stdin)

    def check(self, shape, pattern, least=0.97, count=300):
        with self.running(shape, pattern):
            assert_stacks(self.sampler.gather(count, self.in_main), pattern, least)

    def cpu_ticks(self):
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return int(fields[11]) + int(fields[12])

    def late_samples(self):
        """Those of a fifth of a second of the JVM's work, during which the agent is stopped."""
        self.sampler.process.send_signal(signal.SIGSTOP)
        try:
            end = self.cpu_ticks() + 20
            wait_for(lambda: self.cpu_ticks() >= end, "work by the JVM", interval=0.02)
        finally:
            self.sampler.process.send_signal(signal.SIGCONT)
        return self.prompt_samples()

    def prompt_samples(self):
        return self.sampler.gather(1, self.in_main)


@contextmanager
def shapes(sampler, version, *flags, program=None):
    with talking_to(
        program or java(version), "-Xmx64m", *flags, "-cp", CLASSES, "Shapes"
    ) as process:
        assert process.stdout.readline() == "ready\n"
        yield Shapes(sampler, process)


def assert_stacks(samples, pattern, least=0.97):
    wrong = [sample.stack for sample in samples if not re.match(pattern, sample.stack)]
    assert 1 - share(samples, lambda sample: sample.stack in wrong) >= least, wrong[:5]
