"""Drives gdb, which stops threads for saving and is the independent source of native stacks."""

import codecs
import json
import platform
import shlex
import signal
import subprocess
import tempfile
import threading
import time
from pathlib import Path

from support.programs import BUILD, wait_for

from replay.fixture import REGISTERS, Thread

HOST = "arm64" if platform.machine() == "aarch64" else "x86_64"
THREAD_POINTERS = {"x86_64": ["fs_base"], "arm64": ["tpidr", "TPIDR_EL0"]}

# gdb 13 cannot read a signal frame that has scalable vectors.
EMULATOR = [BUILD / "replay/qemu-aarch64", "-cpu", "max,sve=off,sme=off"]

SETTINGS = [
    "mi-async on",
    "confirm off",
    "width 0",
    "debuginfod enabled off",
    "backtrace past-main on",
    "backtrace past-entry on",
    "print inferior-events off",
    "print thread-events off",
]

# Runs in gdb. Frames of inlined and tail-called functions are not on the stack.
HELPERS = """
import json
def kiln_backtrace():
    frame, found = gdb.newest_frame(), []
    while frame and frame.pc():
        if frame.type() not in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME):
            found.append(frame.pc())
        frame = frame.older()
    print(json.dumps(found))
def kiln_registers(names):
    gdb.newest_frame().select()
    found = {}
    for name in names:
        value = gdb.parse_and_eval("$" + name)
        if value.type.code != gdb.TYPE_CODE_VOID:
            found[name] = int(value)
    print(json.dumps(found))
"""


class DebuggerError(Exception):
    pass


class Debugger:
    """A program that is stopped at its first instruction, or with `pid`, one that was running.

    One for arm64 runs under qemu, with the libraries below `root`. It gets only `environment`, and
    what it prints goes to the file `output`. With `dwarf=False` a large program starts sooner."""

    def __init__(self, command=(), architecture=HOST, root=None, environment=None, **options):
        self.architecture, self.pid = architecture, options.get("pid")
        self._scratch = tempfile.TemporaryDirectory()
        self.output = Path(self._scratch.name) / "output"
        self._emulator = None
        flags = ["-nx", "-q", "-i=mi", *([] if options.get("dwarf", True) else ["--readnever"])]
        self._gdb = subprocess.Popen(
            ["gdb" if architecture == HOST else "gdb-multiarch", *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            errors="replace",
            cwd=options.get("folder"),
        )
        for setting in SETTINGS:
            self.run(f"set {setting}")
        self.run(f"python exec({HELPERS!r})")
        command = [str(word) for word in command]
        if self.pid:
            self._send(f"-target-attach {self.pid}")
            self._read_until("*stopped")
        elif architecture == HOST:
            self._start(command, environment or {})
        else:
            self._emulate(command, root, environment or {}, options.get("folder"))

    def _start(self, command, environment):
        variables = shlex.join(f"{name}={value}" for name, value in environment.items())
        self.run(f"file {shlex.quote(command[0])}")
        self.run(f"set exec-wrapper env -i {variables}")
        self.run(f"starti {shlex.join(command[1:])} </dev/null >{self.output} 2>&1")
        self.pid = int(self.run("python print(gdb.selected_inferior().pid)"))

    def _emulate(self, command, root, environment, folder):
        socket = Path(self._scratch.name) / "gdb"
        root = root or "/usr/aarch64-linux-gnu"
        with self.output.open("w") as output:
            self._emulator = subprocess.Popen(
                [*EMULATOR, "-L", root, "-g", socket, *command],
                env=environment,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        self.pid = self._emulator.pid
        wait_for(socket.exists, "socket from qemu", interval=0.01)
        self.run(f"set sysroot {root}")
        self.run(f"file {shlex.quote(command[0])}")
        self._send(f"-target-select remote {socket}")
        self._read_until("^connected")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        """gdb ends a program that it started, and lets go of any other."""
        if self._emulator:
            self._emulator.kill()
            self._emulator.wait()
        self._gdb.terminate()
        self._gdb.communicate()
        self._scratch.cleanup()

    def _send(self, line):
        self._gdb.stdin.write(line + "\n")
        self._gdb.stdin.flush()

    def _read_until(self, *ends):
        """Returns what gdb has printed, and the record that ended it."""
        text = log = ""
        for line in self._gdb.stdout:
            if line.startswith("~"):
                text += codecs.escape_decode(line[2:-2].encode())[0].decode(errors="replace")
            elif line.startswith("&"):
                log += line
            elif line.startswith("^error"):
                raise DebuggerError(log + line)
            elif line.startswith(ends):
                return text, line
        raise DebuggerError("gdb has exited")

    def run(self, command):
        """Returns what one of gdb's commands prints. If that resumes the program, it waits."""
        self._send(f"-interpreter-exec console {json.dumps(command)}")
        text, end = self._read_until("^done", "^running")
        return text + self._read_until("*stopped")[0] if end.startswith("^running") else text

    def _interrupt_emulator(self, stopped):
        """It does not listen to gdb while the program runs, and loses a signal while gdb has it."""
        while not stopped.is_set():
            self._emulator.send_signal(signal.SIGINT)
            stopped.wait(3)

    def run_for(self, seconds):
        """An emulated program must have a handler for SIGINT by now."""
        self._send("-exec-continue")
        self._read_until("^running")
        time.sleep(seconds)
        stopped = threading.Event()
        if self._emulator:
            threading.Thread(target=self._interrupt_emulator, args=[stopped], daemon=True).start()
        else:
            self._send("-exec-interrupt")
        self._read_until("*stopped")
        stopped.set()
        self._send("1-gdb-version")  # the interruption's own answer may be yet to come
        self._read_until("1^done")

    def value(self, expression):
        return int(self.run(f"output/d (long) ({expression})"))

    def backtrace(self):
        """The selected thread's PCs, leaf first."""
        return json.loads(self.run("python kiln_backtrace()").splitlines()[-1])

    def maps(self):
        if not self._emulator:
            return Path(f"/proc/{self.pid}/maps").read_text()
        copy = Path(self._scratch.name) / "maps"
        self.run(f"remote get /proc/{self.pid}/maps {copy}")
        return copy.read_text()

    def thread(self):
        pointers = THREAD_POINTERS[self.architecture]
        names = REGISTERS[self.architecture] + pointers
        registers = json.loads(self.run(f"python kiln_registers({names})"))
        pointer = next(registers[name] for name in pointers if name in registers)
        return Thread(self.architecture, self.pid, self.maps(), registers, pointer)

    def select(self, thread_id):
        """Selects a thread by the kernel's id."""
        threads = "gdb.selected_inferior().threads()"
        self.run(f"python next(t for t in {threads} if t.ptid[1] == {thread_id}).switch()")
