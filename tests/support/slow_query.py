"""A query that runs until its client leaves, on little data."""

from support.fake_agent import FakeAgent, Series, message, window_start

SLOW_QUERY = "/api/v1/history?function=absent"


def send_deep_stacks(collector, **labels):
    """So many that SLOW_QUERY has billions of frames to look at."""
    count = 200_000
    with FakeAgent(collector.url, headers=collector.headers) as agent:
        trunk = ";".join(["recurse"] * 8000)
        series = Series({"service": "deep", **labels})
        batch = agent.batch(window_start(-60), {series: {trunk: 1}})
        tail = message("TableTail")
        tail.ParseFromString(batch.table_tail)
        tail.frame_line.extend(range(1, count + 1))
        tail.frame_function.extend([1] * count)
        for column in (tail.frame_kind, tail.frame_binary, tail.frame_build_id, tail.frame_offset):
            column.extend([0] * count)
        tail.stack_caller_distance.extend(range(1, count + 1))
        tail.stack_frame.extend(range(2, count + 2))
        batch.table_tail = tail.SerializeToString()
        batch.samples[0].stacks.extend(range(8001, 8001 + count))
        batch.samples[0].counts.extend([1] * count)
        batch.samples[0].label_sets.extend([0] * count)
        batch.seal.CopyFrom(message("Seal", series=[0], active_ms=[10_000]))
        agent.send(batch=batch)
        agent.receive_ack()
