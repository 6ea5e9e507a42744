"""Agents' windows that are within the stream's limits, and far larger than any real one."""

from support.fake_agent import WINDOW, FakeAgent, Refused, Series, message
from support.programs import wait_for
from websockets.exceptions import ConnectionClosed

from tenancy.site import TIMEOUT

NAMES = 2000


class LargeWindow:
    """`seconds` batches of `count` new stacks, each worth 1. The stacks are chains of `depth`."""

    def __init__(self, service, seconds, count, depth):
        self.series = Series({"namespace": "careless", "service": service})
        self.seconds, self.count, self.depth = seconds, count, depth
        self.total = seconds * count + NAMES

    def send(self, agent, start):
        """Each chain hangs on its own pair of a root and a frame, so no two stacks are the same."""
        agent.send_second(start, {self.series: {f"f{n}": 1 for n in range(NAMES)}})
        sizes = list(agent.table.tail.start)
        for second in range(self.seconds):
            first = sizes[3]
            tail = message("TableTail", start=sizes)
            ids = range(first, first + self.count)
            chains = range(first // self.depth, first // self.depth + self.count // self.depth)
            distances, frames = [1] * self.count, [1] * self.count
            heads = zip(ids[:: self.depth], chains, strict=True)
            distances[:: self.depth] = [head - chain % NAMES - 1 for head, chain in heads]
            frames[:: self.depth] = [chain // NAMES + 1 for chain in chains]
            tail.stack_caller_distance.extend(distances)
            tail.stack_frame.extend(frames)
            batch = message("Batch", epoch=agent.epoch, second=start + 1 + second)
            batch.table_tail = tail.SerializeToString()
            batch.samples.add(series=0, scale=1, stacks=ids, counts=[1] * self.count)
            agent.send(batch=batch)
            sizes[3] += self.count
        agent.send_second(start + WINDOW - 1, {})

    def deliver(self, collector, start):
        """Whether it is stored. With no room for now, the connection is closed in mid-stream."""
        with FakeAgent(collector.url, headers=collector.headers) as agent:
            try:
                self.send(agent, start)
                assert agent.receive(TIMEOUT).ack.window == start
            except Refused as refusal:
                assert "memory limit" in str(refusal)
                return False
            except ConnectionClosed:
                wait_for(lambda: "too near its memory limit" in collector.log, "the reason")
                return False
        return True
