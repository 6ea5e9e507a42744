"""scripts/check_structure.py, on small trees that it must pass or fail."""

import sys

import pytest
from support.programs import ROOT, run


def include(*headers):
    return "".join(f'#include "{header}"\n' for header in headers)


def function(name, *callees):
    calls = "".join(f"void {callee}(void); {callee}(); " for callee in callees)
    return f"void {name}(void) {{ {calls}}}\n"


@pytest.fixture
def check(tmp_path):
    """Writes and compiles a tree, and returns the checker's lines."""

    def check(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text("#pragma once\n" * name.endswith(".h") + text)
        for name in (name for name in files if name.endswith(".c")):
            target = (tmp_path / "obj" / name).with_suffix(".o")
            target.parent.mkdir(parents=True, exist_ok=True)
            run("cc", "-I.", "-c", name, "-o", target, cwd=tmp_path)
        folders = {name.split("/")[0] for name in files} - {"tests"}
        script = ROOT / "scripts/check_structure.py"
        result = run(sys.executable, script, "obj", *folders, cwd=tmp_path, status=None)
        assert result.returncode == bool(result.stderr)
        return result.stderr.splitlines()

    return check


def test_a_layered_tree_passes(check):
    files = {
        "agent/main.c": include("agent/work/job.h", "bpf/map.h") + function("main", "start"),
        "agent/work/job.h": include("lib/base/text.h"),
        "agent/work/job_private.h": include("agent/work/job.h"),
        "agent/work/job.c": include("agent/work/job_private.h") + function("start", "text"),
        "bpf/map.h": "",
        "cli/main.c": function("main", "start"),
        "cli/start.c": function("start", "text"),
        "lib/base/text.h": "",
        "lib/base/text.c": include("lib/base/text.h") + function("text"),
        "web/app.tsx": 'import { a } from "./parts/a";\nimport { h } from "preact";',
        "web/parts/a.ts": "",
    }
    assert check(files) == []


def test_a_source_and_its_header_are_one_module(check):
    files = {"lib/a.h": "", "lib/a.c": include("lib/b.h"), "lib/b.h": include("a.h")}
    assert check(files) == [
        "cycle: lib/a -> lib/b -> lib/a",
        "    lib/a.c includes lib/b.h",
        "    lib/b.h includes lib/a.h",
    ]


def test_a_shared_header_hides_no_cycle_of_calls(check):
    files = {"lib/state.h": "void a(void), b(void), c(void);"}
    for name, callee in ("ab", "bc", "ca"):
        files[f"lib/{name}.c"] = include("lib/state.h") + f"void {name}(void) {{ {callee}(); }}"
    assert check(files) == [
        "cycle: lib/a -> lib/b -> lib/c -> lib/a",
        "    lib/a.c refers to b in lib/b.c",
        "    lib/b.c refers to c in lib/c.c",
        "    lib/c.c refers to a in lib/a.c",
    ]


def test_a_private_header_hides_no_cycle(check):
    files = {
        "lib/a_private.h": "",
        "lib/a.c": function("main", "b"),
        "lib/b.c": include("lib/a_private.h") + function("b"),
    }
    assert check(files)[0] == "cycle: lib/a -> lib/b -> lib/a"


@pytest.mark.parametrize(
    ("top", "middle", "bottom", "cycle"),
    [
        ("x/a", "y/b", "x/c", "lib/x/ -> lib/y/ -> lib/x/"),
        ("x/one/a", "y/b", "x/two/c", "lib/x/ -> lib/y/ -> lib/x/"),
        ("x/a", "x/in/b", "x/c", "lib/x/in/ -> the files of lib/x/ -> lib/x/in/"),
    ],
)
def test_folders_can_form_a_cycle_where_files_do_not(check, top, middle, bottom, cycle):
    files = {
        f"lib/{top}.h": include(f"lib/{middle}.h"),
        f"lib/{middle}.h": include(f"lib/{bottom}.h"),
        f"lib/{bottom}.h": "",
    }
    assert check(files)[0] == f"cycle: {cycle}"


@pytest.mark.parametrize(
    ("user", "used"), [("lib", "cli"), ("collector", "cli"), ("cli", "bpf"), ("bpf", "lib")]
)
def test_only_what_is_shared_may_be_included(check, user, used):
    files = {f"{user}/a.h": include(f"{used}/b.h"), f"{used}/b.h": ""}
    assert check(files) == [f"{user}/ may not use {used}/: {user}/a.h includes {used}/b.h"]


def test_lib_may_not_call_a_program_even_with_no_include(check):
    files = {"lib/a.c": function("main", "hook"), "cli/b.c": function("hook")}
    assert check(files) == ["lib/ may not use cli/: lib/a.c refers to hook in cli/b.c"]


@pytest.mark.parametrize(
    "statement",
    [
        'import {\n  one,\n  two,\n} from "./a";',
        'import type { One } from "./a";',
        'export * from "../web/a.tsx";',
        'import "./a";',
        'await import("./a");',
    ],
)
def test_typescript_imports_can_form_a_cycle(check, statement):
    files = {"web/a.tsx": 'import { b } from "./b";', "web/b.ts": statement}
    assert check(files)[0] == "cycle: web/a -> web/b -> web/a"


def test_a_function_that_nothing_calls_is_named(check):
    files = {
        "cli/main.c": function("main", "called"),
        "lib/a.c": function("called", "helper")
        + function("helper")
        + function("tested")
        + '/* dead() */ static const char *name = "dead";'
        + function("dead"),
        "tests/test_a.c": function("main", "tested"),
    }
    assert check(files) == ["nothing uses dead in lib/a.c"]
