"""Unwind tables, against readelf and against frames whose layout is known."""

import platform
import random
from pathlib import Path

import pytest
from support.programs import run
from support.symbol_oracles import readelf_rows
from support.symbol_probe import Probe, Rule, symbols_of
from support.symbol_samples import (
    C_SOURCE,
    call_in,
    compile_c,
    compile_go,
    section_of,
    without_eh_frame,
)

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="builds x86-64 code")

X86_LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")
ARM_LIBRARIES = Path("/usr/aarch64-linux-gnu/lib")
AT_ENTRY = Rule("sp", 8, ra=-8)

REALIGNED = """\
void use(void *, void *);
__attribute__((noipa)) void realigned(int size)
{
    _Alignas(64) char fixed[64];
    use(fixed, __builtin_alloca(size));
}
__attribute__((noipa)) void use(void *a, void *b) {}
int main(void) { realigned(1); }
"""
MUSL_THREADS = """\
#include <pthread.h>
#include <signal.h>
static void *work(void *data) { signal(SIGUSR1, SIG_IGN); return data; }
int main(void) { pthread_t thread; return pthread_create(&thread, 0, work, 0); }
"""


@pytest.fixture
def table_of(tmp_path):
    with Probe() as probe:
        yield lambda path: probe.open(path).table(tmp_path)
        assert probe.problems() == {}


def mismatches(table, rows):
    """readelf shows a return address that is undefined like one that is still in its register."""
    return [
        (hex(address), rule, table.at(address))
        for address, rule in rows
        if table.at(address) != rule and (rule.ra or table.at(address).kind != "end")
    ]


@pytest.mark.parametrize(
    "path",
    [X86_LIBRARIES / "libc.so.6", X86_LIBRARIES / "libstdc++.so.6", ARM_LIBRARIES / "libc.so.6"],
    ids=str,
)
def test_rows_match_readelf(table_of, path):
    rows = list(readelf_rows(path))
    assert len(rows) > 10_000
    assert mismatches(table_of(path), rows) == []


@pytest.mark.parametrize("compression", ["none", "zlib"])
def test_debug_frame_is_used_without_eh_frame(table_of, tmp_path, compression):
    path = compile_c(tmp_path, "-g", "-fno-asynchronous-unwind-tables", "-fno-omit-frame-pointer")
    run("objcopy", f"--compress-debug-sections={compression}", path)
    assert table_of(path).at(call_in(path, "outer", "sink")) == Rule("fp", 16, -16, -8)


@pytest.mark.parametrize("flags", [[], ["-static"]], ids=["dynamic", "static"])
def test_stack_ends_at_the_entry_point(table_of, tmp_path, flags):
    path = compile_c(tmp_path, *flags)
    start, size = symbols_of(path)["_start"]
    assert table_of(path).at(start + size - 2) == Rule("end")


def test_stack_ends_in_the_dynamic_loader(table_of):
    path = X86_LIBRARIES / "ld-linux-x86-64.so.2"
    entry = int.from_bytes(path.read_bytes()[24:32], "little")
    table = table_of(path)
    assert table.at(entry + 7) == Rule("end")
    assert Rule("register", 32, ra=-8, register=3) in table.rules


@pytest.mark.parametrize("flags", [[], ["-Wl,--no-ld-generated-unwind-info"]], ids=["cfi", "none"])
def test_plt_stubs_have_a_rule(table_of, tmp_path, flags):
    path = compile_c(tmp_path, *flags)
    start, _, size = section_of(path, ".plt")
    assert table_of(path).within(start, size) == [
        Rule("sp", 16, ra=-8),
        Rule("sp", 24, ra=-8),
        Rule("plt", 8, ra=-8, addend=11),
    ]


def test_arm64_plt_stubs_return_through_the_link_register(table_of):
    start, _, size = section_of(ARM_LIBRARIES / "libc.so.6", ".plt")
    table = table_of(ARM_LIBRARIES / "libc.so.6")
    assert table.within(start, size) == [Rule("sp"), Rule("sp", 16, ra=-8), Rule("sp")]


@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
def test_signal_frame_starts_before_the_trampoline(table_of, tmp_path, compiler):
    path = compile_c(tmp_path, "-static", source=MUSL_THREADS, compiler=compiler)
    trampoline, table = symbols_of(path)["__restore_rt"][0], table_of(path)
    assert [table.at(trampoline - 1), table.at(trampoline + 7)] == [Rule("signal")] * 2


def test_a_return_address_in_another_register_is_found_there(table_of):
    libc = X86_LIBRARIES / "libc.so.6"
    vfork = symbols_of(libc, "-D")["vfork@@GLIBC_2.2.5"][0]
    assert table_of(libc).at(vfork + 8) == Rule("sp_linked", register=5)  # rdi


@pytest.mark.parametrize("indexed", [True, False], ids=["indexed", "not indexed"])
def test_entries_after_a_terminator_are_read(table_of, tmp_path, indexed):
    # With much more code described than not, no instructions are followed.
    source = C_SOURCE + 'void large(void) { __asm__(".fill 4096, 1, 0x90"); }'
    path = compile_c(tmp_path, *([] if indexed else ["-Wl,--no-eh-frame-hdr"]), source=source)
    _, offset, _ = section_of(path, ".eh_frame")
    data = bytearray(path.read_bytes())
    # The first function's entry, after the common one, becomes a run of terminators.
    entry = offset + 4 + int.from_bytes(data[offset : offset + 4], "little")
    size = 4 + int.from_bytes(data[entry : entry + 4], "little")
    data[entry : entry + size] = bytes(size)
    (tmp_path / "cut").write_bytes(data)
    assert table_of(tmp_path / "cut").at(call_in(path, "main", "outer")) == Rule("sp", 16, ra=-8)


def test_realigned_stack_is_found_through_the_frame_pointer(table_of, tmp_path):
    path = compile_c(tmp_path, "-mforce-drap", source=REALIGNED)
    assert table_of(path).at(call_in(path, "realigned", "use")) == Rule("fp_indirect", -8, ra=-8)


def test_openssl_assembly_keeps_its_stack_pointer_in_the_frame(table_of):
    # SHA-256 saves it after sixteen words of message and three arguments.
    assert (
        Rule("sp_indirect", 16 * 4 + 3 * 8, -24, -8, addend=8)
        in table_of(X86_LIBRARIES / "libcrypto.so.3").rules
    )


def test_musl_stacks_end_where_threads_start(table_of, tmp_path):
    path = compile_c(tmp_path, "-static", source=MUSL_THREADS, compiler="musl-gcc")
    symbols, table = symbols_of(path), table_of(path)
    assert table.within(symbols["_start"][0], 22) == [Rule("end")]
    assert table.at(symbols["__clone"][0]) == AT_ENTRY
    assert Rule("end") in table.within(symbols["__clone"][0], 56)
    functions = [
        start
        for name, (start, size) in symbols.items()
        if size and "_start" not in name and "__restore" not in name
    ]
    assert len(functions) > 40
    assert {table.at(start) for start in functions} == {AT_ENTRY}


@pytest.mark.parametrize(
    "path", [X86_LIBRARIES / "libsqlite3.so.0", ARM_LIBRARIES / "libc.so.6"], ids=str
)
def test_rows_derived_from_code_agree_with_the_compilers(table_of, tmp_path, path):
    real, derived = table_of(path), table_of(without_eh_frame(path, tmp_path / "bare"))
    start, _, size = section_of(path, ".text")
    addresses = random.Random(1).sample(range(start, start + size), 20_000)
    pairs = [(real.at(address), derived.at(address)) for address in addresses]
    pairs = [(expected, found) for expected, found in pairs if expected.kind == "sp"]
    agreeing = sum((a.kind, a.cfa, a.ra) == (b.kind, b.cfa, b.ra) for a, b in pairs)
    assert agreeing > 0.95 * len(pairs) > 10_000


def test_large_code_with_no_tables_is_followed_in_pieces(table_of, tmp_path):
    """As in a GraalVM native image."""
    padding = '__asm__(".text; .fill 9 << 20, 1, 0xcc");'
    flags = ["-fno-asynchronous-unwind-tables", "-fno-toplevel-reorder"]
    path = compile_c(tmp_path, *flags, source=padding + C_SOURCE)
    assert table_of(path).at(call_in(path, "outer", "sink")).kind == "sp"


@pytest.mark.parametrize("go", ["go", "/usr/bin/go"])
def test_go_frames_match_its_own_debug_frame(table_of, tmp_path, go):
    full, stripped = compile_go(tmp_path, go=go)
    symbols, table = symbols_of(full), table_of(stripped)
    rows = [(rule, table.at(address)) for address, rule in readelf_rows(full)]
    ordinary = [(expected.cfa, found.cfa) for expected, found in rows if found.kind == "sp"]
    assert len(ordinary) > 0.98 * len(rows) > 3000
    assert [pair for pair in ordinary if pair[0] != pair[1]] == []
    for root in ["goexit.abi0", "mstart.abi0", "rt0_go.abi0", "morestack.abi0", "mcall"]:
        assert table.within(*symbols[f"runtime.{root}"]) == [Rule("end")]

    # After the switch of stacks, only the frame pointer leads back to the goroutine.
    switch = table.at(call_in(full, "runtime.systemstack.abi0", "gosave_systemstack_switch"))
    assert switch in [Rule("fp", 16, -16, -8), Rule("no_info")]


def test_arm64_go_saves_the_link_register_at_the_bottom_of_a_frame(table_of, tmp_path):
    path, _ = compile_go(tmp_path, arch="arm64")
    table = table_of(path)
    assert table.at(symbols_of(path)["main.outer"][0]) == Rule("sp")
    assert table.at(call_in(path, "main.outer", "main.sink")) == Rule("sp", 16, -24, -16)


def test_cgo_binary_has_rows_and_names_for_both_languages(tmp_path):
    path, _ = compile_go(tmp_path, cgo=True)
    in_c = symbols_of(path)["in_c"]
    with Probe() as probe:
        binary = probe.open(path)
        table = binary.table(tmp_path)
        assert binary.names(in_c[0]) == ["in_c"]
    assert table.at(in_c[0]) == AT_ENTRY
    assert max(rule.cfa for rule in table.within(*in_c)) > 64
    assert table.at(call_in(path, "main.outer", "main.sink")) == Rule("sp", 16, -16, -8)
