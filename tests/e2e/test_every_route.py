"""Every route keeps namespaces apart. tests/cluster/test_access.py repeats this with RBAC."""

import json

import pytest
from support.collector import Collector
from support.every_route import Walk, routes, send_samples
from support.fake_agent import FakeAgent
from support.programs import wait_for


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    folder = tmp_path_factory.mktemp("routes")
    (folder / "tokens").write_text("admin-secret\nteam-secret own\n")
    with Collector(folder / "data", "--token-file", folder / "tokens", token="admin-secret") as api:
        targets = [{"namespace": "own", "samples": 1}, {"namespace": "hidden", "samples": 2}]
        with FakeAgent(api.url, headers=api.headers) as agent:
            send_samples(agent, "own", "hidden")
            agent.send_status(
                {"kernel": "6.1.0", "samples": 3, "targets": targets, "new": "hidden"}
            )
            wait_for(lambda: "6.1.0" in json.dumps(api.get("status")), "status")
        yield Walk(api, "team-secret", "own", "hidden")


@pytest.mark.parametrize(("method", "path", "permission"), routes())
def test_a_route_keeps_to_the_callers_namespaces(walk, method, path, permission):
    walk.check(method, path, permission)


def test_names_and_ids_open_nothing(walk):
    walk.check_names_and_ids()


def test_a_teams_status_has_the_node_and_counts_only_its_own_pods(walk):
    (agent,) = walk.send(walk.token, "GET", "status").json()["agents"]
    own = [{"namespace": "own", "samples": 1}]
    assert agent["status"] == {"kernel": "6.1.0", "samples": 1, "targets": own}
