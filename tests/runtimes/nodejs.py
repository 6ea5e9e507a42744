"""The builds of Node.js that tests run, and the workloads that they share."""

import json
import os
import re
import shutil
import socket
import subprocess
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import pytest
from sampler.java import talking_to
from support.programs import BUILD, ROOT

NODES = BUILD / "node"
WORKLOADS = ROOT / "tests/workloads/node"
ADDON = NODES / "addon.node"
MAJORS = ("20", "22", "24", "25", "26")  # from conda-forge
EARLY_22 = "22.8"  # the last of its line with Maglev
DEBIAN = ("trixie", "sid")
SYSTEM = "system"  # whichever is on PATH. Only an official build has V8 in the program itself
UNSUPPORTED = "bookworm"


def node(version):
    program = Path(shutil.which("node") if version == SYSTEM else NODES / version / "bin/node")
    if not program.exists():
        pytest.skip(f"needs Node.js {version}, which `make nodejs` installs")
    return program.resolve()


@cache
def has_supported_system():
    found = shutil.which("node") and subprocess.check_output(["node", "--version"], text=True)
    return bool(found) and found[1:].partition(".")[0] in MAJORS


def versions(*usual):
    """Those to test: the usual ones, or those that KILN_TEST_NODE lists, which may be `all`."""
    chosen = os.environ.get("KILN_TEST_NODE", "").split() or usual
    chosen = (SYSTEM, *MAJORS, EARLY_22, *DEBIAN) if "all" in chosen else chosen
    return [each for each in chosen if each != SYSTEM or has_supported_system()]


class Shop:
    """An Express server that runs shop.js."""

    def __init__(self, process):
        self.process, self.port = process, int(process.stdout.readline())

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port))

    @contextmanager
    def under_load(self):
        """Requests are pipelined, so that the server is never idle. The client polls, so that no
        answer wakes it: it would take the server's CPU, which --cpu-prof counts as the write's."""
        paths = ["/items", "/items/17", "/search?colour=red&limit=20", "/page", "/missing"]
        batch = "".join(f"GET {path} HTTP/1.1\r\nHost: shop\r\n\r\n" for path in paths)
        order = json.dumps({"lines": [{"id": n, "count": 2} for n in range(20)]})
        batch += "POST /orders HTTP/1.1\r\nHost: shop\r\nContent-Type: application/json\r\n"
        batch += f"Content-Length: {len(order)}\r\n\r\n{order}"
        self.answers = 0

        def drive(connection):
            sent = 0
            with suppress(OSError):
                while True:
                    while sent - self.answers < 120:
                        connection.sendall(batch.encode() * 5)
                        sent += 5 * (len(paths) + 1)
                    time.sleep(0.003)
                    if not (data := connection.recv(1 << 20)):
                        return
                    self.answers += data.count(b"\x1e")

        with self.connect() as connection:
            client = threading.Thread(target=drive, args=[connection])
            client.start()
            try:
                yield
            finally:
                connection.shutdown(socket.SHUT_RDWR)
                client.join()


@contextmanager
def shop(version, *flags, **options):
    if not (NODES / "express/.installed").exists():
        pytest.skip("needs Express, which `make nodejs` installs")
    variables = {"NODE_PATH": str(NODES / "express/node_modules"), "NODE_ENV": "production"}
    command = [node(version), *flags, WORKLOADS / "shop.js"]
    with talking_to(*command, env=os.environ | variables, **options) as process:
        yield Shop(process)


def script_frames(stack):
    """The name, file and line of each frame that has a script, from the sampler's driver."""
    return re.findall(r"(?:^|;)([^;]*) (node:[^;]*|[^; ]*\.js):(\d+)(?=;|$)", stack)


def whole_share(stacks: Counter[str]):
    """Of stacks that reach their thread's start, with a name for every JavaScript frame."""
    flawed = ("[truncated]", "[unknown JavaScript", "[anon]")
    return 1 - sum(n for s, n in stacks.items() if any(f in s for f in flawed)) / stacks.total()
