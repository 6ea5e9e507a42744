"""Every supported version of every runtime, each with a workload that splits its time 70/30."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from sampler import dotnet, java
from support.programs import BUILD, ROOT

from runtimes import nodejs, php, python, ruby

C_BUILDS = {"glibc": "c", "static glibc": "c-static", "musl": "c-musl"}
C_BUILDS |= {"static musl": "c-musl-static"}


@dataclass(frozen=True)
class Runtime:
    name: str
    version: str
    command: Callable[[], list]  # which takes one more word: cpu or wall
    heavy: str = "heavy"
    light: str = "light"


def built(name):
    return [BUILD / "split" / name]


def in_python(version):
    return [python.interpreter(version), python.SPLIT]


def in_java(version):
    return [java.java(version), "-cp", java.CLASSES, "Split"]


def in_ruby(version):
    return [ruby.interpreter(version), *["--yjit"] * (version in ruby.WITH_YJIT), ruby.SPLIT]


def in_php(version):
    return [*php.php(version), php.SPLIT]


def in_node(version):
    return [nodejs.node(version), ROOT / "tests/workloads/split/split.js"]


SUPPORTED = [
    *(Runtime("C", version, partial(built, name)) for version, name in C_BUILDS.items()),
    Runtime("Go", "with symbols", partial(built, "go"), "main.heavy", "main.light"),
    Runtime("Go", "stripped", partial(built, "go-stripped"), "main.heavy", "main.light"),
    Runtime("Rust", "stable", partial(built, "rust"), "split::heavy", "split::light"),
    *(Runtime("CPython", version, partial(in_python, version)) for version in python.VERSIONS),
    *(
        Runtime("HotSpot", str(version), partial(in_java, version), "Split.seventy", "Split.thirty")
        for version in java.VERSIONS
    ),
    *(
        Runtime(
            ".NET",
            version,
            partial(dotnet.command, version, "Split"),
            "Split.Seventy",
            "Split.Thirty",
        )
        for version in dotnet.VERSIONS
    ),
    *(Runtime("PHP", version, partial(in_php, version)) for version in php.VERSIONS),
    *(
        Runtime("Ruby", version, partial(in_ruby, version), "Split#heavy", "Split#light")
        for version in ruby.VERSIONS
    ),
    *(Runtime("Node.js", version, partial(in_node, version)) for version in nodejs.MAJORS),
]
