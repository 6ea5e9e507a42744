"""Saves the stack at each instruction of a function and its callees. gdb's own callers are wrong in
some stubs and epilogues, so the true ones come from watching calls and returns."""

import re

# A rule cannot say that the caller's FP is at FP while the frame hangs from another register.
FP_IS_MISSED = re.compile(r"<realigned\+\d+>:\s+(push +%r10|pop +%rbp)")


def run_to(gdb, function):
    gdb.run(f"tbreak *'{function}'")
    gdb.run("continue")


def return_address(gdb):
    """At a function's first instruction."""
    return gdb.value("$x30" if gdb.architecture == "arm64" else "*(long *) $sp")


def is_lost_in_loader(gdb):
    """As it binds a symbol. On x86-64 its frame hangs from a register that its callees reuse, and
    on arm64 glibc's call-frame information is wrong."""
    place = gdb.run("python print(gdb.solib_name(gdb.newest_frame().pc()))")
    return "ld-linux-aarch64" in place or "<_dl_fixup>" in gdb.run("x/i $pc")


def step(gdb, callers):
    """Makes one step, and returns the new callers."""
    this, following = gdb.run("x/2i $pc").splitlines()[:2]
    gdb.run("stepi")
    if is_lost_in_loader(gdb):
        gdb.run(f"tbreak *{callers[0]}")
        gdb.run("continue")
        return callers[1:]
    if re.search(r":\s+(call|bl|blr)\s", this):
        return [int(following.split()[0].rstrip(":"), 16), *callers]
    return callers[1:] if gdb.value("$pc") in callers[:1] else callers


def save_steps(gdb, fixture, name, callers, limit, beyond=1):
    """From a function's first instruction, until `beyond` instructions after it has returned."""
    depth = len(callers)
    for _ in range(limit):
        place = gdb.run("x/i $pc").split(None, 2)[2].strip()
        expected = {"addresses": [gdb.value("$pc"), *callers]}
        if not FP_IS_MISSED.match(place):
            fixture.save(f"{name}: {place}", gdb.thread(), expected)
        beyond -= len(callers) < depth
        if not beyond:
            break
        callers = step(gdb, callers)
