"""Long outages: the agent's own stream code, on a replay's clock, and the real collector."""

import json

import pytest
from support.fake_agent import window_start
from support.programs import BUILD, run

RATE, PERIOD = 20, 10**9 // 49
BUFFERED_WINDOWS = 180


@pytest.mark.parametrize(("minutes", "lost"), [(10, 0), (31, 31 * 6 - BUFFERED_WINDOWS)])
def test_an_agent_catches_up_and_counts_what_it_dropped(collector, tmp_path, minutes, lost):
    recording = tmp_path / "recording.folded"
    recording.write_text("".join(f"main;serve;function_{i} 1\n" for i in range(5000)))
    start, seconds = window_start(-3000), minutes * 60 + 60
    flags = {"collector": collector.url, "rate": RATE, "from": start, "seconds": seconds}
    flags["away-seconds"] = minutes * 60
    command = [BUILD / "drivers/load", *(f"--{name}={value}" for name, value in flags.items())]
    assert json.loads(run(*command, recording).stdout)["windows_lost"] == lost

    answer = collector.query(from_=start, to=start + seconds, format="top", limit=1)
    assert answer["total"] == (seconds - 10 * lost) * RATE * PERIOD
    gap = f"the agent on node-0 dropped {lost} windows in this range, so totals are too low"
    assert answer["warnings"] == ([gap] if lost else [])
