"""Functions that share a name: in real programs, and through every route."""

import json
import sys
from xml.etree import ElementTree

import pytest
from support.collector import Subscriber
from support.fake_agent import SECOND, FakeAgent, Series, window_start
from support.pprof import pprof_of
from support.programs import BUILD, kiln, needs_program, needs_root, run
from support.recording import top

SPIN = """
static inline __attribute__((always_inline)) void spin(long rounds)
{
    for (volatile long i = 0; i < rounds * 30000000; i++)
        ;
}
"""
UNIT = """
#include "../include/spin.h"
static __attribute__((noinline)) void flush(void)
{
    spin(%d);
#include "../include/more.def"
}
void write_%s(void) { flush(); }
"""
MAIN = "void write_db(void), write_net(void);\nint main(void) { write_db(); write_net(); }\n"


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def record_c(root, margin):
    """Each flush spends one round in an included file, so they take 4 rounds and 2."""
    files = {
        "include/spin.h": margin + SPIN,
        "include/more.def": "for (volatile long i = 0; i < 30000000; i++) ;\n",
        "db/io.c": margin + UNIT % (3, "db"),
        "net/io.c": margin + UNIT % (1, "net"),
        "main.c": MAIN,
    }
    write(root, files)
    for unit in ("db", "net"):
        run("gcc", "-g", "-O1", "-c", "io.c", cwd=root / unit)
    run("gcc", "-g", "-O1", "main.c", "db/io.o", "net/io.o", "-o", "app", cwd=root)
    kiln("record", "--out", root / "cpu.pb.gz", "--", root / "app")
    return root / "cpu.pb.gz"


def record_python(root, margin):
    task = "import time\ndef run():\n end = time.process_time() + %s\n"
    task += " while time.process_time() < end: sum(range(999))\n"
    files = {
        "db/io.py": margin + task % 0.4,
        "net/io.py": margin + task % 0.2,
        "main.py": "import db.io, net.io\ndb.io.run()\nnet.io.run()\n",
    }
    write(root, files)
    kiln("record", "--out", root / "cpu.pb.gz", "--", sys.executable, "-S", root / "main.py")
    return root / "cpu.pb.gz"


def named(answer, name):
    return {row.get("label", name): row for row in answer["functions"] if row["name"] == name}


@needs_root
@needs_program("gcc")
@pytest.mark.parametrize(
    ("record", "name", "file", "shared"),
    [(record_c, "flush", "io.c", "spin"), (record_python, "run", "io.py", None)],
)
def test_two_releases_of_a_real_program(collector, tmp_path, record, name, file, shared):
    old, new = record(tmp_path / "blue", ""), record(tmp_path / "green", "\n\n\n")
    labels = {f"{name} (db/{file})", f"{name} (net/{file})"}
    for path in (old, new):
        collector.upload(path.read_bytes(), service="app")
    alone = [named(top(path), name) for path in (old, new)]
    merged = collector.query(format="top")
    diff = json.loads(kiln("diff", old, new, "-ojson").stdout)
    assert set(alone[0]) == set(named(merged, name)) == set(named(diff, name)) == labels

    for label in labels:
        before, after = (rows[label]["total"] for rows in alone)
        assert named(merged, name)[label]["total"] == before + after
        assert collector.get("history", function=label)["total"] == pytest.approx(before + after)
        assert [named(diff, name)[label][key] for key in ("base_total", "total")] == [before, after]
    if shared:
        assert set(named(merged, shared)) == set(named(diff, shared)) == {shared}


WEB = Series({"service": "web", "pod": "web-0"})
JOURNAL, SOCKET = "main;flush@/src/journal.c:7", "main;flush@/src/socket.c:7"
STACKS = {f"{JOURNAL};sync": 3 * SECOND, f"{SOCKET};send": 1 * SECOND}
LABELLED = {"main;flush (journal.c);sync": 3 * SECOND, "main;flush (socket.c);send": SECOND}


@pytest.fixture
def api(collector):
    with FakeAgent(collector.url) as agent:
        agent.send_window(window_start(-60), {WEB: STACKS})
    return collector


def focus(*names):
    key = 0xCBF29CE484222325
    for byte in "".join(f"{name}\n" for name in names).encode():
        key = (key ^ byte) * 0x100000001B3 % 2**64
    return f"{key:x}"


def test_a_request_takes_a_name_or_a_label(api):
    for function, seconds in (("flush", 4), ("flush (socket.c)", 1), ("flush (other.c)", 0)):
        assert api.get("history", function=function)["total"] == seconds * SECOND
        for shape in ("callers", "callees"):
            assert (
                api.query(shape=shape, function=function)["nodes"]["total"][0] == seconds * SECOND
            )

    for name, leaf in (("flush (socket.c)", "send"), ("flush", "sync")):
        graph = api.query(max_nodes=2, focus=focus("main", name))
        assert [frame["name"] for frame in graph["frames"]] == ["total", "main", "flush", leaf]


def test_every_export_tells_them_apart(api, tmp_path):
    assert api.stacks() == LABELLED
    svg = ElementTree.fromstring(api.query(format="svg"))
    assert "flush (socket.c)" in "".join(svg.itertext())
    assert b"flush (socket.c)" in api.query(format="csv")
    for form in ("pprof", "folded", "kiln"):
        (tmp_path / form).write_bytes(api.query(format=form))
        assert "flush (socket.c)" in kiln("top", tmp_path / form).stdout
        diff = kiln("diff", tmp_path / "pprof", tmp_path / form, "--normalize=share")
        assert "No function changed" in diff.stdout


def test_the_plugin_says_when_a_name_is_several_functions(api):
    def callees(function):
        return kiln("tree", "--collector", api.url, "--callees", function)

    both, one = callees("flush"), callees("socket")
    assert "flush (journal.c), flush (socket.c)" in both.stderr
    assert "sync" in both.stdout and "send" in both.stdout
    assert "sync" not in one.stdout and "send" in one.stdout


def test_a_live_view_labels_a_function_once_it_meets_its_namesake(collector):
    start = window_start(-30)
    with FakeAgent(collector.url) as agent, collector.websocket() as socket:
        agent.send_window(start, {WEB: {f"{JOURNAL};sync": 2 * SECOND}})
        live = Subscriber(socket, window="30m")
        live.wait_for({"main;flush;sync": 2 * SECOND})
        agent.send_window(window_start(), {WEB: {"main;flush@/v2/journal.c:9;sync": SECOND}})
        live.wait_for({"main;flush;sync": 3 * SECOND})
        assert len(live.nodes) == 4
        with FakeAgent(collector.url, node="node-2") as other:
            other.send_window(window_start(), {WEB: {f"{SOCKET};send": SECOND}})
        live.wait_for(LABELLED)


def test_grafana_shows_labels_and_takes_them_back(api):
    def ask(**more):
        cpu = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"
        times = {"start": window_start(-600) * 1000, "end": window_start() * 1000}
        text = json.dumps({"profileTypeID": cpu, "labelSelector": "{}", **times, **more})
        answer = run(BUILD / "clients/querier", api.url, "", "json", "SelectMergeStacktraces", text)
        return json.loads(answer.stdout)["flamegraph"]

    assert {"flush (journal.c)", "flush (socket.c)"} <= set(ask()["names"])
    site = {"callSite": [{"name": "main"}, {"name": "flush (socket.c)"}]}
    assert int(ask(stackTraceSelector=site)["total"]) == SECOND


def test_the_gate_sees_one_grow_while_its_namesake_shrinks(tmp_path):
    for side, journal, socket in (("base", 300, 100), ("new", 200, 200)):
        (tmp_path / side).mkdir()
        for number in range(5):
            counts = {
                f"main;flush@/ci/{side}{number}/journal.c": journal + number,
                f"main;flush@/ci/{side}{number}/socket.c": socket - number,
                **{f"main;step{i}": 400 + (number + i) % 3 for i in range(4)},
            }
            stacks = {stack: [count * SECOND // 1000] for stack, count in counts.items()}
            (tmp_path / side / f"{number}.pb.gz").write_bytes(pprof_of(stacks))
    result = kiln("ci", "compare", tmp_path / "base", tmp_path / "new", status=3)
    (line,) = [line for line in result.stdout.splitlines() if "flush (socket.c)" in line]
    assert "regression" in line.lower()
