"""Small programs whose names, lines and inlined calls are known, and tools to take them apart."""

import os
import re
import struct

from support.programs import run
from support.symbol_probe import symbols_of

C_SOURCE = """\
void sink(void);
static inline __attribute__((always_inline)) void inner(void)
{
    sink();
    __asm__ volatile("nop");
}
static inline __attribute__((always_inline)) void middle(void) { inner(); }
static __attribute__((noipa)) void outer(void)
{
    middle();
}
__attribute__((noipa)) void sink(void) {}
int puts(const char *);
int main(void) { outer(); return puts("done") < 0; }
"""
C_CHAIN = [("outer", 10), ("middle", 7), ("inner", 4)]

GO_SOURCE = """\
package main

//go:noinline
func sink() { count++ }

func inner() { sink() }

func middle() { inner() }

//go:noinline
func outer() {
	middle()
}

var count int

func main() { outer() }
"""
GO_CHAIN = [("main.outer", 12), ("main.middle", 8), ("main.inner", 6)]
CGO_SOURCE = """\
package main

// int in_c(int n) { volatile char room[200]; room[n] = 1; return room[0]; }
import "C"

func init() { C.in_c(0) }
"""


def compile_c(directory, *flags, source=C_SOURCE, name="sample", compiler="gcc", suffix=".c"):
    directory.mkdir(parents=True, exist_ok=True)
    (directory / f"{name}{suffix}").write_text(source)
    run(compiler, "-O2", f"{name}{suffix}", "-o", name, *flags, cwd=directory)
    return directory / name


def compile_go(directory, link="", go="go", cgo=False, arch=None):
    """The program as it is built, and stripped."""
    (directory / "go.mod").write_text("module sample\n\ngo 1.18\n")
    (directory / "main.go").write_text(GO_SOURCE)
    if cgo:
        (directory / "c.go").write_text(CGO_SOURCE)
    environment = {key: value for key, value in os.environ.items() if key != "GOROOT"}
    environment |= {"CGO_ENABLED": str(int(cgo)), "GOARCH": arch or "", "GOFLAGS": ""}
    for name, flags in [("full", link), ("stripped", f"{link} -s -w")]:
        command = [go, "build", "-o", name, f"-ldflags={flags.strip()}"]
        run(*command, cwd=directory, env=environment, timeout=280)
    return directory / "full", directory / "stripped"


def stripped_copy(path, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--strip-all", path, target)
    return target


def call_in(path, function, callee):
    """An address inside the instruction with which `function` calls `callee`."""
    start, size = symbols_of(path)[function]
    limits = [f"--start-address={start}", f"--stop-address={start + size}"]
    listing = run("llvm-objdump", "-d", *limits, path).stdout
    return int(re.search(rf"(\w+):.*<{re.escape(callee)}>$", listing, re.MULTILINE)[1], 16) + 1


def chain_at(binary, address):
    return [(frame["name"], frame["line"]) for frame in binary.frames([address])[0]]


def build_id_of(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path, status=None).stdout)[1]


def section_of(path, name):
    """The section's address, file offset and size."""
    listing = run("readelf", "-SW", path).stdout
    found = re.search(rf" {re.escape(name)} +\w+ +(\w+) (\w+) (\w+)", listing)
    return [int(number, 16) for number in found.groups()]


def without_eh_frame(path, target):
    """A copy in which neither the section nor its segment can be found."""
    segment = struct.pack("<II", 0x6474E550, 4)
    data = path.read_bytes().replace(b".eh_frame\0", b".no_frame\0")
    target.write_bytes(data.replace(segment, bytes(8), 1))
    return target
