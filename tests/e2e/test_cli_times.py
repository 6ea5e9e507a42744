"""Times as people type them, and the durations that files say."""

import contextlib
import datetime
import gzip
import http.server
import json
import os
import subprocess
import threading

import pytest
from support.collector import Collector
from support.fake_agent import SECOND, FakeAgent, Series, message_classes, window_start
from support.programs import BIN, kiln
from support.recording import started

# As rules, which need no time zone database.
BERLIN = "CET-1CEST,M3.5.0,M10.5.0/3"
SANTIAGO = "<-04>4<-03>,M9.1.6/24,M4.1.6/24"
INDIA = "IST-5:30"
START = window_start(-600) // 60 * 60


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    """A minute at 1 core, then one at 2."""
    with Collector(tmp_path_factory.mktemp("data")) as collector:
        with FakeAgent(collector.url) as agent:
            web = Series({"service": "web", "pod": "web-0"})
            for i in range(12):
                agent.send_window(START + 10 * i, {web: {"main;f": (1 + i // 6) * 10 * SECOND}})
        yield collector


def plugin(api, zone, *words, **options):
    return kiln(*words, "--collector", api.url, env={**os.environ, "TZ": zone}, **options)


def in_india(seconds, form="%F %H:%M"):
    zone = datetime.timezone(datetime.timedelta(hours=5, minutes=30))
    return datetime.datetime.fromtimestamp(START + seconds, zone).strftime(form)


@pytest.mark.parametrize("form", ["%F %H:%M", "%FT%H:%M", "%F %T", "%FT%T.000"])
def test_a_time_with_no_zone_is_local_and_is_echoed(api, form):
    flags = ["--from", in_india(60, form), "--to", in_india(120, form)]
    result = plugin(api, INDIA, "top", *flags, "-ojson")
    assert json.loads(result.stdout)["total"] == 120 * SECOND
    assert result.stderr == f"Range: from {in_india(60)}:00 +05:30 to {in_india(120)}:00 +05:30\n"


@pytest.mark.parametrize(
    "command",
    ["tree", "flame", "export --format folded", "timeline", "history f", "list", "labels"],
)
def test_every_command_takes_a_date(api, command):
    result = plugin(api, INDIA, *command.split(), "--from", in_india(0, "%F"))
    assert result.stderr == f"Range: from {in_india(0, '%F')} 00:00:00 +05:30 to now\n"


def test_base_ranges_and_selectors_take_local_times(api):
    new = ["--from", in_india(60), "--to", in_india(120), "-ojson"]
    for base in (["--base-from", in_india(0)], ["--base-to", in_india(60)]):
        result = plugin(api, INDIA, "diff", '{service="web"}', *new, *base)
        diff = json.loads(result.stdout)
        assert (diff["base_total"], diff["total"]) == pytest.approx((1, 2))
        assert (
            f"Base range: from {in_india(0)}:00 +05:30 to {in_india(60)}:00 +05:30" in result.stderr
        )

    result = plugin(api, INDIA, "top", f'{{timestamp<"{in_india(60)}"}}', "-ojson")
    assert json.loads(result.stdout)["total"] == 60 * SECOND
    assert f"to {in_india(60)}:00 +05:30" in result.stderr


@pytest.mark.parametrize(
    ("zone", "start", "end", "read"),
    [
        (
            BERLIN,
            "2025-01-10",
            "2025-07-10 9:05",
            "2025-01-10 00:00:00 +01:00 to 2025-07-10 09:05:00 +02:00",
        ),
        (
            BERLIN,
            "2025-10-26 02:30",
            "2025-10-26 02:30",
            "2025-10-26 02:30:00 +02:00 to 2025-10-26 02:30:00 +01:00",
        ),
        (
            BERLIN,
            "2025-03-30 02:30",
            "2025-03-31",
            "2025-03-30 03:30:00 +02:00 to 2025-03-31 00:00:00 +02:00",
        ),
        (
            BERLIN,
            "2025-01-10 08:00 UTC",
            "2025-01-11",
            "2025-01-10 09:00:00 +01:00 to 2025-01-11 00:00:00 +01:00",
        ),
        (BERLIN, "2025-01-10 08:00:00 -03:00", "2025-01-11", "2025-01-10 12:00:00 +01:00 to"),
        (
            SANTIAGO,
            "2025-09-07",
            "2025-09-08",
            "2025-09-07 01:00:00 -03:00 to 2025-09-08 00:00:00 -03:00",
        ),
    ],
)
def test_clock_changes_and_zones(api, zone, start, end, read):
    result = plugin(api, zone, "top", "--from", start, "--to", end, status=1)
    assert result.stderr.startswith(f"Range: from {read}")


@pytest.mark.parametrize(
    "text", ["2025-02-30", "2025-01-10 25:00", "10/01/2025", "2025-01-10T", ""]
)
def test_what_is_no_time_is_refused(api, text):
    assert "is not a time" in plugin(api, BERLIN, "top", f"--from={text}", status=2).stderr


@contextlib.contextmanager
def cluster_with_capture(status, kubeconfig):
    """An API server in which every object is a capture that has completed."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            body = json.dumps({"metadata": {"name": "web-x"}, "status": status}).encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        cluster = {"server": f"http://127.0.0.1:{server.server_port}"}
        config = {
            "current-context": "a",
            "contexts": [{"name": "a", "context": {"cluster": "a"}}],
            "clusters": [{"name": "a", "cluster": cluster}],
        }
        kubeconfig.write_text(json.dumps(config))
        threading.Thread(target=server.serve_forever).start()
        try:
            yield
        finally:
            server.shutdown()


def pprof_times(path):
    profile = message_classes("proto/pprof.proto")["pprof.Profile"]()
    profile.ParseFromString(gzip.decompress(path.read_bytes()))
    return profile.time_nanos / SECOND, profile.duration_nanos / SECOND


def test_a_capture_is_saved_with_its_own_duration(collector, tmp_path):
    pods = [Series({"namespace": "shop", "pod": pod, "capture": "c"}) for pod in ("a", "b", "c")]
    with FakeAgent(collector.url) as agent:
        for window, seconds in enumerate((7, 10, 3)):
            samples = {pod: {"main": seconds * SECOND} for pod in pods}
            agent.send_window(START + 10 * window, samples, active_ms=seconds * 1000)
    start, end = (
        datetime.datetime.fromtimestamp(START + at, datetime.UTC).isoformat() for at in (3, 23)
    )
    selector = '{namespace="shop", capture="c"}'
    status = {"phase": "Completed", "startTime": start, "endTime": end, "selector": selector}
    config, out = tmp_path / "config", tmp_path / "capture.pb.gz"
    with cluster_with_capture(status, config):
        flags = ["--duration=20s", "-n", "shop", "--kubeconfig", config, "--out", out]
        plugin(collector, "UTC", "capture", "deploy/web", *flags)
    assert pprof_times(out) == (START + 3, 20)


@pytest.mark.parametrize("comes", [True, False], ids=["late", "never"])
def test_a_capture_waits_for_each_pods_last_window(collector, tmp_path, comes):
    idle, busy = (Series({"namespace": "shop", "pod": pod, "capture": "c"}) for pod in "ab")
    status = {"phase": "Completed", "selector": '{namespace="shop", capture="c"}', "podCount": 2}
    for name, at in (("startTime", 0), ("endTime", 20)):
        status[name] = datetime.datetime.fromtimestamp(START + at, datetime.UTC).isoformat()
    config = tmp_path / "config"
    command = [BIN / "kiln", "capture", "deploy/web", "-n", "shop", "-ojson"]
    command += ["--kubeconfig", config, "--collector", collector.url]
    with FakeAgent(collector.url) as prompt, FakeAgent(collector.url, "node-2") as late:
        prompt.send_window(START + 10, {idle: {}})
        late.send_window(START, {busy: {"main": SECOND}})
        with (
            cluster_with_capture(status, config),
            started(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as capture,
        ):
            assert "Still waiting for 1 pod\n" in capture.stderr
            if comes:
                late.send_window(START + 10, {busy: {"main": 2 * SECOND}})
            assert json.load(capture.stdout)["total"] == (3 if comes else 1) * SECOND
            assert ("last seconds are missing for 1 pod" in capture.stderr.read()) != comes
