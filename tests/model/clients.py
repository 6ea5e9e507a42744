"""Asks a collector, directly or through the plugin, and notes each request for the report."""

import json
import shlex
from datetime import UTC, datetime, timedelta
from urllib.parse import unquote_plus

from support.programs import kiln

from model.report import Disagreement

EPOCH = datetime.fromtimestamp(0, UTC)
MILLISECOND = timedelta(milliseconds=1)


def time_text(time):
    return (EPOCH + time * MILLISECOND).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def parse_time(text):
    time = (datetime.fromisoformat(text) - EPOCH) / MILLISECOND
    return int(time) if time.is_integer() else time


def selector(matchers):
    return "{" + ",".join(f'{name}{operator}"{value}"' for name, operator, value in matchers) + "}"


def params_of(question, prefix=""):
    params = {
        f"{prefix}query": selector(question.matchers),
        f"{prefix}from": time_text(question.start),
        f"{prefix}to": time_text(question.end),
    }
    return params if prefix else params | {"type": question.type} | question.filters


class Api:
    def __init__(self, collector):
        self.collector = collector
        self.asked = []

    def request(self, method, path, **options):
        response = self.collector.request(method, path, **options)
        body = options["body"] if isinstance(options.get("body"), str) else ""
        self.asked.append(f"{method} {unquote_plus(response.request.path_url)} {body}")
        if not response.ok:
            raise Disagreement("status", 200, f"{response.status_code} {response.text}")
        return response

    def get(self, route, **params):
        return self.request("GET", route, **params).json()

    def file(self, **params):
        """Its bytes and its summary."""
        response = self.request("GET", "query", **params)
        return response.content, json.loads(response.headers["X-Kiln-Summary"])

    def querier(self, method, **message):
        path, headers = f"/querier.v1.QuerierService/{method}", {"Content-Type": "application/json"}
        return self.request("POST", path, body=json.dumps(message), headers=headers).json()


class Plugin:
    """Takes the parameters of the routes that the plugin has a command for."""

    def __init__(self, collector):
        self.collector = collector
        self.asked = []

    def get(self, route, **params):
        params = {name: value for name, value in params.items() if value is not None}
        command = {"query": params.pop("format", None), "ranking": "top"}.get(route, route)
        operands = [params.pop(name) for name in ("function", "base_query") if name in params]
        words = [command, *operands, params.pop("query"), "-A", "-ojson"]
        if params.pop("measure", None) == "self":
            words.append("--self")
        for name, value in params.items():
            words.append(f"--{name.removeprefix('group_').replace('_', '-')}={value}")
        self.asked.append(shlex.join(["kiln", *words]))
        result = kiln(*words, "--collector", self.collector.url, status=None)
        if result.returncode:
            raise Disagreement("exit status", 0, f"{result.returncode} {result.stderr}")
        return json.loads(result.stdout)
