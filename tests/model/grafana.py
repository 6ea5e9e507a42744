"""Checks of the Pyroscope methods that Grafana calls."""

from collections import Counter

from model import views
from model.clients import selector
from model.examiner import GROUPS
from model.report import near, same
from model.routes import check_names, check_stacks, label_names
from model.truth import SECOND, SNAPSHOTS, WINDOW, widen

TYPE_IDS = {
    "cpu": "process_cpu:cpu:nanoseconds:cpu:nanoseconds",
    "alloc_space": "memory:alloc_space:bytes:space:bytes",
    "inuse_space": "memory:inuse_space:bytes:space:bytes",
    "goroutines": "goroutines:goroutine:count:goroutine:count",
}


def renamed(label):
    return "service_name" if label == "service" else label


def selector_of(question):
    return selector([(renamed(name), *test) for name, *test in question.matchers])


def message_of(question):
    return {
        "profileTypeID": TYPE_IDS[question.type],
        "labelSelector": selector_of(question),
        "start": question.start,
        "end": question.end,
    }


def merge(exam, api):
    question = exam.question(filters=False)
    graph = api.querier("SelectMergeStacktraces", **message_of(question))["flamegraph"]
    reading = exam.read(question)
    unit = exam.finest_unit(reading)
    near("total", reading.total, int(graph.get("total", 0)), exam.slack(reading, unit))
    check_stacks(exam, reading, views.from_levels(graph), rounded_to=unit)


def series(exam, api):
    """A step takes its share of each window that it cuts, and a point has the time at which its
    step ends. Grafana divides a sum's point by the step that it asked for."""
    question, rng = exam.question(filters=False), exam.rng
    asked = exam.step(question) - rng.choice([0, 5 * SECOND, 5 * SECOND, rng.randrange(9 * SECOND)])
    labels = rng.sample(GROUPS[1:], rng.choice([0, 1, 1, 2, 3]))
    request = {"step": asked / SECOND, "groupBy": list(map(renamed, labels))}
    answer = api.querier("SelectSeries", **request, **message_of(question))

    def group_of(piece):
        return tuple(piece.profile.labels.get(label, "") for label in labels)

    got = Counter()
    for line in answer.get("series", []):
        values = {label["name"]: label.get("value", "") for label in line.get("labels", [])}
        group = tuple(values.get(renamed(label), "") for label in labels)
        for point in line.get("points", []):
            got[group, int(point["timestamp"])] += point.get("value", 0)

    start, end = widen(question.start, question.end)
    whole = exam.read(question, WINDOW)
    windows, slack = whole.by_step(start, WINDOW), exam.slack(whole, exam.finest_unit(whole))
    expected = {}
    for since in range(start, end, asked):
        until = min(since + asked, end)
        amounts, held = Counter(), 0
        for index, window in windows.items():
            edge = start + index * WINDOW
            share = (min(until, edge + WINDOW) - max(since, edge)) / WINDOW
            if share > 0:
                held += window.divisor * share
                for group, part in window.split(group_of).items():
                    amounts[group] += part.amount * share
        for group, amount in amounts.items():
            factor = 1 / held if question.type in SNAPSHOTS else asked / (until - since)
            expected[group, until] = amount * factor, slack * max(factor, 1)
    if len(labels) > 1:  # an idle combination of labels need not have a line
        busy = {group for (group, _), (value, _) in expected.items() if value}
        expected = {key: point for key, point in expected.items() if key[0] in busy}
    same("missing points", [], sorted(expected.keys() - got.keys()))
    same("further points", [], sorted(got.keys() - expected.keys()))
    for key, (value, allowed) in expected.items():
        near("point", value, got[key], allowed, f"of {key}")


def names(exam, api):
    question = exam.question(filters=False)
    request = {"matchers": [selector_of(question)], "start": question.start, "end": question.end}
    label = exam.rng.choice([None, "service", "pod"])

    def describe(profile):
        if label:
            return {profile.labels.get(label)} - {None}
        return set(map(renamed, label_names(profile)))

    if label:
        answer = api.querier("LabelValues", name=renamed(label), **request)
    else:
        answer = api.querier("LabelNames", **request)
    check_names("names", exam, question, describe, answer.get("names", []))


CHECKS = [merge, series, names]
