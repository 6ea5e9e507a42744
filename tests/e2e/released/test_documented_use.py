"""What the release's docs tell users to run still gives what it gave then."""

import json
import shutil

import pytest
from released import chart, commands, routes, stores
from released.compare import losses
from released.scene import staged
from support.programs import ROOT


def expect_none(lost):
    report = "\n".join(lost)
    assert not report, report


def test_commands_give_what_they_gave(tmp_path):
    files, notes = stores.load("commands")
    folder = tmp_path / "files"
    stores.write_folder(folder, files)
    commands.write_files(folder)
    with staged(tmp_path / "data") as stage:
        outcomes = {line: commands.outcome(line, *stage, folder) for line in notes["outcomes"]}
    expect_none(losses(notes["outcomes"], outcomes))


def test_every_flag_is_still_there():
    flags = stores.load("commands")[1]["flags"]
    expect_none(losses(flags, {command: commands.flags(command) for command in flags}))


def test_routes_answer_as_they_did(tmp_path):
    notes = stores.load("routes")[1]
    with staged(tmp_path) as stage:
        lost = [
            loss
            for request, old in notes["answers"]
            for loss in losses(old, routes.answer(request, *stage), path=str(request))
        ]
        lost += losses(notes["others"], routes.other_answers(*stage))
    expect_none(lost)


@pytest.mark.skipif(
    not shutil.which("helm") and not shutil.which("micromamba"), reason="needs helm or micromamba"
)
@pytest.mark.parametrize("name", chart.VALUES)
def test_chart_values_give_what_they_gave(name):
    """On top of a whole copy of the release's values.yaml. The resources' schemas count too."""
    files, rendered = stores.load("chart")
    values = files["values.yaml"].decode(), chart.VALUES[name]
    objects = chart.essence(chart.render(ROOT / "charts/kiln", *values))
    # Every address of both families takes in those of IPv4.
    old = json.loads(json.dumps(rendered[name]).replace("--listen=0.0.0.0:", "--listen=:"))
    expect_none(losses(old, objects, lists_grow=True))
