"""Names, files, lines and inlined calls, from binaries that the test builds."""

import random
import shutil
from pathlib import Path

import pytest
from support.programs import needs_root, run
from support.symbol_oracles import llvm_frames
from support.symbol_probe import PROBE, Probe, symbols_of
from support.symbol_samples import (
    C_CHAIN,
    C_SOURCE,
    GO_CHAIN,
    build_id_of,
    call_in,
    chain_at,
    compile_c,
    compile_go,
    section_of,
    stripped_copy,
)

CPP_SOURCE = """\
void sink();
namespace shop {
template <typename T> struct Cart {
    __attribute__((always_inline)) void add(T) { sink(); asm volatile("nop"); }
    __attribute__((noipa)) void checkout(T item) { add(item); }
};
}
__attribute__((noipa)) void sink() {}
int main() { shop::Cart<int>().checkout(1); }
"""


@pytest.fixture
def probe():
    with Probe() as started:
        yield started


@pytest.mark.parametrize(
    "flags",
    [
        ["-g"],
        ["-gdwarf-4", "-no-pie"],
        ["-g", "-gz"],
        ["-g", "-gz=zlib-gnu"],
        ["-g", "-static"],
        ["-gdwarf-2"],
        ["-g", "-gdwarf64", "-gno-as-loc-support"],
    ],
    ids=" ".join,
)
def test_dwarf_gives_inlined_calls_with_files_and_lines(probe, tmp_path, flags):
    path = compile_c(tmp_path, *flags)
    frames = probe.open(path).frames([call_in(path, "outer", "sink")])[0]
    assert [(frame["name"], frame["line"]) for frame in frames] == C_CHAIN
    assert [frame["kind"] for frame in frames] == ["native", "inlined", "inlined"]
    assert [frame["start_line"] for frame in frames] == [8, 7, 2]
    assert {frame["file"] for frame in frames} == {str(tmp_path / "sample.c")}
    assert probe.problems() == {}


def test_clang_dwarf_needs_no_address_index(probe, tmp_path):
    source = C_SOURCE.replace("noipa", "noinline").replace("sink(void) {}", 'sink(void) {asm("");}')
    path = compile_c(tmp_path, "-g", compiler="clang", source=source)
    assert chain_at(probe.open(path), call_in(path, "outer", "sink")) == C_CHAIN


@pytest.mark.plain
def test_lines_match_llvm_on_a_real_program(probe, tmp_path):
    path = tmp_path / "program"
    shutil.copy(PROBE, path)
    functions = [extent for extent in symbols_of(path).values() if extent[1] > 100]
    choose = random.Random(1)
    addresses = [
        start + choose.randrange(size) for start, size in choose.choices(functions, k=1500)
    ]
    ours = [
        [(Path(frame["file"]).name or "??", frame["line"]) for frame in frames]
        for frames in probe.open(path).frames(addresses)
    ]
    pairs = [pair for pair in zip(ours, llvm_frames(path, addresses), strict=True) if pair[1][0][1]]
    assert sum(len(theirs) > 1 for _, theirs in pairs) > 100
    assert [pair for pair in pairs if pair[0] != pair[1]] == []


def test_cpp_names_are_demangled_and_keep_their_symbol(probe, tmp_path):
    path = compile_c(tmp_path, "-g", source=CPP_SOURCE, compiler="g++", suffix=".cc")
    symbol = "_ZN4shop4CartIiE8checkoutEi"
    frames = probe.open(path).frames([call_in(path, symbol, "_Z4sinkv")])[0]
    assert [frame["name"] for frame in frames] == [
        "shop::Cart<int>::checkout",
        "shop::Cart<int>::add",
    ]
    assert frames[0]["system_name"] == symbol


PRIVATE_CPP = """\
#define INLINE __attribute__((always_inline))
__attribute__((noipa)) void sink() {}
namespace io {
namespace {
struct Reader {
    struct Part { INLINE inline void fill(); };
    INLINE void advance() { [&]() INLINE { Part().fill(); }(); }
};
void Reader::Part::fill() { sink(); asm volatile("nop"); }
}
static inline INLINE void helper() { Reader().advance(); }
extern "C" inline INLINE void plain() { helper(); }
}
int main() { io::plain(); }
"""


@pytest.mark.parametrize("flags", [[], ["-flto"], ["-gdwarf-4"]], ids=" ".join)
def test_inlined_functions_that_are_private_to_a_file_keep_their_scopes(probe, tmp_path, flags):
    path = compile_c(tmp_path, "-g", *flags, source=PRIVATE_CPP, compiler="g++", suffix=".cc")
    reader = "io::(anonymous namespace)::Reader"
    assert probe.open(path).names(call_in(path, "main", "_Z4sinkv")) == [
        "main",
        "plain",
        "io::helper",
        f"{reader}::advance",
        f"{reader}::advance::{{lambda}}::operator()",
        f"{reader}::Part::fill",
    ]


def test_a_unit_of_millions_of_rows_has_its_lines(probe, tmp_path):
    rows = 2_000_000
    lines = "".join(f".loc 1 {1 + row % 4999}\nnop\n" for row in range(rows))
    source = f'.file 1 "big.c"\n.globl big\n.type big, @function\nbig:\n{lines}.size big, .-big\n'
    path = compile_c(tmp_path, "-g", "-shared", source=source, suffix=".s")
    chosen = [0, rows - 1, *random.Random(1).sample(range(rows), 200)]
    start = symbols_of(path)["big"][0]
    found = probe.open(path).frames([start + row for row in chosen])
    assert [frames[0]["line"] for frames in found] == [1 + row % 4999 for row in chosen]
    assert probe.problems() == {}


def test_symbols_name_the_function_without_dwarf(probe, tmp_path):
    path = compile_c(tmp_path)
    start, size = symbols_of(path)["outer"]
    binary = probe.open(path)
    assert [binary.names(start), binary.names(start + size - 1)] == [["outer"], ["outer"]]
    assert binary.names(section_of(path, ".plt")[0] + 16) == ["puts@plt"]
    assert binary.build_id == build_id_of(path)


def test_stripped_function_keeps_its_place_and_takes_no_neighbours_name(probe, tmp_path):
    full = compile_c(tmp_path, "-rdynamic")
    path = stripped_copy(full, tmp_path / "stripped")
    binary, symbols = probe.open(path), symbols_of(full)
    assert binary.names(symbols["sink"][0]) == ["sink"]
    [[frame]] = binary.frames([symbols["outer"][0]])
    assert (frame["name"], frame["binary"], frame["build_id"], frame["offset"]) == (
        "",
        str(path),
        build_id_of(full),
        binary.offset(symbols["outer"][0]),
    )


def test_exported_assembly_without_a_size_ends_where_its_code_does(probe, tmp_path):
    source = '__asm__(".globl bare; bare: jz 1f; ret; 1: nop; ret; hidden: nop; ret");'
    full = compile_c(tmp_path, "-shared", source=source)
    binary, start = (
        probe.open(stripped_copy(full, tmp_path / "stripped")),
        symbols_of(full)["bare"][0],
    )
    assert [binary.names(start + offset)[0] for offset in range(7)] == ["bare"] * 5 + [""] * 2


def test_alias_that_programmers_write_is_preferred(probe):
    libc = Path(run("gcc", "-print-file-name=libc.so.6").stdout.strip()).resolve()
    exported = {name.split("@")[0]: extent for name, extent in symbols_of(libc, "-D").items()}
    binary = probe.open(libc.name, root=libc.parent)
    for name in ["malloc", "free", "read"]:
        assert binary.names(exported[name][0]) == [name]


# Telling only the linker about PIE gives the same layout, without compiling the runtime again.
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"go": "/usr/bin/go"},
        {"arch": "arm64"},
        {"link": "-buildmode=pie"},
        {"link": "-buildmode=pie", "cgo": True, "go": "/usr/bin/go"},
    ],
    ids=["default", "debian", "arm64", "pie", "debian-cgo-pie"],
)
def test_stripped_go_has_inlined_calls_with_files_and_lines(probe, tmp_path, options):
    full, stripped = compile_go(tmp_path, **options)
    binary = probe.open(stripped)
    address = call_in(full, "main.outer", "main.sink")
    assert chain_at(binary, address) == GO_CHAIN
    assert {frame["file"] for frame in binary.frames([address])[0]} == {str(tmp_path / "main.go")}


def test_each_address_is_parsed_once_even_after_the_binary_is_closed(probe, tmp_path):
    path = compile_c(tmp_path, "-g")
    address = call_in(path, "outer", "sink")
    for _ in range(3):
        binary = probe.open(path)
        assert [len(frames) for frames in binary.frames([address] * 5)] == [3] * 5
        binary.close()
    assert probe.metric("addresses_total") == 1


@pytest.mark.parametrize("exported", [True, False], ids=["exported", "hidden"])
def test_a_function_with_no_lines_is_parsed_once_for_all_its_addresses(probe, tmp_path, exported):
    source = C_SOURCE.replace("static __attr", "__attr") if exported else C_SOURCE
    path = compile_c(tmp_path, "-rdynamic", source=source)
    start, size = symbols_of(path)["outer"]
    binary = probe.open(stripped_copy(path, tmp_path / "stripped"))
    for address in range(start + size - 1, start - 1, -1):
        (frame,) = binary.frames([address])[0]
        expected = ("outer", 0) if exported else ("", binary.offset(address))
        assert (frame["name"], frame["offset"]) == expected
    assert probe.metric("addresses_total") == 1


def test_remembered_ranges_give_the_names_that_the_parser_gives(probe):
    library = run("gcc", "-print-file-name=libz.so").stdout.strip()
    start = symbols_of(library, "--dynamic")["deflate"][0]
    addresses = list(range(start - 30_000, start + 30_000, 16))
    addresses = [address + step for address in addresses if address > 0 for step in (-1, 0)]
    random.Random(1).shuffle(addresses)
    with Probe() as fresh:
        expected = fresh.open(library).frames(addresses[:4000])
    binary = probe.open(library)
    binary.frames(addresses[4000:])
    asked = probe.metric("addresses_total")
    assert binary.frames(addresses[:4000]) == expected
    assert probe.metric("addresses_total") - asked < 400


def test_deleted_and_replaced_binaries_keep_their_own_names(probe, tmp_path):
    same_id = "-Wl,--build-id=0x0123456789abcdef"
    path = compile_c(tmp_path, same_id)
    address = symbols_of(path)["outer"][0]
    old = probe.open(path)
    path.unlink()
    new = probe.open(compile_c(tmp_path, same_id, "-Douter=newer"))
    assert (old.names(address), new.names(address)) == (["outer"], ["newer"])


@needs_root
def test_containers_of_one_image_share_a_binary(tmp_path):
    compile_c(tmp_path / "layer")
    mounts = ""
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / f"{name}-top").mkdir()
        mounts += f"mount -t overlay none -o lowerdir={name}-top:layer {name} && "
    script = f'cd {tmp_path} && {mounts}exec "$@"'
    with Probe(prefix=["unshare", "--mount", "sh", "-c", script, "sh"]) as probe:
        for name in "ab":
            probe.open("/sample", root=tmp_path / name)
        assert probe.metric("binaries") == 1


@needs_root
def test_kernel_addresses_get_names(probe):
    lines = (line.split() for line in Path("/proc/kallsyms").read_text().splitlines())
    known = {name: int(address, 16) for address, _, name, *_ in lines}
    frames = probe.kernel_frames([known["vfs_read"], known["schedule"] + 4, 0x1000])
    assert [(frame["name"], frame["kind"]) for frame in frames] == [
        ("vfs_read", "kernel"),
        ("schedule", "kernel"),
        ("", "kernel"),
    ]
    assert probe.send(op="status")["kernel_problem"] is None


@needs_root
def test_hidden_kernel_addresses_are_explained(tmp_path):
    (tmp_path / "hidden").write_text("0000000000000000 T _stext\n0000000000000000 T schedule\n")
    script = f'mount --bind {tmp_path}/hidden /proc/kallsyms && exec "$@"'
    with Probe(prefix=["unshare", "--mount", "sh", "-c", script, "sh"]) as probe:
        assert probe.kernel_frames([0xFFFFFFFF81000010])[0]["name"] == ""
        assert "CAP_SYSLOG" in probe.send(op="status")["kernel_problem"]
        assert probe.problems() == {"kernel_hidden": 1}
