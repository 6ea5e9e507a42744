"""The last release's agent and collector with these. See `make test-upgrade`."""

import time

from support import collector as collectors
from support import recording as recordings
from support.collector import Collector
from support.programs import BIN, BUILD, needs_root, run, wait_for
from support.recording import BURNER, let_it_burn, recording, stopped

pytestmark = needs_root

PROGRAMS = {"old": BUILD / "last-release/build/bin", "new": BIN}


def burn_into_next_window(burner):
    window = time.time() // 10
    let_it_burn(burner, 0.3)
    wait_for(lambda: (time.time() - 2) // 10 > window, "new window")


def test_a_new_recording_says_that_the_collector_is_too_old(tmp_path, monkeypatch):
    monkeypatch.setattr(collectors, "BIN", PROGRAMS["old"])
    with Collector(tmp_path) as collector:
        options = ["--collector", collector.url, "--label=service=db"]
        result = run(BIN / "kiln", "record", *options, "--", "true", status=None)
    assert result.returncode and "this agent needs 1.1" in result.stderr


def test_each_sample_is_stored_once_across_the_collectors_upgrade(tmp_path, monkeypatch):
    """The agent's own file says what it sampled: before, while and after the collector is down."""
    out = tmp_path / "sampled.folded"
    monkeypatch.setattr(collectors, "BIN", PROGRAMS["old"])
    monkeypatch.setattr(recordings, "BIN", PROGRAMS["old"])
    with Collector(tmp_path / "data") as collector:
        options = ["--collector", collector.url, "--label=service=db", "--out", out]

        def stored():
            return collector.stacks('{service="db"}', from_="now-1h", to="now+1m")

        with stopped(BURNER) as burner, recording(burner, *options):
            burn_into_next_window(burner)
            wait_for(stored, "a window in the old collector")
            let_it_burn(burner, 0.3)
            collector.stop()
            burn_into_next_window(burner)
            monkeypatch.setattr(collectors, "BIN", PROGRAMS["new"])
            collector.start()
            burn_into_next_window(burner)
        lines = (line.rpartition(" ") for line in out.read_text().splitlines())
        sampled = {stack: int(value) for stack, _, value in lines}
        assert stored() == sampled and sum(sampled.values()) > 0.8e9
