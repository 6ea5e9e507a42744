"""The last release's agent and collector with these, in both orders. See `make test-upgrade`."""

import time

import pytest
from support import collector as collectors
from support import recording as recordings
from support.collector import Collector
from support.programs import BIN, BUILD, needs_root, wait_for
from support.recording import BURNER, let_it_burn, recording, stopped

pytestmark = needs_root

PROGRAMS = {"old": BUILD / "last-release/build/bin", "new": BIN}


def burn_into_next_window(burner):
    window = time.time() // 10
    let_it_burn(burner, 0.3)
    wait_for(lambda: (time.time() - 2) // 10 > window, "new window")


@pytest.mark.parametrize("agent", ["old", "new"], ids=["collector first", "agent first"])
def test_each_sample_is_stored_once_across_the_collectors_upgrade(agent, tmp_path, monkeypatch):
    """The agent's own file says what it sampled: before, while and after the collector is down."""
    out = tmp_path / "sampled.folded"
    monkeypatch.setattr(collectors, "BIN", PROGRAMS["old"])
    monkeypatch.setattr(recordings, "BIN", PROGRAMS[agent])
    with Collector(tmp_path / "data") as collector:
        options = ["--collector", collector.url, "--label=service=db", "--out", out]

        def stored():
            return collector.stacks('{service="db"}', from_="now-1h", to="now+1m")

        with stopped(BURNER) as burner, recording(burner, *options):
            burn_into_next_window(burner)
            if agent == "old":  # a new one keeps its windows for the new collector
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
