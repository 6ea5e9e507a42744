"""The collector as a server: its options, its limits, abandoned queries and shutdown."""

import gzip
import http.client
import json
import os
import socket
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import pytest
from support.collector import TIMEOUT, Collector, Subscriber
from support.fake_agent import FakeAgent, Series, window_start
from support.programs import BIN, run, wait_for
from support.slow_query import SLOW_QUERY, send_deep_stacks
from websockets.exceptions import ConnectionClosed, InvalidStatus

FILE = "".join(f"main;function_{i} 1\n" for i in range(1000)).encode()


def connection(collector):
    return closing(http.client.HTTPConnection(collector.address, timeout=TIMEOUT))


def wait_for_metric(collector, name, value):
    wait_for(lambda: collector.metric(name) == value, f"{name} of {value}", interval=0.01)


@pytest.mark.parametrize(
    ("flags", "part"),
    [
        (["--listen", "7070"], "HOST:PORT"),
        (["--retention", "fortnight"], "--retention"),
        (["--retention-size", "8 gigs"], "such as 8Gi"),
        (["--workers", "0"], "--workers"),
        (["--tls-cert-file", "cert.pem"], "go together"),
        (["--no-auth", "--token-file", "tokens"], "exclude each other"),
        (["--allow-origin", "dash.example"], "scheme"),
        (["--bogus"], "--help"),
    ],
)
def test_a_wrong_flag_gets_one_line(tmp_path, flags, part):
    command = [BIN / "kiln-collector", "--listen", "127.0.0.1:0", "--data-dir", tmp_path]
    [line] = run(*command, *flags, status=2).stderr.splitlines()
    assert line.startswith("error: ") and part in line


def test_a_port_in_use_is_named(collector, tmp_path):
    flags = ["--listen", collector.address, "--data-dir", tmp_path / "second"]
    assert "already in use" in run(BIN / "kiln-collector", *flags, status=1).stderr


def test_flags_win_over_the_config_file(tmp_path):
    config = tmp_path / "kiln.yaml"
    config.write_text(
        "\ufeffretention: 3d\r\nretention-size: 1.5Gi \r\nno-auth: true\r\n"
        "allow-origin:\r\n- https://a.example\r\n- https://b.example\r\n"
    )
    with Collector(tmp_path / "data", "--config", config, "--retention=2d") as collector:
        store = collector.get("status", headers={"Origin": "https://b.example"})["store"]
    assert (store["retention"], store["retention_bytes"]) == ("2d", 3 << 29)

    config.write_text("retension: 3d\n")
    result = run(BIN / "kiln-collector", "--config", config, status=2)
    assert f'{config}: unknown setting "retension"' in result.stderr


def test_uploads_and_queries_share_a_connection(collector):
    with connection(collector) as client:
        client.request("POST", "/api/v1/profiles", iter([FILE[:999], FILE[999:]]))
        reply = json.load(client.getresponse())
        first_socket = client.sock
        path = f"/api/v1/query?id={reply['id']}"
        client.request("GET", path, headers={"Accept-Encoding": "br, gzip"})
        assert json.loads(gzip.decompress(client.getresponse().read()))["total"] == 1000
        client.request("GET", path, headers={"Accept-Encoding": "gzip;q=0"})
        assert json.load(client.getresponse())["total"] == 1000
        client.request("DELETE", "/api/v1/profiles")
        assert client.getresponse().getheader("Allow") == "GET, POST"
        assert client.sock is first_socket


@pytest.mark.parametrize(
    ("body", "params", "status", "part"),
    [
        (b"", {}, 422, "empty"),
        (gzip.compress(FILE)[:-20], {}, 422, "gzip"),
        (FILE, {"label": "service"}, 400, "="),
        (FILE, {"label": [f"l{i}=x" for i in range(65)]}, 413, "64"),
        (FILE, {"headers": {"Content-Type": "multipart/form-data"}}, 400, "--data-binary"),
    ],
    ids=["empty", "cut", "pair", "labels", "form"],
)
def test_a_refused_upload_stores_nothing(collector, body, params, status, part):
    response = collector.request("POST", "profiles", body, **params)
    assert (response.status_code, part in response.json()["error"]) == (status, True), response.text
    assert collector.get("types")["types"] == []


def test_a_body_past_the_limit_is_refused_by_name(collector):
    with connection(collector) as client:
        headers = {"Content-Length": str(257 << 20), "Expect": "100-continue"}
        client.request("POST", "/api/v1/profiles", headers=headers)
        assert "limit of 256.0" in json.load(client.getresponse())["error"]
    chunks = (b"x" * (1 << 20) for _ in range(257))
    for body in (chunks, gzip.compress(bytes(1 << 20)) * 257):
        response = collector.request("POST", "profiles", body)
        assert (response.status_code, "256" in response.json()["error"]) == (413, True)


def test_connections_past_the_limit_are_told_so(tmp_path):
    with Collector(tmp_path, "--max-connections", 4) as collector:
        with ExitStack() as stack:
            for _ in range(4):
                stack.enter_context(FakeAgent(collector.url))
            assert collector.get("/healthz") == b"ok\n"
            refusal = collector.request("GET", "status")
            assert refusal.status_code == 503
            assert "limit of 4 connections" in refusal.json()["error"]
        wait_for(lambda: collector.request("GET", "status").ok, "free connection")


def ask_and_stay(stack, collector, token):
    client = stack.enter_context(connection(collector))
    client.request("GET", "/api/v1/labels", headers={"X-Kiln-Token": token})
    response = client.getresponse()
    return response.status, response.read(), response.headers["Connection"]


def test_a_caller_may_take_three_quarters_of_the_connections_that_others_leave(tmp_path):
    first, *tokens = [letter * 16 for letter in "abcd"]
    (tmp_path / "tokens").write_text("\n".join([first, *tokens]))
    its_token = {"additional_headers": {"X-Kiln-Token": first}}
    flags = "--token-file", tmp_path / "tokens", "--max-connections", 16
    with Collector(tmp_path / "data", *flags) as collector, ExitStack() as stack:
        for _ in range(12):
            stack.enter_context(collector.websocket(**its_token))
        with pytest.raises(InvalidStatus, match="503"), collector.websocket(**its_token):
            pass
        for token, share in zip(tokens, (3, 1, 0), strict=True):
            answers = [ask_and_stay(stack, collector, token) for _ in range(share + 2)]
            assert [status for status, *_ in answers] == [200] * share + [503] * 2
            assert b"limit of 16 connections" in answers[-1][1]


def test_connections_that_ask_nothing_keep_nobody_out(tmp_path):
    with Collector(tmp_path, "--max-connections", 4) as collector, ExitStack() as stack:
        agent = stack.enter_context(FakeAgent(collector.url))
        silent = [stack.enter_context(connection(collector)) for _ in range(300)]
        for client in silent:
            client.connect()
        assert ask_and_stay(stack, collector, "")[0] == 200
        assert silent[0].sock.recv(1) == b""
        agent.send_window(window_start(-60), {Series({"service": "web"}): {"main": 1}})


def test_a_caller_with_many_connections_keeps_no_more_of_them_idle(tmp_path):
    with Collector(tmp_path) as collector, ExitStack() as stack:
        answers = [ask_and_stay(stack, collector, "") for _ in range(300)]
        assert {status for status, *_ in answers} == {200}
        assert [kept for *_, kept in answers].count("close") == 300 - 256


def test_a_query_past_the_cost_limit_is_refused(tmp_path):
    with Collector(tmp_path, "--max-query-cost", 5000) as collector:
        assert collector.query(collector.upload(b"f 1\n")["query"])["total"] == 1
        large = collector.upload(b"".join(b"f%d 1\n" % i for i in range(10_000)))
        refusal = collector.request("GET", "query", query=large["query"])
        assert (refusal.status_code, "5000" in refusal.json()["error"]) == (413, True)


@pytest.mark.plain
def test_work_near_the_memory_limit_is_refused_and_small_work_goes_on(tmp_path):
    with Collector(tmp_path) as collector:
        small = collector.upload(b"f 1\n")["query"]
        large = b"".join(b"main;%d;%s%d 1\n" % (i, b"x" * 100, i) for i in range(100_000))
        query = collector.upload(large, service="large")["query"]
    with Collector(tmp_path, "--memory-limit", "64Mi") as collector:
        for refusal in (
            collector.request("GET", "query", query=query),
            collector.request("POST", "profiles", large),
        ):
            assert (refusal.status_code, "limit of 64 MiB" in refusal.text) == (413, True)
        assert collector.query(small)["total"] == collector.query(small, format="top")["total"] == 1


def test_a_runaway_regular_expression_is_refused(collector):
    collector.upload(FILE, service="a" * 100)
    refusal = collector.request("GET", "query", query='{service=~"(a|aa)+[bc]"}')
    assert (refusal.status_code, refusal.json()["code"]) == (413, "limit")


def test_a_busy_collector_refuses_quickly_and_stops_abandoned_queries(tmp_path):
    with Collector(tmp_path, "--workers", 1, "--max-queued", 1) as collector:
        send_deep_stacks(collector)
        with connection(collector) as running, connection(collector) as waiting:
            running.request("GET", SLOW_QUERY)
            wait_for_metric(collector, "kiln_http_requests_running", 1)
            waiting.request("GET", SLOW_QUERY)
            wait_for_metric(collector, "kiln_http_requests_queued", 1)
            refusal = collector.request("GET", "status")
            assert (refusal.status_code, refusal.headers["Retry-After"]) == (503, "1")
            assert "limit of 1 waiting" in refusal.json()["error"]
        wait_for_metric(collector, "kiln_http_requests_abandoned_total", 2)
        assert collector.get("labels", name="service")["values"] == ["deep"]


def test_long_queries_give_way_and_a_callers_second_to_its_first(collector):
    send_deep_stacks(collector)
    pid = collector.process.pid

    def lowered_by():
        found = []
        for task in Path(f"/proc/{pid}/task").iterdir():
            with suppress(OSError):
                if (task / "comm").read_text() == "worker\n":
                    found.append(os.getpriority(os.PRIO_PROCESS, int(task.name)) - os.nice(0))
        return sorted(found)

    with connection(collector) as first, connection(collector) as second:
        first.request("GET", SLOW_QUERY)
        wait_for(lambda: lowered_by() == [min(10, 19 - os.nice(0))], "a lower priority")
        second.request("GET", SLOW_QUERY)
        wait_for(lambda: lowered_by()[1:] == [min(15, 19 - os.nice(0))], "one lower still")
    assert os.getpriority(os.PRIO_PROCESS, pid) == os.nice(0)


def test_shutdown_ends_whatever_is_open(collector):
    send_deep_stacks(collector)
    host, port = collector.address.split(":")
    with (
        connection(collector) as query,
        socket.create_connection((host, port)) as upload,
        collector.websocket() as live,
        FakeAgent(collector.url) as agent,
    ):
        upload.sendall(b"POST /api/v1/profiles HTTP/1.1\r\nContent-Length: 9\r\n\r\nhalf")
        subscriber = Subscriber(live, '{service="other"}')
        query.request("GET", SLOW_QUERY)
        wait_for_metric(collector, "kiln_http_requests_running", 1)
        collector.stop()
        with pytest.raises(ConnectionClosed, match="1001"):
            subscriber.wait_for({"never": 1})
        with pytest.raises(ConnectionClosed, match="1001"):
            agent.receive()
    assert collector.start().get("labels", name="service")["values"] == ["deep"]


def test_long_headers_are_refused(collector):
    assert collector.request("GET", "status", headers={"X-Long": "x" * 60_000}).ok
    assert collector.request("GET", "status", headers={"X-Long": "x" * 66_000}).status_code == 431


def test_an_agents_message_past_32_mib_is_refused_from_its_header(collector):
    with collector.websocket("/api/v1/agent") as agent:
        length = (32 << 20) + 1
        agent.socket.sendall(b"\x82\xff" + length.to_bytes(8, "big") + b"mask" + b"x")
        with pytest.raises(ConnectionClosed, match="1009.*33554432 bytes"):
            agent.recv(TIMEOUT)
