"""`watch`, into a pipe and in a terminal, on a real collector."""

import contextlib
import csv
import json
import os
import pty
import signal
import subprocess
import termios

import pytest
from support.fake_agent import SECOND, FakeAgent, Series, window_start
from support.programs import BIN, kiln

WEB = Series({"service": "web", "pod": "web-0"})


@pytest.fixture
def command(collector):
    with FakeAgent(collector.url) as agent:
        stacks = {"main;parse": 3 * SECOND, "main;\x1b[31m" + "long" * 40: SECOND}
        agent.send_window(window_start(-60), {WEB: stacks})
    return ["watch", "pod/web-0", "--window=30m", "--collector", collector.url]


@contextlib.contextmanager
def started(*words, **options):
    with subprocess.Popen(words, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_pipe_gets_plain_tables_or_csv(command):
    text = kiln(*command, "--count=2").stdout
    assert text.count("3.00s  75.0%  3.00s   75.0%  parse\n") == 2
    assert "\x1b" not in text
    rows = list(csv.DictReader(kiln(*command, "--count=2", "-ocsv", "--limit=1").stdout.split()))
    assert [(row["name"], int(row["self"])) for row in rows] == [("parse", 3 * SECOND)] * 2


def test_it_reconnects_after_the_collector_restarts(collector, command):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with started(BIN / "kiln", *command, "-ojson", **pipes) as watch:
        assert json.loads(watch.stdout.readline())["total"] == 4 * SECOND
        collector.kill()
        assert any(line.startswith("warning: reconnecting: ") for line in watch.stderr)
        collector.start()
        with FakeAgent(collector.url) as agent:
            agent.send_window(window_start(-30), {WEB: {"main;parse": SECOND}})
        assert any(json.loads(line)["total"] == 5 * SECOND for line in watch.stdout)

        watch.stdout.close()
        assert watch.wait(60) == 0


def read_until(terminal, text):
    seen = b""
    while text.encode() not in seen:
        seen += os.read(terminal, 65536)
    return seen.decode(errors="replace")


@pytest.mark.parametrize("ending", ["q", "\x03", signal.SIGTERM])
def test_a_terminal_is_redrawn_and_then_restored(command, ending):
    terminal, inside = pty.openpty()
    termios.tcsetwinsize(inside, (20, 90))
    before = termios.tcgetattr(inside)
    options = {"stdin": inside, "stdout": inside, "env": {"TERM": "xterm"}}
    with started("/usr/bin/setsid", "--ctty", BIN / "kiln", *command, **options) as watch:
        screen = read_until(terminal, "q quit")
        assert "\x1b[31m" not in screen
        assert max(len(line.split("\x1b[2K")[-1]) for line in screen.splitlines()) == 90

        os.write(terminal, b"s")
        read_until(terminal, "FUNCTION\r\n\x1b[2K    0   0.0%  4.00s  100.0%  main")
        if isinstance(ending, str):
            os.write(terminal, ending.encode())
        else:
            watch.send_signal(ending)
        read_until(terminal, "\x1b[?1049l")
        assert watch.wait(60) == 0
    assert termios.tcgetattr(inside) == before
    os.close(terminal)
    os.close(inside)


def test_a_refused_subscription_ends_it(command):
    assert "window" in kiln(*command, "--window=2h", status=2).stderr
