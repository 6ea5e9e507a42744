"""Boots a disk under qemu, with no network device, and runs scripts on its console."""

import base64
import re
import shlex
import subprocess
from pathlib import Path

from sampler.guest import Machine

OPTIONS = (
    "root=/dev/nvme0n1 rw rootwait init=/lib/systemd/systemd systemd.unit=console.service "
    "systemd.show_status=0 systemd.log_target=kmsg loglevel=1 panic=-1 mitigations=off "
    "no_timer_check printk.devkmsg=on maxcpus=1 cryptomgr.notests"
)


class Guest:
    def __init__(self, machine: Machine, kernel: Path, disk: Path, options: str) -> None:
        command = [
            *machine.qemu,
            # The guest's clock counts instructions, so a busy host makes nothing in it time out.
            *("-accel", "tcg,thread=single", "-icount", "shift=2", "-smp", "2", "-m", "1536"),
            *("-nodefaults", "-no-reboot", "-display", "none", "-serial", "stdio"),
            *("-drive", f"file={disk},format=raw,if=none,id=disk,cache=unsafe"),
            *("-device", "nvme,drive=disk,serial=disk"),
            *("-kernel", str(kernel), "-append", f"console={machine.console} {OPTIONS} {options}"),
        ]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT)

    def __enter__(self) -> "Guest":
        try:
            self.answer()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self.process.kill()
        self.process.communicate()

    def answer(self) -> tuple[int, str]:
        assert self.process.stdout
        other = b""
        while line := self.process.stdout.readline():
            if found := re.search(rb"answer (\d+) (\S*)\s*$", line):
                return int(found[1]), base64.b64decode(found[2]).decode(errors="replace")
            other += line
        raise AssertionError(f"the guest ended:\n{other.decode(errors='replace')}")

    def attempt(self, script: str) -> tuple[int, str]:
        """The status, and both kinds of output."""
        assert self.process.stdin
        self.process.stdin.write(base64.b64encode(script.encode()) + b"\n")
        self.process.stdin.flush()
        return self.answer()

    def run(self, script: str) -> str:
        status, output = self.attempt(script)
        assert status == 0, f"{script}: {status}\n{output}"
        return output

    def write(self, path: str, text: str) -> None:
        self.run(f"printf %s {shlex.quote(text)} >{path}")
