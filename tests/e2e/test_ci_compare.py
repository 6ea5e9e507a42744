"""`kiln ci compare` on runs with known values. The statistics have unit tests."""

import gzip
import json
import shutil

import pytest
from support.ci_runs import MS, upload_runs, write_runs
from support.pprof import pprof_of
from support.programs import ROOT, kiln

SLOWER_PARSE = {"main;parse": 520}


@pytest.fixture
def base(tmp_path):
    return write_runs(tmp_path / "base")


def compare(*words, status=0):
    return json.loads(kiln("ci", "compare", *words, "-o", "json", status=status).stdout)


def test_a_regression_is_named_in_every_form(base, tmp_path):
    new = write_runs(tmp_path / "new", SLOWER_PARSE)
    outs = [f"--out={tmp_path}/out.{form}" for form in ("md", "json", "svg", "html")]
    table = kiln("ci", "compare", base, new, "--threshold", "10%", *outs, status=3).stdout
    first = table.splitlines()[4].split()
    assert first[:2] + first[3:] == ["regression", "+30.0%", "400ms", "520ms", "parse"]
    assert table.endswith("Regression: 1 function grew by more than 10%.\n")

    answer = json.loads((tmp_path / "out.json").read_text())
    assert (answer["verdict"], answer["base"]["runs"]) == ("regression", 5)
    assert [row["verdict"] for row in answer["functions"]] == ["regression"] + 3 * ["pass"]
    assert answer["functions"][0]["excess"] == pytest.approx(120 * MS)
    assert "| 400ms | 520ms | `parse` |\n" in (tmp_path / "out.md").read_text()
    assert "parse" in (tmp_path / "out.svg").read_text()
    assert f'"base_self":{400 * MS}' in (tmp_path / "out.html").read_text()
    assert compare(base, new, "--threshold=35")["verdict"] == "pass"
    assert compare(new, base)["functions"][0]["verdict"] == "improved"


def test_a_slower_runner_fails_only_the_total(base, tmp_path):
    new = write_runs(tmp_path / "new", factor=1.4)
    answer = compare(base, new, status=3)
    assert answer["common_factor"] == pytest.approx(1.4)
    assert {row["verdict"] for row in answer["functions"]} == {"pass"}
    assert answer["whole"]["verdict"] == "regression" and "--ignore-total" in answer["summary"]
    assert compare(base, new, "--ignore-total")["verdict"] == "pass"


@pytest.mark.parametrize(
    ("before", "after", "name", "verdict"),
    [
        ({}, {"main;parse": 0, "main;read": 400}, "read", "moved"),
        ({}, {"main;parse": 0, "main;read": 520}, "read", "regression"),
        ({}, {"main;parse": 100, "main;parse;lex": 300}, "lex", "moved"),
        ({}, {"main;parse": 300, "main;parse;lex": 300}, "lex", "regression"),
        ({"main;parse": 100, "main;parse;lex": 300}, {}, "parse", "moved"),
        ({"main;parse;lex": 10}, SLOWER_PARSE, "parse", "regression"),
        ({"main;tax;round": 300}, {"main;parse;lex": 300}, "lex", "regression"),
    ],
)
def test_renaming_splitting_and_inlining_are_not_growth(before, after, name, verdict, tmp_path):
    sides = write_runs(tmp_path / "base", before), write_runs(tmp_path / "new", after)
    first = compare(*sides, status=3 if verdict == "regression" else 0)["functions"][0]
    assert (first["name"], first["verdict"]) == (name, verdict)


def test_one_file_a_side_is_too_little_data(base):
    files = base / "0.pb.gz", base / "1.pb.gz"
    assert "Too little data to decide: 2 runs" in kiln("ci", "compare", *files).stdout
    assert compare(*files, "--fail-undecided", status=1)["verdict"] == "undecided"


def test_a_folder_of_jfr_files_is_a_side(tmp_path):
    (tmp_path / "notes.txt").write_text("not a profile")
    recording = gzip.decompress((ROOT / "tests/fixtures/cpu-time.jfr.gz").read_bytes())
    for name in ("a.jfr", "b.JFR", "c.jfr"):
        (tmp_path / name).write_bytes(recording)
    answer = compare(tmp_path, tmp_path, "--type=cpu_time")
    assert answer["new"]["runs"] == 3
    assert answer["whole"]["new"] > 0 and answer["whole"]["growth"] == 0


def test_names_stay_text_in_markdown_and_the_terminal(base, tmp_path):
    new = write_runs(tmp_path / "new", {"main;a|b `c` <img> @all\x1b[2J\n": 900})
    markdown = kiln("ci", "compare", base, new, "-o", "markdown", status=3).stdout
    assert "| `` a\\|b `c` <img> @all\ufffd[2J\ufffd `` |\n" in markdown
    assert "\x1b" not in kiln("ci", "compare", base, new, status=3).stdout


def test_a_selector_takes_the_passed_runs_of_its_newest_commit(collector, base):
    upload_runs(collector, {"branch": "main", "commit": "old"}, SLOWER_PARSE, hours_ago=72)
    upload_runs(collector, {"branch": "main", "commit": "tip"}, hours_ago=48)
    upload_runs(collector, {"branch": "main", "commit": "bad", "outcome": "failed"}, factor=0.1)
    upload_runs(collector, {"branch": "topic", "commit": "new"}, SLOWER_PARSE, count=4)
    main, flag = '{service="shop-ci", branch="main"}', f"--collector={collector.url}"

    answer = compare(main, '{branch="topic"}', flag, status=3)
    assert answer["base"] == {"name": f"{main} at commit tip", "runs": 5}
    assert (answer["new"]["runs"], answer["functions"][0]["name"]) == (4, "parse")
    assert compare(main, base, flag)["verdict"] == "pass"
    assert compare('{commit="old"}', base, flag)["functions"][0]["verdict"] == "improved"
    assert "no samples" in kiln("ci", "compare", '{branch="x"}', base, flag, status=1).stderr

    upload_runs(collector, {"branch": "topic", "commit": "new", "os": "other"}, count=1)
    assert (
        "differ in the label os"
        in compare(base, '{branch="topic"}', flag, status=None)["warnings"][0]
    )
    collector.upload((base / "0.pb.gz").read_bytes(), service="cart", branch="topic", commit="new")
    result = kiln("ci", "compare", base, '{branch="topic"}', flag, status=1)
    assert "more than one service" in result.stderr
    assert "on both sides" in compare(base, '{service="cart"}', flag)["warnings"][0]


def test_ci_alone_names_its_commands():
    assert "ci run or ci compare" in kiln("ci", status=2).stderr
    assert "ci compare" in kiln("ci", "--help").stdout


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("base", 2, "needs BASE NEW"),
        ("base missing", 1, "missing: no such folder or file"),
        ("base empty", 1, "empty holds no profile"),
        ("base damaged", 1, "damaged/1.pb.gz: "),
        ("base bytes.pb.gz", 1, "has cpu in nanoseconds, and other runs in bytes"),
        ("base idle.pb.gz", 1, "idle.pb.gz has no samples"),
        ("base base --type heap", 1, "--type takes: cpu"),
        ("base base --process (", 2, "--process: "),
        ("base base --threshold lots", 2, "a percentage"),
        ("base base --threshold 0.1", 2, "such as 10% or 0.1%"),
        ("base base --out x.pdf", 2, ".md, .json"),
    ],
)
def test_bad_input_names_the_cause(words, status, cause, base, tmp_path):
    (tmp_path / "empty").mkdir()
    shutil.copytree(base, tmp_path / "damaged")
    (tmp_path / "damaged/1.pb.gz").write_bytes((base / "1.pb.gz").read_bytes()[:30])
    (tmp_path / "bytes.pb.gz").write_bytes(pprof_of({"main": [1]}, ["cpu/bytes"]))
    (tmp_path / "idle.pb.gz").write_bytes(pprof_of({}))
    result = kiln("ci", "compare", *words.split(), cwd=tmp_path, status=status)
    assert cause in result.stderr and not result.stdout
