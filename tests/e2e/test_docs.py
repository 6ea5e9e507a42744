"""The generated reference, and the check of links."""

import re
import runpy
import shutil
import sys

import pytest
from support.collector import Collector
from support.programs import BIN, ROOT, run

# Spelled apart, so that the check of this tree does not follow the made-up paths below.
DOCS = "docs"
GENERATOR = runpy.run_path(str(ROOT / "scripts/generate_docs.py"))
metrics_in, values_page = GENERATOR["metrics_in"], GENERATOR["values_page"]


def script(name, *words, status=0):
    return run(sys.executable, ROOT / "scripts" / name, *words, status=status).stderr


def test_the_reference_is_current_and_an_edited_page_is_rewritten(tmp_path):
    shutil.copytree(ROOT / DOCS / "reference", tmp_path, dirs_exist_ok=True)
    script("generate_docs.py", "--check", BIN, tmp_path)
    page = tmp_path / "flags.md"
    current = page.read_text()
    page.write_text(current.replace("--retention=", "--keep="))
    complaint = script("generate_docs.py", "--check", BIN, tmp_path, status=1)
    assert complaint == f"error: out of date: {page}\nhint: make docs\n"
    script("generate_docs.py", BIN, tmp_path)
    assert page.read_text() == current


def test_the_reference_has_each_metric_as_a_collector_serves_it(tmp_path):
    with Collector(tmp_path) as collector:
        text = collector.get("/metrics").decode()
    page = re.sub(r"\{\w+\}", "", (ROOT / DOCS / "reference/metrics.md").read_text())
    served = re.findall(r"# HELP (\w+) (.*)\n# TYPE \1 (\w+)", text)
    assert len(served) > 20
    for name, meaning, kind in served:
        assert f"| `{name}` | {kind} | {meaning} |" in page


def test_a_metric_has_its_label_and_one_that_cannot_be_read_is_an_error(tmp_path):
    source = tmp_path / "a.c"
    source.write_text("""
        const char *name = "kiln_pods";
        metrics_family(out, name, "gauge", "Pods, "
                       "by state.");
        metrics_labelled(out, name, "state", "up", 1);""")
    assert list(metrics_in(source)) == [["`kiln_pods{state}`", "gauge", "Pods, by state."]]
    source.write_text("metrics_counter(out, totals[i].name, totals[i].help, 1);")
    with pytest.raises(SystemExit, match="a literal name and help"):
        list(metrics_in(source))


def test_a_chart_value_needs_a_comment():
    assert "| `tls.key` | `a\\|b` | Its key. |" in values_page("tls:\n  # Its key.\n  key: a|b\n")
    with pytest.raises(SystemExit, match=r"tls\.key needs a comment"):
        values_page("# TLS.\ntls:\n  key: a\n")


def test_every_link_resolves():
    script("check_links.py", ROOT)


def test_broken_links_and_lost_pages_are_named(tmp_path):
    (tmp_path / DOCS).mkdir()
    (tmp_path / "README.md").write_text(f"[a]({DOCS}/a.md#the-x-flag-1) [b](https://example.com)")
    (tmp_path / DOCS / "a.md").write_text(
        "# The `x` flag\n## The `x` flag\n```\n# Code\n[c](c.md)\n```\n[d](#code) [e](e.md)\n"
    )
    (tmp_path / DOCS / "lost.md").write_text("# Lost\n[Itself](#lost)\n")
    (tmp_path / "a.c").write_text(f"/* See {DOCS}/gone.md. */")
    assert script("check_links.py", tmp_path, status=1).splitlines() == [
        f"a.c: {DOCS}/gone.md: no such file",
        f"{DOCS}/a.md: #code: no such heading",
        f"{DOCS}/a.md: e.md: no such file",
        f"{DOCS}/lost.md: no page links to it",
    ]
