"""Requests that the release documents."""

import base64
import gzip
import json
import re
from pathlib import Path
from typing import Any

import yaml
from support.collector import TIMEOUT, Collector
from support.every_route import CPU, QUERIER
from support.fake_agent import SECOND
from support.pprof import pprof_of

from released.commands import essence
from released.scene import Scene

# Here the range is the scene's, so that rates are the same each time.
RANGED = ("/api/v1/timeline", "/api/v1/history", "/api/v1/ranking")
WEB = {"query": '{service="web"}'}
SERVE = {"function": "serve"}
NEEDED = {"callers": SERVE, "callees": SERVE, "revision": WEB, "previous": WEB}
FOLDED = b"main;parse 99\nmain;gc 198\n"
PPROF = pprof_of({"main;parse": [SECOND]})
JSON = {"Content-Type": "application/json"}


def from_openapi(path: Path) -> list[dict[str, Any]]:
    """One for each value that a route's parameter is documented with."""
    spec, requests = yaml.safe_load(path.read_text()), []
    for route, methods in spec["paths"].items():
        if "200" not in methods["get"]["responses"]:
            continue
        parameters = [
            spec["components"]["parameters"][each["$ref"].split("/")[-1]]
            if "$ref" in each
            else each
            for each in methods["get"].get("parameters", [])
        ]
        required = {each["name"]: each["example"] for each in parameters if each.get("required")}
        requests.append({"path": route, **required})
        for each in parameters:
            schema = each["schema"]
            if each["name"] == "max_profiles":
                each = each | {"example": 1000}  # which ones a sample takes depends on their ids
            values = [*schema.get("enum", []), schema.get("default"), each.get("example")]
            values += [True, False] * (schema.get("type") == "boolean")
            for value in dict.fromkeys(json.dumps(value) for value in values if value is not None):
                given = json.loads(value) if value not in ("true", "false") else value
                needed = NEEDED.get(each["name"]) or NEEDED.get(str(given), {})
                requests.append({"path": route, **required, **needed, each["name"]: given})
    return [*requests, {"path": "/api/v1/query", "form": "top"}, {"path": "/api/v1/nothing"}]


def answer(request: dict[str, Any], scene: Scene, collector: Collector) -> Any:
    params = dict(request)
    path = params.pop("path")
    if path in RANGED:
        params |= {"from": scene.start, "to": scene.end}
        params |= {} if path.endswith("ranking") or "points" in params else {"step": "1m"}
    response = collector.request("GET", path, **params)
    kind = response.headers["Content-Type"].split(";")[0]
    found = {"status": response.status_code, "type": kind}
    if summary := response.headers.get("X-Kiln-Summary"):
        found["summary_header"] = json.loads(summary)
    if path == "/metrics":
        found["body"] = dict.fromkeys(re.findall(r"^\w+", response.text, re.MULTILINE), True)
    elif kind != "application/octet-stream":
        found["body"] = essence(
            response.text, "json" if "json" in kind else params.get("format", "")
        )
    return scene.timeless(found)


def writes(collector: Collector) -> dict[str, Any]:
    """Each documented way to send a profile, with the answer and what is then stored."""
    form = b'--x\r\nContent-Disposition: form-data; name="profile"; filename="p"\r\n\r\n'
    form_headers = {"Content-Type": "multipart/form-data; boundary=x"}
    series = {
        "labels": [{"name": "service_name", "value": "rpc"}, {"name": "a.b", "value": "c"}],
        "samples": [{"rawProfile": base64.b64encode(PPROF).decode()}],
    }
    ways = {
        "batch": ("/ingest", FOLDED, {"name": "batch.cpu", "sampleRate": 50}),
        "plain": ("/pyroscope/ingest", FOLDED, {"name": "plain{env=test,source=x}"}),
        "zipped": ("/ingest", gzip.compress(FOLDED), {"name": "zipped.alloc_space"}),
        "held": ("/ingest", FOLDED, {"name": "held.inuse_space{__session_id__=s}"}),
        "lines": ("/ingest", b"main;gc\nmain;gc\n", {"name": "lines", "format": "lines"}),
        "single": ("/ingest", b"main 5\n", {"name": "single", "from": "now-1m", "until": "now"}),
        "odd": ("/ingest", b"# a comment\n\nmain;gc 1.5\n", {"name": "odd"}),
        "form": (
            "/ingest",
            form + PPROF + b"\r\n--x--\r\n",
            {"name": "form", "format": "pprof", "headers": form_headers},
        ),
        "rpc": ("/push.v1.PusherService/Push", json.dumps({"series": [series]}), {"headers": JSON}),
        "file": ("/api/v1/profiles", PPROF, {"label": "service=file"}),
    }
    found = {}
    for service, (path, body, params) in ways.items():
        response = collector.request("POST", path, body, **params)
        selector = f'{{service="{service}"}}'
        found[service] = {
            "status": response.status_code,
            "body": essence(response.text, "json"),
            "stacks": collector.stacks(selector),
            "types_found": collector.get("types", query=selector)["types"],
            "labels": collector.get("profiles", query=selector)["profiles"][0]["labels"],
        }
    return found


def grafana(scene: Scene, collector: Collector) -> dict[str, Any]:
    times = {"start": scene.start * 1000, "end": scene.end * 1000}
    web = {"profileTypeID": CPU, "labelSelector": '{service_name="web"}'}
    messages = {
        "ProfileTypes": {},
        "LabelNames": {},
        "LabelValues": {"name": "service_name"},
        "SelectMergeStacktraces": web,
        "SelectMergeSpanProfile": web | {"spanSelector": ["00000000000000aa"]},
        "SelectSeries": web | {"step": 60, "groupBy": ["pod"]},
    }
    found = {
        name: collector.call("POST", QUERIER + name, body=json.dumps(body | times), headers=JSON)
        for name, body in messages.items()
    }
    for series in found["SelectSeries"]["series"]:
        for point in series["points"]:
            point["timestamp"] = int(point["timestamp"]) - times["start"]
    return found


def live(collector: Collector) -> list[Any]:
    subscribe = {"op": "subscribe", "query": '{service="web"}', "type": "cpu", "window": "10m"}
    messages = [
        {"op": "ping"},
        subscribe | {"id": "a", "query": '{service="db"}'},
        subscribe | {"id": "b", "mode": "snapshots", "format": "top", "limit": 2, "hide": "gc"},
        subscribe | {"id": "c", "mode": "snapshots", "by": "line", "shape": "inverted"},
        subscribe | {"id": "d", "window": "2h"},
    ]
    found = []
    for message in messages:
        with collector.websocket() as socket:
            socket.send(json.dumps(message))
            found.append(json.loads(socket.recv(TIMEOUT)))
    return found


def other_answers(scene: Scene, collector: Collector) -> dict[str, Any]:
    """Writes to the collector."""
    return {
        "grafana": scene.timeless(grafana(scene, collector)),
        "live": scene.timeless(live(collector)),
        "writes": Scene(0).timeless(writes(collector)),
    }
