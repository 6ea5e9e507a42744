"""A live view shows what the model, and a query, give for its range."""

import contextlib
import time
from random import Random

import pytest
from support.collector import Subscriber

from model import feed, routes, scenarios, views
from model.clients import Api, params_of, parse_time, selector
from model.examiner import Examiner, unit_of
from model.report import Disagreement, Report, all_near
from model.stores import TIME_LIMIT
from model.truth import ANON, MINUTE, SECOND, SNAPSHOTS, WINDOW

pytestmark = pytest.mark.timeout(TIME_LIMIT)

SEEDS_AT_ONCE = 20
PATIENCE = 60  # seconds; a view compares itself with the store every 10


def recent_scenario(seed):
    """Odd seeds end just now. Even ones ended so long ago that no snapshot is still due."""
    rng = Random(seed)
    end = int(time.time()) * SECOND // WINDOW * WINDOW - (2 * WINDOW if seed % 2 else 11 * MINUTE)
    return scenarios.make(
        seed, span=(end - rng.randrange(3 * MINUTE, 10 * MINUTE), end), clear=True
    )


class View:
    def __init__(self, sockets, collector, exam):
        self.exam, self.question = exam, exam.question()
        age = int(time.time()) - exam.scenario.end // SECOND
        length = (exam.scenario.end - exam.scenario.start) // SECOND
        self.members = {"type": self.question.type, **self.question.filters}
        self.members["window"] = f"{age + exam.rng.randrange(90, length + 60)}s"
        self.query = selector(self.question.matchers)
        socket = sockets.enter_context(collector.websocket(max_queue=None))
        self.subscriber = Subscriber(socket, self.query, **self.members)

    def compare(self, api):
        message, question, exam = self.subscriber.message, self.question, self.exam
        question.start, question.end = parse_time(message["from"]), parse_time(message["to"])
        api.asked[:] = [f"subscribe {self.query} {self.members}"]
        stacks, unit = self.subscriber.stacks(), unit_of(message)
        answer, reading = api.get("query", **params_of(question)), exam.read(question)
        queried = routes.scaled(views.from_flamegraph(answer), unit_of(answer))
        slacks = exam.slacks(reading, unit + unit_of(answer))
        all_near("against a query", queried, routes.scaled(stacks, unit), slacks)
        if question.type not in SNAPSHOTS or exam.scenario.seed % 2 == 0:
            routes.check_stacks(exam, reading, stacks, unit)

    def await_agreement(self, api, deadline):
        while time.monotonic() < deadline:
            with contextlib.suppress(Disagreement):
                return self.compare(api)
            self.subscriber.receive()
        while parse_time(self.subscriber.message["to"]) < (time.time() - 5) * SECOND:
            self.subscriber.receive()
        self.compare(api)


def watch(report, collector, seeds):
    api, batch = Api(collector), [recent_scenario(seed) for seed in seeds]
    exams = [Examiner(each, each.profiles, Random(each.seed)) for each in batch]
    with contextlib.ExitStack() as sockets:
        for exam in exams:
            on_time = [parcel for parcel in exam.scenario.parcels if not parcel.late]
            feed.send(collector, exam.scenario, on_time, exam.rng)
        running = [View(sockets, collector, exam) for exam in exams for _ in range(2)]
        for exam in exams:
            feed.send_late_and_again(collector, exam.scenario, exam.rng)

        for exam in exams * 2:
            view = View(sockets, collector, exam)
            with report.checking("first snapshot", f"seed {exam.scenario.seed}", api):
                # What an agent has just sent is shown, named or not, until the store is asked.
                if any(ANON in stack for each in exam.profiles for stack, _ in each.samples):
                    running.append(view)
                else:
                    view.compare(api)
        deadline = time.monotonic() + PATIENCE
        for view in running:
            with report.checking("after late data", f"seed {view.exam.scenario.seed}", api):
                view.await_agreement(api, deadline)


def test_a_live_view_equals_a_query_of_its_range(new_collector, seeds):
    report, chosen = Report(), seeds(6)
    for first in range(0, len(chosen), SEEDS_AT_ONCE):
        with new_collector() as collector:
            watch(report, collector, chosen[first : first + SEEDS_AT_ONCE])
    report.settle()
