"""Debug information that is apart from its binary."""

import functools
import http.server
import os
import shutil
import threading

import pytest
from support.programs import run, wait_for
from support.symbol_probe import Probe
from support.symbol_samples import (
    C_CHAIN,
    C_SOURCE,
    build_id_of,
    call_in,
    chain_at,
    compile_c,
    stripped_copy,
)

UNNAMED = [("", 0)]


class Image:
    """A container's root with the stripped program at /app/sample, and its debug file outside."""

    def __init__(self, directory, *flags):
        self.full = compile_c(directory / "build", "-g", *flags)
        self.address = call_in(self.full, "outer", "sink")
        self.root = directory / "root"
        self.debug_file = directory / "sample.debug"
        run("objcopy", "--only-keep-debug", self.full, self.debug_file)
        self.program = stripped_copy(self.full, self.root / "app/sample")
        run("objcopy", f"--add-gnu-debuglink={self.debug_file}", self.program)

    def inside(self, path):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        return self.root / path

    def chain(self, problems=None):
        with Probe() as probe:
            chain = chain_at(probe.open("/app/sample", self.root), self.address)
            assert probe.problems() == (problems or {})
        return chain


@pytest.fixture
def image(tmp_path):
    return Image(tmp_path)


@pytest.mark.parametrize("directory", ["app", "app/.debug", "usr/lib/debug/app"])
def test_debug_link_is_followed(image, directory):
    shutil.copy(image.debug_file, image.inside(f"{directory}/sample.debug"))
    assert image.chain() == C_CHAIN


def test_debug_file_is_found_by_build_id(image):
    build_id = build_id_of(image.full)
    place = f"usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
    shutil.copy(image.debug_file, image.inside(place))
    assert image.chain() == C_CHAIN


@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]], ids=["build-id", "checksum"])
def test_only_the_debug_file_of_this_build_is_used(tmp_path, flags):
    image, other = Image(tmp_path / "a", *flags), Image(tmp_path / "b", "-Dinner=other", *flags)
    shutil.copy(other.debug_file, image.inside("app/sample.debug"))
    assert image.chain({"debug_file_mismatch": 1}) == UNNAMED
    shutil.copy(image.debug_file, image.inside("app/sample.debug"))
    assert image.chain() == C_CHAIN


@pytest.mark.parametrize("relative", [False, True], ids=["absolute", "relative"])
def test_link_cannot_leave_the_root(image, relative):
    target = "../../sample.debug" if relative else image.debug_file
    image.inside("app/sample.debug").symlink_to(target)
    assert image.inside("app/sample.debug").is_file()
    assert image.chain() == UNNAMED


def test_absolute_link_resolves_inside_the_root(image):
    shutil.copy(image.debug_file, image.inside("store/file"))
    image.inside("app/sample.debug").symlink_to("/store/file")
    assert image.chain() == C_CHAIN


def test_fifo_in_place_of_a_debug_file_is_not_opened(image):
    os.mkfifo(image.inside("app/sample.debug"))
    assert image.chain() == UNNAMED


def test_mini_debug_info_gives_names(image, tmp_path):
    run("objcopy", "--strip-debug", image.debug_file, tmp_path / "mini")
    run("xz", tmp_path / "mini")
    run("objcopy", "--add-section", f".gnu_debugdata={tmp_path}/mini.xz", image.program)
    assert image.chain() == [("outer", 0)]


def test_dwarf_shared_by_dwz_is_read_inside_the_root_only(tmp_path):
    source = C_SOURCE + "#include <stdio.h>\nFILE type_in_common;\n"
    first, second = (
        compile_c(tmp_path / "root/app", "-g", source=source, name=name) for name in "ab"
    )
    address, shared = call_in(first, "outer", "sink"), tmp_path / "shared.debug"
    run("dwz", "-m", shared, "-M", shared, first, second)
    with Probe() as probe:
        assert probe.open("/app/a", tmp_path / "root").names(address) == ["outer"]

    inside = tmp_path / "root" / shared.relative_to("/")
    inside.parent.mkdir(parents=True)
    shared.rename(inside)
    with Probe() as probe:
        assert chain_at(probe.open("/app/a", tmp_path / "root"), address) == C_CHAIN


@pytest.mark.parametrize("method", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_debug_sections_are_read(tmp_path, method):
    path = compile_c(tmp_path, "-g")
    run("objcopy", f"--compress-debug-sections={method}", path, tmp_path / "compressed")
    assert (tmp_path / "compressed").stat().st_size < path.stat().st_size
    with Probe() as probe:
        chain = chain_at(probe.open(tmp_path / "compressed"), call_in(path, "outer", "sink"))
    assert chain == C_CHAIN


@pytest.mark.parametrize("method", ["zlib", "zstd"])
def test_debug_sections_over_budget_leave_symbol_names(tmp_path, method):
    padding = '__asm__(".pushsection .debug_line_str; .zero 41 << 20; .popsection");'
    path = compile_c(tmp_path, "-gdwarf-4", source=C_SOURCE + padding)
    run("objcopy", f"--compress-debug-sections={method}", path, tmp_path / "compressed")
    address = call_in(path, "outer", "sink")
    with Probe() as probe:
        assert chain_at(probe.open(path), address) == C_CHAIN
        assert chain_at(probe.open(tmp_path / "compressed"), address) == [("outer", 0)]
        assert probe.problems() == {"debug_too_large": 1}


class Debuginfod(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.server.may_answer.wait()
        super().do_GET()


@pytest.fixture
def debuginfod(image, tmp_path):
    handler = functools.partial(Debuginfod, directory=tmp_path / "served")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.asked, server.may_answer = [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.file = tmp_path / "served/buildid" / build_id_of(image.full) / "debuginfo"
        server.file.parent.mkdir(parents=True)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.may_answer.set()
        server.shutdown()


def test_debuginfod_adds_names_later_and_delays_none(image, debuginfod):
    shutil.copy(image.debug_file, debuginfod.file)
    with Probe(debuginfod=f" {debuginfod.url}/elsewhere {debuginfod.url}/\n") as probe:
        binary = probe.open("/app/sample", image.root)
        wait_for(lambda: debuginfod.asked, "request")
        assert chain_at(binary, image.address) == UNNAMED
        debuginfod.may_answer.set()
        wait_for(lambda: chain_at(binary, image.address) == C_CHAIN, "downloaded names")
        assert probe.problems() == {}


def test_debuginfod_file_of_another_build_is_refused(image, debuginfod, tmp_path):
    shutil.copy(Image(tmp_path / "other", "-Dinner=other").debug_file, debuginfod.file)
    debuginfod.may_answer.set()
    with Probe(debuginfod=debuginfod.url) as probe:
        binary = probe.open("/app/sample", image.root)
        assert wait_for(probe.problems, "problem") == {"debug_file_mismatch": 1}
        assert chain_at(binary, image.address) == UNNAMED


def test_debuginfod_is_off_whatever_the_environment_says(image, debuginfod, monkeypatch):
    monkeypatch.setenv("DEBUGINFOD_URLS", debuginfod.url)
    assert image.chain() == UNNAMED
    assert debuginfod.asked == []
