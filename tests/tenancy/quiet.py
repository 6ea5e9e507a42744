"""A tenant that pushes a little, reads it back and probes, and notes how long each took."""

import threading
import time
from collections import Counter, defaultdict

from support.fake_agent import WINDOW, window_start

from tenancy.site import succeed, total

HOURS_OF_HISTORY = 12
SAMPLE_NS = 10_000_000
WINDOWS = 200  # recent ones, which subscriptions are told of; then another pod has them
PAUSE_SECONDS = 0.05


class Quiet:
    def __init__(self, tenant):
        self.tenant = tenant
        self.start = window_start(-(WINDOWS + 6) * WINDOW)
        self.rounds = 0
        self.pushed = Counter()
        self.times = defaultdict(list)
        self.done = threading.Event()

    def push(self, service, stack, start):
        times = {"from": start, "until": start + WINDOW}
        succeed(
            self.tenant.push(f"{service}{{pod=p{self.rounds // WINDOWS}}}", f"{stack} 1", **times)
        )

    def write_history(self):
        for hour in range(HOURS_OF_HISTORY):
            self.push("old", f"main;hour_{hour}", window_start(-(hour + 1) * 3600))

    def timed(self, name, action):
        start = time.perf_counter()
        result = action()
        self.times[name].append(time.perf_counter() - start)
        return result

    def round(self):
        """Every request must succeed at once, and every answer be right."""
        stack = f"main;work_{self.rounds % 50}"
        start = self.start + self.rounds % WINDOWS * WINDOW
        self.timed("push", lambda: self.push("web", stack, start))
        self.rounds += 1
        self.pushed[stack] += SAMPLE_NS
        window = {"from": start, "to": start + WINDOW}
        found = self.timed("query", lambda: total(self.tenant.ask("web", **window)))
        assert found == SAMPLE_NS * ((self.rounds - 1) // WINDOWS + 1)
        self.timed("probe", lambda: succeed(self.tenant.send("GET", "/readyz")))

    def run(self):
        while not self.done.wait(PAUSE_SECONDS):
            self.round()

    def stacks(self, service):
        lines = succeed(self.tenant.ask(service, format="folded")).decode().splitlines()
        return {stack: int(value) for stack, value in map(str.split, lines)}

    def check_nothing_is_lost(self):
        assert self.stacks("web") == self.pushed
        history = {f"main;hour_{hour}": SAMPLE_NS for hour in range(HOURS_OF_HISTORY)}
        assert self.stacks("old") == history
