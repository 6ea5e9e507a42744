"""The collector's limits on what many clients hold at once."""

import http.client
import json
from contextlib import ExitStack, closing

import pytest
from support.collector import TIMEOUT, Collector, Subscriber
from support.fake_agent import FakeAgent, Series, window_start
from support.programs import BIN, run, wait_for

MIB = 1 << 20


@pytest.mark.plain
def test_a_callers_bodies_past_its_share_are_refused_and_give_their_room_back(tmp_path):
    """A caller may hold 72 MiB here. Two of these fit and three do not, whichever the collector
    reads first. They state no length, so they cannot be made to wait."""
    chunk = b"\x1f\x8b" + bytes(30 * MIB)  # a bad gzip file is quick to decode

    def upload_together(count):
        with ExitStack() as stack:
            clients = [http.client.HTTPConnection(collector.address) for _ in range(count)]
            for client in clients:
                stack.enter_context(closing(client))
                chunked = {"Transfer-Encoding": "chunked"}
                client.request("POST", "/api/v1/profiles", headers=chunked)
                client.send(b"%x\r\n%s\r\n" % (len(chunk), chunk))
            held = 2 * len(chunk)
            wait_for(lambda: collector.metric("kiln_memory_body_bytes") == held, "two bodies")
            answers = []
            for client in clients:
                client.send(b"0\r\n\r\n")
                answer = client.getresponse()
                answers.append((answer.status, json.load(answer)["error"]))
            return sorted(answers)

    with Collector(tmp_path, "--memory-limit", "256Mi") as collector:
        answers = upload_together(3)
        assert [status for status, _ in answers] == [422, 422, 503]
        assert "share of the limit of 96 MiB" in answers[-1][1]
        assert [status for status, _ in upload_together(2)] == [422, 422]
        refusal = collector.request("POST", "profiles", bytes(73 * MIB))
        assert (refusal.status_code, "past the 72 MiB" in refusal.text) == (413, True)


def test_live_windows_past_their_memory_end_the_largest(tmp_path):
    """A window holds its stacks' names: 2 MiB or 3 MiB fit in 4, and both do not."""
    assert "may hold (512Mi)" in run(BIN / "kiln-collector", "--help").stdout
    with Collector(tmp_path, "--max-live-memory", "4Mi") as collector:
        with FakeAgent(collector.url) as agent:
            small, large = Series({"service": "small"}), Series({"service": "large"})
            stacks = {small: {"s" * 2 * MIB: 1}, large: {"l" * 3 * MIB: 1}}
            agent.send_window(window_start(-60), stacks)

        with collector.websocket() as first, collector.websocket() as second:
            oldest = Subscriber(first, '{service="large"}', window="30m")
            assert [oldest.receive()["total"] for _ in range(2)] == [1, 1]
            newest = Subscriber(second, '{service="small"}', window="30m")
            while (message := json.loads(first.recv(TIMEOUT)))["op"] != "error":
                pass
            assert (message["code"], "limit of 4 MiB" in message["error"]) == ("limit", True)
            assert [newest.receive()["total"] for _ in range(2)] == [1, 1]
            assert collector.metric("kiln_live_computations") == 1
