"""What a later release may add to the agents' stream costs a collector nothing that it knows."""

import pytest
from support.fake_agent import SECOND, FakeAgent, Series, message, window_start

LATER_FIELDS = bytes.fromhex("a00607 aa06036e6577")  # numbers 100 and 101: 7 and "new"
STACKS = {"main;serve": 3 * SECOND, "main;later": 2 * SECOND}


def new_frame_kind(batch):
    tail = message("TableTail")
    tail.ParseFromString(batch.table_tail)
    tail.frame_kind[-1] = 200
    batch.table_tail = tail.SerializeToString()


def new_type(batch):
    batch.new_series[1].type.name = "gpu_cycles"
    batch.new_series[1].type.unit = "cycles"


def new_fields(batch):
    batch.table_tail += LATER_FIELDS
    series = batch.new_series[0]
    for part in (batch, series, series.type, series.labels[0], batch.samples[0], batch.seal):
        part.MergeFromString(LATER_FIELDS)


@pytest.mark.parametrize("addition", [new_frame_kind, new_type, new_fields])
def test_an_addition_loses_no_sample_of_its_window_or_the_next(collector, addition):
    start = window_start(-60)
    web, other = Series({"service": "web"}), Series({"service": "other"})
    with FakeAgent(collector.url) as agent:
        agent.socket.send(LATER_FIELDS)  # a kind of message
        batch = agent.batch(start + 9, {web: STACKS, other: STACKS})
        batch.seal.CopyFrom(message("Seal", series=[0, 1], active_ms=[10_000] * 2))
        addition(batch)
        agent.send(batch=batch)
        assert agent.receive_ack() == start
        agent.send_window(start + 10, {web: STACKS})
    collector.stop()
    collector.start()
    twice = {stack: 2 * value for stack, value in STACKS.items()}
    assert collector.stacks('{service="web"}') == twice
    assert collector.stacks('{service="other"}', type=batch.new_series[1].type.name) == STACKS
