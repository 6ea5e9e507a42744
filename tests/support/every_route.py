"""Holds every route in collector/api/routes.c to the access rules.

A new route that reads needs, in READS, a request whose answer shows an administrator something
hidden; one that writes needs an entry in WRITES. Until it has that, the walk fails.
"""

import base64
import gzip
import json
import re

import pytest
from websockets.exceptions import InvalidStatus

from support.collector import TIMEOUT
from support.fake_agent import Series, window_start
from support.pprof import pprof_of
from support.programs import ROOT

HIDDEN = b"hidden"
EVERYTHING = ['{namespace=~".*"}', '{namespace!="x"}', '{service=~"h.*|own"}', '{node_unit=~".*"}']
FORMATS = ["flamegraph", "top", "tree", "folded", "pprof", "speedscope", "svg", "kiln"]

QUERIER = "/querier.v1.QuerierService/"
CPU = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"


def connect_call(**message):
    return {"body": json.dumps(message), "headers": {"Content-Type": "application/json"}}


def ingest(service, namespace):
    return {"body": b"main;written 1\n", "name": f"{service}{{namespace={namespace or ''}}}"}


def push(service, namespace):
    labels = {"service_name": service, "namespace": namespace or ""}
    pairs = [{"name": name, "value": value} for name, value in labels.items()]
    samples = [{"rawProfile": base64.b64encode(pprof_of({"main;written": [1]})).decode()}]
    return connect_call(series=[{"labels": pairs, "samples": samples}])


# By path, the keywords of Collector.request. A route that is not listed gets one with none.
READS = {
    "/api/v1/query": [{"format": name} for name in FORMATS] + [{"query": q} for q in EVERYTHING],
    "/api/v1/diff": [{"base_query": query} for query in EVERYTHING],
    "/api/v1/timeline": [{"group_by": "service"}, {"group_by": "namespace"}],
    "/api/v1/history": [{"function": "main", "group_by": "service"}],
    "/api/v1/labels": [
        {},
        {"name": "service"},
        {"name": "node_unit"},
        {"name": "namespace", "prefix": "h"},
    ],
    QUERIER + "ProfileTypes": [connect_call()],
    QUERIER + "LabelNames": [connect_call(), connect_call(matchers=EVERYTHING)],
    QUERIER + "LabelValues": [connect_call(name="service_name", matchers=EVERYTHING)],
    QUERIER + "SelectMergeStacktraces": [
        connect_call(profileTypeID=CPU, labelSelector=query) for query in EVERYTHING
    ],
    QUERIER + "SelectMergeSpanProfile": [connect_call(profileTypeID=CPU)],
    QUERIER + "SelectSeries": [connect_call(profileTypeID=CPU, groupBy=["namespace", "service"])],
}

# Reads whose answers hold no names, so only a refusal shows that they keep to the namespaces.
NAME_NOTHING = ["/api/v1/settled"]

# By path, the keywords of a request that writes a profile of the service `service`. `namespace` is
# None to name none.
WRITES = {
    "/ingest": ingest,
    "/pyroscope/ingest": ingest,
    "/push.v1.PusherService/Push": push,
    "/api/v1/profiles": lambda service, namespace: {
        "body": b"main;written 1\n",
        "label": [f"service={service}", *([f"namespace={namespace}"] if namespace else [])],
    },
}


def routes():
    """(method, path, permission)"""
    table = (ROOT / "collector/api/routes.c").read_text()
    found = re.findall(r'\{"([A-Z]+)",\s*"([^"]+)",\s*PERMISSION_([A-Z]+)', table)
    assert len(found) == table.count("PERMISSION_"), "a route is not written as the others are"
    return found


def send_samples(agent, namespace, hidden_namespace):
    """What the walk looks for. The second namespace's name starts with "hidden"."""
    hidden = {"namespace": hidden_namespace, "service": "hidden", "hidden_label": "1"}
    samples = {
        Series({"namespace": namespace, "service": "own"}): {"main;own_function": 10**9},
        Series(hidden): {"main;hidden_function": 10**9},
        Series(hidden, type="hidden_type"): {"main;hidden_function": 2},
        Series({"node_unit": "hidden.service", "service": "hidden.service"}): {
            "main;hidden_unit_function": 10**9
        },
    }
    agent.send_window(window_start(-30), samples)


def shows_hidden(response):
    body = response.content
    body = gzip.decompress(body) if body.startswith(b"\x1f\x8b") else body
    return HIDDEN in body or HIDDEN.decode() in str(response.headers)


class Walk:
    """`api` is a Collector with an administrator's token. `token` may touch only `namespace`, or
    has it as its own."""

    def __init__(self, api, token, namespace, hidden_namespace):
        self.api, self.token = api, token
        self.namespace, self.hidden_namespace = namespace, hidden_namespace

    def send(self, token, method, path, headers=None, **request):
        headers = {**(headers or {}), "X-Kiln-Token": token}
        return self.api.request(method, path, headers=headers, **request)

    def check(self, method, path, permission):
        if permission != "NONE":
            for token in ("", "not-a-token"):
                assert self.send(token, method, path).status_code == 401, path
        getattr(self, f"check_{permission.lower()}")(method, path)

    def check_read(self, method, path):
        requests = READS.get(path, [{}])
        for request in requests:
            response = self.send(self.token, method, path, **request)
            assert response.ok, f"{path} {request}: {response.text}"
            assert not shows_hidden(response), f"{path} {request}: {response.text}"
        if path in NAME_NOTHING:
            other = f'{{namespace="{self.hidden_namespace}"}}'
            assert self.send(self.token, method, path, query=other).status_code == 403, path
            return
        seen = [shows_hidden(self.api.request(method, path, **request)) for request in requests]
        assert any(seen), f"{path} hid nothing from the team: add a request for it to READS"

    def check_write(self, method, path):
        assert path in WRITES, f"add {path} to WRITES"
        service = "written" + re.sub(r"\W", "_", path)
        refused = self.send(
            self.token, method, path, **WRITES[path](service, self.hidden_namespace)
        )
        assert refused.status_code == 403, f"{path}: {refused.text}"
        taken = self.send(self.token, method, path, **WRITES[path](service, None))
        assert taken.ok, f"{path}: {taken.text}"
        either = f"{self.namespace}|{self.hidden_namespace}|"
        query = f'{{service="{service}", namespace=~"{either}"}}'
        found = self.api.get("labels", name="namespace", query=query, to="now+1m")
        assert found["values"] == [self.namespace], path

    def check_known(self, method, path):
        response = self.send(self.token, method, path)
        assert self.namespace in response.json()["read"] and not shows_hidden(response), path

    def check_admin(self, method, path):
        assert self.send(self.token, method, path).status_code == 403, path
        assert self.api.request(method, path).status_code not in (401, 403), path

    def check_agent(self, method, path):
        for token in (self.token, "not-a-token"):
            with pytest.raises(InvalidStatus, match="40[13]"):
                self.api.websocket(path, additional_headers={"X-Kiln-Token": token}).__enter__()

    check_peer = check_agent

    def check_none(self, method, path):
        """Such a route serves no data, or is a socket that checks each message."""
        if path != "/api/v1/live":
            anyone, admin = self.send("", method, path), self.api.request(method, path)
            assert (anyone.status_code, anyone.content) == (admin.status_code, admin.content), path
            assert b"hidden_function" not in anyone.content, path
            return
        for mode in ("deltas", "snapshots"):
            assert "hidden" in self.first_message(self.api.headers["X-Kiln-Token"], mode)
            own = self.first_message(self.token, mode)
            assert ("own_function" in own, "hidden" in own) == (True, False)
            assert json.loads(self.first_message("", mode))["code"] == "unauthenticated"

    def first_message(self, token, mode):
        request = {"op": "subscribe", "id": "a", "window": "10m", "mode": mode, "token": token}
        with self.api.websocket(additional_headers={}) as socket:
            socket.send(json.dumps(request))
            return socket.recv(TIMEOUT)

    def check_names_and_ids(self):
        """Knowing what to ask for does not help."""
        query = f'{{namespace="{self.hidden_namespace}"}}'
        assert self.send(self.token, "GET", "query", query=query).status_code == 403
        for profile in self.api.get("profiles", query=query, limit=5)["profiles"]:
            assert self.api.query(id=profile["id"])["total"] > 0
            for path, name in (("query", "id"), ("profiles", "id"), ("diff", "base_id")):
                assert not shows_hidden(self.send(self.token, "GET", path, **{name: profile["id"]}))
        assert not shows_hidden(self.api.request("GET", "/metrics"))
