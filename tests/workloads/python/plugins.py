"""Burns in a sub-interpreter until it is killed: plugins.py WORKLOAD shared|own

The last word says whose GIL a sub-interpreter has. Before 3.12 it is always shared, and the
loops must yield it, since one interpreter cannot ask another to."""

import _thread
import sys
import time

if sys.version_info >= (3, 13):  # noqa: UP036
    import _interpreters as interpreters
else:
    import _xxsubinterpreters as interpreters

OWN_GIL = sys.argv[2] == "own"


def create():
    if sys.version_info >= (3, 13):  # noqa: UP036
        return interpreters.create("isolated" if OWN_GIL else "legacy")
    return interpreters.create(**({"isolated": OWN_GIL} if sys.version_info >= (3, 12) else {}))


def enter(interpreter, function):
    """Runs this file there, as far as its definitions, and then the function."""
    script = f"import sys; sys.argv = {sys.argv!r}; text = open({__file__!r}).read()\n"
    script += f"scope = {{'__name__': 'plugin', '__file__': {__file__!r}}}\n"
    script += f"exec(compile(text, {__file__!r}, 'exec'), scope); scope[{function!r}]()"
    interpreters.run_string(interpreter, script)  # entering


def score():
    while True:
        time.sleep(0 * sum(range(100000)))  # scoring


def direct():
    enter(create(), "score")  # directly


def nested():
    enter(create(), "direct")  # nesting


def worker(interpreter):
    enter(interpreter, "score")  # working


def lent():
    """The thread that made the interpreter is busy too, in the main one."""
    _thread.start_new_thread(worker, (create(),))
    while True:
        time.sleep(0 * sum(range(100000)))  # lending


if __name__ == "__main__":
    globals()[sys.argv[1]]()  # starting
