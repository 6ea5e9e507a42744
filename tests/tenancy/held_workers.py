"""Keeps some of a collector's workers busy for exactly as long as a test likes.

Each turn has a new thread, and a thread that a traced one starts is born stopped. So these have
their turns, but have not yet run or taken a lock."""

import contextlib
import ctypes
import os
import signal
from pathlib import Path

PTRACE_CONT, PTRACE_DETACH = 7, 17
PTRACE_GETEVENTMSG, PTRACE_SEIZE = 0x4201, 0x4206
PTRACE_EVENT_CLONE, PTRACE_O_TRACECLONE = 3, 8
WAIT_FOR_THREADS = 0x40000000  # __WALL

libc = ctypes.CDLL(None, use_errno=True)
libc.ptrace.argtypes = [ctypes.c_long] * 4


def ptrace(request, thread, data=0):
    if libc.ptrace(request, thread, 0, data) < 0:
        raise OSError(ctypes.get_errno(), f"ptrace {request:#x} of thread {thread}")


def find_scheduler(collector):
    for task in Path(f"/proc/{collector.process.pid}/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # a worker has ended
            if (task / "comm").read_text() == "scheduler\n":
                return int(task.name)
    raise AssertionError("the collector has no thread named scheduler")


def await_worker(scheduler):
    """Leaves both the scheduler and its new worker stopped."""
    _, status = os.waitpid(scheduler, WAIT_FOR_THREADS)
    assert status >> 8 == signal.SIGTRAP | PTRACE_EVENT_CLONE << 8
    worker = ctypes.c_ulong()
    ptrace(PTRACE_GETEVENTMSG, scheduler, ctypes.addressof(worker))
    os.waitpid(worker.value, WAIT_FOR_THREADS)
    return worker.value


@contextlib.contextmanager
def held_workers(collector, count, send):
    """Yields what `send` returns. The first `count` of its requests keep their workers until the
    block ends."""
    scheduler = find_scheduler(collector)
    ptrace(PTRACE_SEIZE, scheduler, PTRACE_O_TRACECLONE)
    sent = send()
    with contextlib.ExitStack() as held:
        for left in reversed(range(count)):
            held.callback(ptrace, PTRACE_DETACH, await_worker(scheduler))
            ptrace(PTRACE_CONT if left else PTRACE_DETACH, scheduler)
        yield sent
