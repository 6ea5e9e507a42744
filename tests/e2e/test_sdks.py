"""Pyroscope's own SDKs, told only their name, the collector's address and a token."""

import contextlib
import os
import subprocess
import sys

import pytest
from support.collector import Collector
from support.programs import BUILD, ROOT, run, wait_for

TOKEN = "shop-secret"
CLIENTS = ROOT / "tests/clients"
NO_PROXY = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}


@contextlib.contextmanager
def running(*command, **settings):
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=NO_PROXY | settings) as process:
        try:
            yield
        finally:
            process.kill()


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    """A collector that the Python and Java services push to, each every 10 s."""
    folder = tmp_path_factory.mktemp("sdks")
    (folder / "tokens").write_text(f"{TOKEN} shop\n")
    jar = BUILD / "clients/pyroscope.jar"
    run("javac", "-cp", jar, "-d", folder, CLIENTS / "Shop.java", timeout=280)
    with Collector(folder / "data", "--token-file", folder / "tokens", token=TOKEN) as api:
        settings = {
            "PYROSCOPE_APPLICATION_NAME": "java.shop",
            "PYROSCOPE_SERVER_ADDRESS": api.url,
            "PYROSCOPE_BASIC_AUTH_USER": "sdk",
            "PYROSCOPE_BASIC_AUTH_PASSWORD": TOKEN,
        }
        with (
            running(sys.executable, CLIENTS / "shop.py", api.url, TOKEN),
            running("java", f"-javaagent:{jar}", "-cp", folder, "Shop", **settings),
        ):
            yield api


def totals(api, service, kind, matchers=""):
    selector = f'{{service="{service}", source="push", namespace="shop", {matchers}}}'
    top = api.query(selector, type=kind, format="top", limit=0, to="now+1m")
    return {row["name"]: row["total"] for row in top["functions"]}


def types(api, service):
    found = api.get("types", query=f'{{service="{service}"}}', to="now+1m")["types"]
    return {kind["name"]: kind["unit"] for kind in found}


def test_the_go_sdk_gives_cpu_and_memory(api):
    run(BUILD / "clients/sdk", api.url, TOKEN, env=NO_PROXY)
    assert totals(api, "go.shop", "cpu")["main.spin"] >= 50_000_000
    assert totals(api, "go.shop", "alloc_space")["main.keepMemory"] == pytest.approx(64 << 20, 0.01)
    assert totals(api, "go.shop", "inuse_space")["main.keepMemory"] > 0
    assert types(api, "go.shop") == {
        "cpu": "nanoseconds",
        "alloc_objects": "count",
        "alloc_space": "bytes",
        "inuse_objects": "count",
        "inuse_space": "bytes",
    }


@pytest.mark.parametrize(("service", "spin"), [("python.shop", "spin"), ("java.shop", "Shop.spin")])
def test_an_sdk_gives_cpu_time_with_the_programs_own_labels(api, service, spin):
    time = wait_for(
        lambda: totals(api, service, "cpu", 'route="cart"').get(spin), spin, timeout=180
    )
    assert time % 10_000_000 == 0, "both sample at 100 Hz"
    assert not totals(api, service, "cpu", 'route="other"')
    assert types(api, service) == {"cpu": "nanoseconds"}
