"""Calls Java and is called by it, through tests/runtimes/python_bridge.c."""

import ctypes
import os

call_java = ctypes.CDLL(os.environ["BRIDGE"]).call_java


def burn():
    for _ in range(50_000):
        pass


def inner():
    if "BLOCK" in os.environ:
        print("blocked", flush=True)
        os.read(0, 1)
    burn()
    call_java(b"spin")


def outer():
    while True:
        call_java(b"middle")


call_java(b"load")
outer()
