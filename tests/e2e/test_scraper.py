"""The scraper without a cluster. tests/cluster/test_scraping.py has it at work."""

import json
import socket

from support.collector import Collector
from support.programs import kiln, wait_for


def test_scrapes_pause_and_say_why_while_pods_cannot_be_watched(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        server = f"http://127.0.0.1:{closed.getsockname()[1]}"
        config = {
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test"}}],
            "clusters": [{"name": "test", "cluster": {"server": server}}],
        }
        (tmp_path / "config").write_text(json.dumps(config))
        with Collector(tmp_path / "data", "--scrape", "--kubeconfig", tmp_path / "config") as api:
            wait_for(lambda: api.get("status")["scrapes"]["problem"], "problem")
            assert "paused: cannot watch pods" in kiln("status", "--collector", api.url).stdout
            assert api.metric("kiln_scrapes_total") == 0
