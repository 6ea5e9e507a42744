"""A fake agent's run that survives the loss of its collector."""

import collections
import contextlib
import itertools

from websockets.exceptions import ConnectionClosed

from support.fake_agent import WINDOW, Refused, Series, window_start

HOUR = 3600


def hours_ago(count):
    return (window_start() // HOUR - count) * HOUR


class Resender:
    """An agent's run that keeps each window until it is acknowledged. Each window has a stack of
    its own in each of two services, so a merge shows how often each was counted, and whether whole.
    """

    IN_FLIGHT = 8
    # Far enough apart to reach new hours and roll-ups, and to leave room for 6,000 windows.
    SPACING = 6 * WINDOW

    def __init__(self, name):
        self.name = name
        self.starts = itertools.count(hours_ago(100), self.SPACING)
        self.series = [Series({"service": service, "pod": name}) for service in ("a", "b")]
        self.unacknowledged = collections.deque()
        self.acknowledged = []
        self.refusal = None

    def stacks(self, start):
        return [f"{self.name};{start};{series.labels['service']}" for series in self.series]

    def send(self, agent, start):
        samples = {s: {stack: 1} for s, stack in zip(self.series, self.stacks(start), strict=True)}
        agent.send_window(start, samples, wait=False)

    def receive(self, agent):
        try:
            assert agent.receive_ack() == self.unacknowledged[0]
        except Refused as refusal:
            self.refusal = refusal
            raise
        self.acknowledged.append(self.unacknowledged.popleft())

    def stream(self, agent, new_windows, on_acknowledged=lambda: None):
        with agent, contextlib.suppress(ConnectionClosed, Refused):
            for start in self.unacknowledged:
                self.send(agent, start)
            for start in itertools.islice(self.starts, new_windows):
                self.unacknowledged.append(start)
                self.send(agent, start)
                if len(self.unacknowledged) > self.IN_FLIGHT:
                    self.receive(agent)
                    on_acknowledged()
            while self.unacknowledged:
                self.receive(agent)
                on_acknowledged()

    def expected(self):
        return {stack: 1 for start in self.acknowledged for stack in self.stacks(start)}
