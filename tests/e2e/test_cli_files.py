"""The plugin with no collector: its command line, and files and URLs as a SOURCE."""

import csv
import http.server
import json
import os
import re
import resource
import shlex
import signal
import subprocess
import threading
import xml.etree.ElementTree as ElementTree

import pytest
from support.programs import BIN, ROOT, kiln, run

STACKS = "main;serve;parse 60\nmain;serve;render 25\nmain;serve 5\nmain;gc;parse 10\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "none"))
    (tmp_path / "a.folded").write_text(STACKS)
    return tmp_path


def selves(*words, **options):
    functions = json.loads(kiln("top", *words, "-ojson", **options).stdout)["functions"]
    return {row["name"]: row["self"] for row in functions if row["self"]}


def commands():
    return re.findall(r"^  (\w+(?: \w+)?)  +[A-Z]", kiln("--help").stdout, re.MULTILINE)


def test_top_is_a_table_by_self():
    assert kiln("top", "a.folded", "--limit=3").stdout.splitlines() == [
        "samples of a.folded: 100",
        "",
        "SELF  SELF%  TOTAL  TOTAL%  FUNCTION",
        "  70  70.0%     70   70.0%  parse",
        "  25  25.0%     25   25.0%  render",
        "   5   5.0%     90   90.0%  serve",
        "… and 2 more (--limit 0 shows all)",
    ]


def test_top_json_has_the_documented_members():
    top = json.loads(kiln("-o", "json", "top", "-", input=STACKS).stdout)
    assert (top["type"], top["total"], top["types"]) == ("samples", 100, ["samples"])
    assert [(row["name"], row["self"], row["total"]) for row in top["functions"]][:3] == [
        ("parse", 70, 70),
        ("render", 25, 25),
        ("serve", 5, 90),
    ]


@pytest.mark.parametrize(
    ("flags", "rows"),
    [
        ([], ["main", "├─ serve", "│  ├─ parse", "│  └─ render", "└─ gc", "   ↳ parse"]),
        (["--callers=pars"], ["parse", "├─ serve", "│  ↳ main", "└─ gc", "   ↳ main"]),
        (["--callees", "serve"], ["serve", "├─ parse", "└─ render"]),
        (["--inverted", "--show=render"], ["render", "↳ serve", "↳ main"]),
    ],
)
def test_tree_has_each_shape(flags, rows):
    heading, *lines = kiln("tree", "a.folded", *flags).stdout.splitlines()[2:]
    assert [line[heading.index("FUNCTION") :] for line in lines] == rows


@pytest.mark.parametrize("shape", ["--callers=render", "--inverted"])
def test_a_tree_of_callers_charges_no_self_to_the_outermost_frame(shape):
    assert kiln("tree", "-", shape, input="main;render 25\n").stdout.splitlines()[2:] == [
        "TOTAL  TOTAL%  FUNCTION",
        "   25  100.0%  render",
        "   25  100.0%  ↳ main",
    ]


def test_a_long_chain_of_calls_is_abridged_unless_all_is_asked_for():
    chain = ";".join(f"f{i}" for i in range(60)) + " 1\n"
    assert "↳ … 58 frames\n" in kiln("tree", "-", input=chain).stdout
    assert kiln("tree", "-", "--limit=0", input=chain).stdout.count("↳ f") == 59


def test_an_ambiguous_function_lists_the_candidates():
    assert "serve, parse" in kiln("tree", "a.folded", "--callers", "se", status=1).stderr


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--show", "serve", "--show", "parse"], {"parse": 60}),
        (["--hide=parse"], {"render": 25, "serve": 5}),
        (["--show-from=gc"], {"parse": 10}),
        (["--hide-frames=parse"], {"serve": 65, "render": 25, "gc": 10}),
    ],
)
def test_filters_narrow_a_file(flags, expected):
    assert selves("a.folded", *flags) == expected


def test_diff_of_files_ranks_by_change(folder):
    (folder / "b.folded").write_text("main;serve;parse 70\nmain;serve;render 125\nmain;serve 5\n")
    result = kiln("diff", "a.folded", "b.folded", "--out=d.svg")
    assert "samples in total: 100 → 200 (+100.0%)" in result.stdout
    assert result.stdout.splitlines()[5].split() == [
        "+100",
        "+400.0%",
        "25",
        "125",
        "+100",
        "render",
    ]
    assert "render" in "".join(ElementTree.parse(folder / "d.svg").getroot().itertext())

    shares = kiln("diff", "a.folded", "b.folded", "--normalize=share", "-ocsv").stdout
    changes = {row["name"]: float(row["change"]) for row in csv.DictReader(shares.splitlines())}
    assert changes["parse"] == pytest.approx(-0.35)


def test_export_picks_the_format_by_extension_and_loses_nothing(folder):
    kiln("export", "a.folded", "--out=a.pb.gz")
    assert (folder / "a.pb.gz").read_bytes()[:2] == b"\x1f\x8b"
    back = kiln("export", "a.pb.gz", "--format", "folded").stdout
    assert sorted(back.splitlines()) == sorted(STACKS.splitlines())
    assert ".pb.gz" in kiln("export", "a.folded", "--out=a.png", status=2).stderr


def test_a_failed_write_leaves_the_old_file(folder):
    def fill_the_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    (folder / "old.svg").write_text("precious")
    kiln("flame", "missing.pb.gz", "--out=old.svg", status=1)
    result = kiln("flame", "a.folded", "--out=old.svg", status=1, preexec_fn=fill_the_disk)
    assert "cannot write old.svg" in result.stderr
    assert (folder / "old.svg").read_text() == "precious"
    assert sorted(path.name for path in folder.iterdir()) == ["a.folded", "old.svg"]


def test_out_follows_a_link_and_keeps_the_permissions(folder):
    (folder / "real.svg").touch(mode=0o600)
    (folder / "link.svg").symlink_to("real.svg")
    kiln("flame", "a.folded", "--out=~/link.svg", env={**os.environ, "HOME": str(folder)})
    assert "<svg" in (folder / "real.svg").read_text()
    assert (folder / "real.svg").stat().st_mode & 0o777 == 0o600


def test_output_that_cannot_be_written_is_a_failure():
    with open("/dev/full", "w") as full:
        result = subprocess.run([BIN / "kiln", "top", "a.folded"], stdout=full, stderr=-1)
    assert (result.returncode, b"No space left" in result.stderr) == (1, True)


@pytest.mark.parametrize("command", [["top"], ["tree"], ["diff", "a.folded"]])
def test_names_stay_text_in_a_terminal_and_a_spreadsheet(command):
    hostile = 'main;\x1b[2J\x9b\u202ewipe 2\nmain;=cmd("a,b") 1\n'
    for form in ("table", "json", "csv"):
        text = kiln(*command, "-", "-o", form, input=hostile).stdout
        assert "wipe" in text
        assert not set(text) & set("\x1b\x9b\u202e")
    assert '\'=cmd("a,b")' in [row["name"] for row in csv.DictReader(text.splitlines())]


def test_a_url_is_a_source():
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            found = self.path == "/debug/pprof/profile?seconds=1"
            self.send_response(200 if found else 500)
            self.end_headers()
            self.wfile.write(STACKS.encode() if found else b"cpu profiling already in use\n")

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"127.0.0.1:{server.server_port}"
        assert selves(f"http://{address}/debug/pprof/profile?seconds=1")["parse"] == 70
        refusal = kiln("top", f"http://me:secret@{address}/x?key=secret", status=1).stderr
        server.shutdown()
    assert "status 500: cpu profiling already in use" in refusal
    assert "secret" not in refusal


def test_a_file_wins_over_a_resource_or_selector_of_its_name(folder):
    (folder / "pod").mkdir()
    for name in ("pod/web", "run=1.txt"):
        (folder / name).write_text(STACKS)
        assert selves(name)["parse"] == 70


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("tpo", 2, 'unknown command "tpo": did you mean "top"?'),
        ("top a.folded --limt 3", 2, "did you mean --limit?"),
        ("top a.folded b.folded", 2, 'unexpected argument "b.folded"'),
        ("""top '{service="web" node}'""", 2, "position 16: expected"),
        ("top '{service=web}'", 2, "hint: put a selector in single quotes"),
        ("top pods", 2, "top --by pod"),
        ("top deplyo/web", 1, "did you mean deploy/web?"),
        ("top missing.pb.gz", 1, "missing.pb.gz: no such file"),
        ("top a.folded --type cpu", 1, "the file has: samples"),
        ("top deploy/web", 1, "pass --collector URL"),
        ("top deploy/web --since 1h --from now-2h", 2, "--since and --from cannot be used"),
        ("top deploy/web --from yesterday", 2, "--from: "),
        ("watch a.folded", 2, "takes a resource or a selector"),
        ("diff a.folded", 2, "nothing to compare"),
        ("diff a.folded --previous", 2, "--previous takes one workload"),
        ("flame a.folded --out no/such/a.svg", 1, "cannot write no/such/a.svg"),
        ("capture pod/web --duration 2h", 2, "from 1s to 1h"),
    ],
)
def test_bad_input_gets_the_cause(line, status, message):
    result = kiln(*shlex.split(line), status=status)
    assert result.stderr.startswith("error: ")
    assert message in result.stderr
    assert not result.stdout


def test_every_command_has_help_with_examples_and_is_in_the_manual():
    manual = (ROOT / "docs/reference/commands.md").read_text()
    assert {"top", "watch", "record", "completion"} <= set(commands())
    for command in commands():
        text = run(BIN / "kubectl-kiln", *command.split(), "--help").stdout
        assert f"\n  kubectl kiln {command}" in text.partition("Examples:")[2]
        assert f"\n## {command}\n" in manual


def test_version_needs_no_cluster():
    assert re.fullmatch(r"Client version: \d+\.\d+\.\d+\n", kiln("version").stdout)
    assert kiln("--version").stdout == kiln("version").stdout


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["ti"], ["timeline", ":4"]),
        (["-n", "top", "wa"], ["watch", ":4"]),
        (["top", "--all"], ["--all-namespaces", ":4"]),
        (["diff", "--normalize", ""], ["pod", "total", "share", ":4"]),
        (["top", "--output=j"], ["json", ":4"]),
        (["top", "de"], ["deploy/", ":6"]),
        (["top", "a.f"], [":0"]),
    ],
)
def test_completion_speaks_kubectls_protocol(words, expected):
    lines = run(BIN / "kubectl_complete-kiln", *words).stdout.splitlines()
    assert [line.split("\t")[0] for line in lines] == expected


def test_bash_completes_the_short_name():
    script = """source <(kiln completion bash)
    COMP_LINE='kiln tree --output=c' COMP_POINT=20 _kiln; echo "${COMPREPLY[@]}" """
    path = f"{BIN}:{os.environ['PATH']}"
    assert run("bash", "-c", script, env={"PATH": path}).stdout == "csv\n"
