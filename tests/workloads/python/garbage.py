"""Keeps the garbage collector busy, or held up, until it is killed: garbage.py WORKLOAD"""

import _signal
import _thread
import gc
import sys
import time


class Node:
    def __init__(self):
        self.me = self


class Burning(Node):
    def __del__(self):
        while True:
            sum(range(100000))  # finalizing


class Blocking(Node):
    def __del__(self):
        _thread.start_new_thread(bystander, ())
        time.sleep(3600)


def bystander():
    while True:
        [(n, [n]) for n in range(1000)]
        sum(range(10000))


def idle():
    _signal.pthread_sigmask(_signal.SIG_BLOCK, [_signal.SIGINT])  # a debugger's is for the other
    time.sleep(3600)


def collect():
    """Half of what it looks at is alive, and half is garbage."""
    gc.disable()
    _thread.start_new_thread(idle, ())
    kept = [[(n, n)] for n in range(50000)]
    while kept:
        for _ in range(50000):
            Node()  # littering
        gc.collect()  # collecting


def rename_thread(phase, info):
    """So that each sample carries the interpreter's own word on whether it is collecting."""
    with open("/proc/thread-self/comm", "wb", buffering=0) as name:
        name.write(b"collecting" if phase == "start" else b"working")


def library():
    """The standard library makes trees, some of which live long, in sys.argv[2] threads."""
    import argparse
    import ast
    import copy
    import inspect
    from xml.dom import minidom

    def work():
        kept = []
        while True:
            tree = copy.deepcopy(original)
            document = minidom.Document()
            root = document.appendChild(document.createElement("nodes"))
            for node in ast.walk(tree):
                root.appendChild(document.createElement(type(node).__name__))
            kept = [(tree, document), *kept[:4]]

    original = ast.parse(inspect.getsource(argparse))
    gc.callbacks.append(rename_thread)
    for _ in range(int(sys.argv[2]) - 1):
        _thread.start_new_thread(work, ())
    work()


def finalize():
    Burning()
    gc.collect()  # running a finalizer


def hold_up():
    Blocking()
    gc.collect()


globals()[sys.argv[1]]()  # starting
