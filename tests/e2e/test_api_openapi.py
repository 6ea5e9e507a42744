"""Holds docs/openapi.yaml to the real collector: its routes, parameters and answers."""

import json
import re

import pytest
import yaml
from jsonschema import Draft202012Validator
from support.collector import Collector
from support.fake_agent import SECOND, FakeAgent, Series, window_start
from support.programs import ROOT

SPEC = yaml.safe_load((ROOT / "docs" / "openapi.yaml").read_text())
OPERATIONS = {
    f"{method.upper()} {path}": operation
    for path, methods in SPEC["paths"].items()
    for method, operation in methods.items()
}
REQUESTS = [name for name, operation in OPERATIONS.items() if "200" in operation["responses"]]


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with Collector(tmp_path_factory.mktemp("data")) as collector, FakeAgent(collector.url) as agent:
        for revision in range(2):
            pod = Series({"service": "web", "pod": f"web-{revision}", "revision": str(revision)})
            stacks = {"main;parse@parse.c:7": SECOND, "main;gc": SECOND}
            agent.send_window(window_start(-120 + 60 * revision), {pod: stacks})
        yield collector


def resolved(item):
    if "$ref" not in item:
        return item
    _, _, kind, name = item["$ref"].split("/")
    return SPEC["components"][kind][name]


def parameters(name):
    return [resolved(parameter) for parameter in OPERATIONS[name].get("parameters", [])]


def documented_values(parameter):
    schema = parameter["schema"]
    values = [*schema.get("enum", []), schema.get("default"), parameter.get("example")]
    values += ["true", "false"] * (schema.get("type") == "boolean")
    return [json.dumps(v) if isinstance(v, bool) else v for v in values if v is not None]


def call(api, name, /, **params):
    """Checks the answer against what is documented for its status."""
    method, path = name.split()
    required = {p["name"]: p["example"] for p in parameters(name) if p.get("required")}
    if params.get("shape") in ("callers", "callees"):
        required["function"] = "main"
    body = b"main;f 1\n" if method == "POST" else None
    response = api.request(method, path, body, **required | params)

    responses = OPERATIONS[name]["responses"]
    content = resolved(responses.get(str(response.status_code)) or responses["default"])["content"]
    if schema := content[response.headers["Content-Type"].split(";")[0]].get("schema"):
        Draft202012Validator({**schema, "components": SPEC["components"]}).validate(response.json())
    return response


def test_the_schemas_are_valid():
    for schema in SPEC["components"]["schemas"].values():
        Draft202012Validator.check_schema(schema)


def test_every_route_is_documented(api):
    served = re.findall(r"[A-Z]+ /api/[^,\s]+", api.request("GET", "nothing").json()["error"])
    assert sorted(served) == sorted(name for name in OPERATIONS if "/api/" in name)


@pytest.mark.parametrize("name", [name for name in REQUESTS if "/api/" in name])
def test_every_parameter_is_documented(api, name):
    _, _, accepted = call(api, name, unknown=1).json()["error"].partition("expected one of ")
    assert set(re.findall(r"\w+", accepted)) == {p["name"] for p in parameters(name)}


@pytest.mark.parametrize("name", REQUESTS)
def test_every_documented_value_gets_a_documented_answer(api, name):
    assert call(api, name).ok
    for parameter in parameters(name):
        for value in documented_values(parameter):
            response = call(api, name, **{parameter["name"]: value})
            assert response.ok, f"{response.url}: {response.text}"
        if choices := parameter["schema"].get("enum"):
            error = call(api, name, **{parameter["name"]: "?"}).json()["error"]
            assert all(choice in error for choice in choices)
