"""One thread that goes from Python to Java and back, twice, with either as the program."""

from sampler.java import CLASSES, java
from support.programs import BUILD, ROOT

from runtimes.python import PYTHONS, interpreter

FOLDER = ROOT / "tests/workloads/python"
HOSTS = ["java", "python"]
LIBPYTHON = PYTHONS / "3.9/lib/libpython3.9.so"
EMBEDDING = {"LIBPYTHON": str(LIBPYTHON), "PYTHONHOME": str(PYTHONS / "3.9")}


def command(host):
    """With its environment. Run it in FOLDER."""
    environment = {"BRIDGE": str(BUILD / "runtimes/bridge.so"), "PYTHONDONTWRITEBYTECODE": "1"}
    if host == "java":
        return [java(17), "-cp", CLASSES, "Guest"], environment | EMBEDDING
    environment["LIBJVM"] = str(java(21).parents[1] / "lib/server/libjvm.so")
    environment["JAVA_CLASSES"] = f"-Djava.class.path={CLASSES}"
    return [interpreter("3.13"), "-S", "host.py"], environment


def callers(host):
    """The frames of both languages, down to the one that calls `burn` and `Guest.spin`."""
    start = ["Guest.main", "Guest.python", "<module>"] if host == "java" else []
    return [*start, "<module>", "outer", "Guest.middle", "Guest.python", "<module>", "inner"]
