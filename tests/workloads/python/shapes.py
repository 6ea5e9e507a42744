"""Python stacks that are known beforehand. Tests find a line by the name in its comment.

It imports only what is built in, since the guest and the pod have almost no library."""

import _thread
import sys
import time


def burn():
    while True:
        sum(range(100000))  # burning


def produce():
    yield Größe().value  # producing


class Größe:
    def __init__(self):
        self.value = recurse(3)  # constructing


def recurse(depth):
    if depth:
        recurse(depth - 1)  # recursing
    burn()  # recursed


def nested():
    for _ in produce():  # consuming
        pass


def deep():
    sys.setrecursionlimit(5000)
    recurse(int(sys.argv[2]))


def mixed():
    sys.path.append(sys.argv[2])
    import native

    def callback():
        native.burn()  # in callback

    native.call(callback)  # calling native


def first_thread():
    burn()


def second_thread():
    burn()


def threads():
    _thread.start_new_thread(first_thread, ())
    _thread.start_new_thread(second_thread, ())
    for _ in range(20):
        _thread.start_new_thread(time.sleep, (3600,))
    time.sleep(3600)


def regenerate():
    """Each function is freed before the next is made, mostly at the same address."""
    for index in range(10**9):
        name = f"made_{index}"
        scope = {}
        exec(f"def {name}():\n    sum(range(300000))", scope)
        (call_odd if index % 2 else call_even)(scope.pop(name))


def call_even(function):
    function()


def call_odd(function):
    function()


def sleep_3(end):
    time.sleep(max(0, end - time.monotonic()))


def sleep_5(end):
    time.sleep(max(0, end - time.monotonic()))


def sleep_7(end):
    time.sleep(max(0, end - time.monotonic()))


def sleep_9(end):
    time.sleep(max(0, end - time.monotonic()))


def sleepers():
    """Sleeps to deadlines, so that a late wake-up is not added to every share."""
    end = time.monotonic()
    for _ in range(int(sys.argv[2])):
        for function, units in ((sleep_3, 3), (sleep_5, 5), (sleep_7, 7), (sleep_9, 9)):
            end += units * 0.04
            function(end)


def take_both(mine, theirs):
    mine.acquire()
    while not theirs.locked():
        time.sleep(0.01)
    theirs.acquire()  # deadlocked


def left_then_right(left, right):
    take_both(left, right)


def deadlock():
    left, right = _thread.allocate_lock(), _thread.allocate_lock()
    _thread.start_new_thread(left_then_right, (left, right))
    take_both(right, left)


globals()[sys.argv[1]]()  # starting
