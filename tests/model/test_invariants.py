"""What must hold whatever the model says. The expected values here follow from the loads alone."""

from dataclasses import dataclass
from random import Random

import pytest
from support.collector import Collector
from support.programs import BIN, run

from model import feed, scenarios, views
from model.clients import Api, Plugin, params_of, parse_time, selector, time_text
from model.examiner import Examiner, unit_of
from model.report import Report, all_near, holds, near, same
from model.routes import rate, scaled
from model.scenarios import Scenario
from model.stores import TIME_LIMIT, new_database
from model.truth import HOUR, SECOND, SNAPSHOTS, UNITS, WINDOW, Question, widen

pytestmark = pytest.mark.timeout(TIME_LIMIT)


@pytest.fixture
def each_seed(new_collector, seeds):
    """Runs check(api, seed) for every seed, and fails with all that disagreed."""

    def run_all(check, count):
        report = Report()
        with new_collector() as collector:
            api = Api(collector)
            for seed in seeds(count):
                with report.checking(check.__name__, f"seed {seed}", api):
                    check(api, seed)
        report.settle()

    return run_all


@dataclass
class Steady:
    """A service whose `replicas` pods each carry the same load from `start` to `end`."""

    matchers: list
    start: int
    end: int
    replicas: int


def send_steady(api, seed, name, load):
    """Each pod reports in a way of its own, and may be replaced without a pause."""
    rng = Random(f"{seed} {name}")
    start, end = widen(*scenarios.random_span(rng))
    scenario, replicas = Scenario(seed, f"s{seed}-{name}", start, end), rng.randint(1, 3)
    for replica in range(replicas):
        way = rng.choice(["agent", *scenarios.SDK_WAYS])
        tick = WINDOW if way == "agent" else SECOND
        phase = 0 if way == "agent" else rng.randrange(SECOND)
        edges = [start - phase, end + SECOND - phase if phase else end]
        if rng.random() < 0.5:
            edges.insert(1, rng.randrange(edges[0] + tick, end, tick))
        for number, (since, until) in enumerate(zip(edges, edges[1:], strict=False)):
            labels = {"namespace": scenario.name, "service": "api", "node": "node-1"}
            labels |= {"pod": f"api-{replica}-{number}", "revision": str(rng.randint(1, 2))}
            if way == "agent":
                scenario.parcels += scenarios.agent_parcels(labels, load, since, until)
            else:
                interval = scenarios.random_interval(rng, end - start)
                scenario.parcels += scenarios.sdk_parcels(labels, load, since, until, interval, way)
    feed.send(api.collector, scenario, scenario.parcels, rng)
    return Steady([("namespace", "=", scenario.name)], start, end, replicas)


def part_of(steady, kind, rng):
    first, last = sorted(rng.sample(range(steady.start, steady.end + 1, WINDOW), 2))
    return Question(steady.matchers, kind, first, last)


def send_scenario(api, seed):
    scenario, rng = scenarios.make(seed), Random(seed)
    feed.send(api.collector, scenario, scenario.parcels, rng)
    return Examiner(scenario, scenario.profiles, rng)


def test_a_steady_load_reads_the_same_at_every_step_and_range(each_seed):
    def steady(api, seed):
        rng = Random(seed)
        load = scenarios.random_load(rng, rng.choice(list(UNITS)), steady=True)
        service, kind = send_steady(api, seed, "steady", load), load.type
        expected = rate(kind, service.replicas * sum(load.levels.values()), SECOND)
        slack = rate(kind, len(load.levels), WINDOW)
        for step in (10, 30, 60, 10 * rng.randint(2, 60)):
            question = part_of(service, kind, rng)
            lines = api.get("timeline", step=f"{step}s", **params_of(question))["lines"]
            same("number of lines", 1, len(lines))
            for index, point in enumerate(lines[0]["points"]):
                near("point", expected, point, slack, index)
            total = api.get("query", format="top", **params_of(question))["total"]
            near("rate", expected, rate(kind, total, question.end - question.start), slack)

    each_seed(steady, 8)


def test_a_timeline_adds_up_to_the_total_of_its_range(each_seed):
    def adds_up(api, seed):
        exam = send_scenario(api, seed)
        for _ in range(6):
            question = exam.question()
            step, (start, end) = exam.step(question), widen(question.start, question.end)
            params = {"step": f"{step // SECOND}s", **params_of(question)}
            merge = api.get("query", format="top", **params_of(question))
            plain = api.get("timeline", **params)
            grouped = api.get("timeline", group_by=exam.group(question), limit=2, **params)
            lines = grouped["lines"] + ([grouped["other"]] if grouped["other"] else [])
            unit, slack = unit_of(plain), 3 * (len(scenarios.STACKS) + 2)
            near("total", merge["total"] * unit_of(merge), plain["total"] * unit, slack * unit)
            near("grouped total", plain["total"], grouped["total"], slack)
            near("lines' totals", plain["total"], sum(line["total"] for line in lines), slack)

            points = plain["lines"][0]["points"] if plain["lines"] else []
            for index, point in enumerate(points):
                stacked = sum(line["points"][index] or 0 for line in lines)
                allowed = rate(question.type, slack * unit, WINDOW)
                near("stacked lines", point or 0, stacked, allowed, index)
            if question.type not in SNAPSHOTS:
                lengths = (min(step, end - time) for time in range(start, end, step))
                pairs = zip(points, lengths, strict=False)
                area = sum((point or 0) / rate(question.type, 1, time) for point, time in pairs)
                near("area", plain["total"] * unit, area, slack * unit * len(points))

    each_seed(adds_up, 6)


def test_the_same_code_shows_no_change_whatever_its_time_replicas_and_interval(each_seed):
    def no_change(api, seed):
        rng = Random(seed)
        load = scenarios.random_load(rng, rng.choice(list(UNITS)), steady=True)
        kind, sides = load.type, [send_steady(api, seed, name, load) for name in ("old", "new")]
        one_pod = rate(kind, sum(load.levels.values()), SECOND)
        slack = 2 * rate(kind, len(load.levels), WINDOW)
        for client in (api, api, Plugin(api.collector)):
            client.asked = api.asked
            base, new = (part_of(side, kind, rng) for side in sides)
            answer = client.get("diff", **params_of(new), **params_of(base, "base_"))
            near("one pod's load", one_pod, answer["total"], slack)
            near("one pod's load", one_pod, answer["base_total"], slack, "in the base")
            for row in answer["functions"]:
                near("change", 0, row["change"], slack + 1e-9 * one_pod, row["name"])

    each_seed(no_change, 8)


def test_a_snapshot_is_the_average_of_what_was_held_and_so_below_the_peak(each_seed):
    def average(api, seed):
        rng = Random(seed)
        start, end = widen(*scenarios.random_span(rng))
        scenario = Scenario(seed, f"s{seed}", start, end)
        changes = {rng.randrange(start, end, SECOND) for _ in range(rng.randint(1, 6))}
        edges, held = sorted({start, end, *changes}), []
        for number, (since, until) in enumerate(zip(edges, edges[1:], strict=False)):
            size = rng.randint(1, 500) << 20
            held += [size] * ((until - since) // SECOND)
            labels = {"namespace": scenario.name, "service": "api", "pod": f"api-{number // 2}"}
            load = scenarios.Load("inuse_space", {("main", ""): size})
            way, interval = (
                rng.choice(["pprof", "rpc"]),
                scenarios.random_interval(rng, end - start),
            )
            scenario.parcels += scenarios.sdk_parcels(labels, load, since, until, interval, way)
        feed.send(api.collector, scenario, scenario.parcels, rng)

        for _ in range(4):
            first, last = sorted(rng.sample(range(start - WINDOW, end + 2 * WINDOW, WINDOW), 2))
            seconds = held[max(first - start, 0) // SECOND : max(last - start, 0) // SECOND]
            question = Question([("namespace", "=", scenario.name)], "inuse_space", first, last)
            total = api.get("query", format="top", **params_of(question))["total"]
            holds("peak", total <= max(seconds, default=0), max(seconds, default=0), total)
            near("average", sum(seconds) / (len(seconds) or 1), total, 1)

    each_seed(average, 8)


def everything_about(api, exam, is_its_only_id=lambda row: True):
    """Each type's merge, timeline and stored profiles, with their ids."""
    seen, scenario = {}, exam.scenario
    for kind in sorted({profile.type for profile in exam.profiles}):
        question = Question(exam.everything(), kind, scenario.start - HOUR, scenario.end + HOUR)
        params = params_of(question)
        merge = api.get("query", **params)
        seen[f"{kind} stacks"] = views.from_flamegraph(merge)
        seen[f"{kind} pod_seconds"] = merge["pod_seconds"]
        lines = api.get("timeline", step="70s", group_by="pod", **params)["lines"]
        seen[f"{kind} timeline"] = {
            (line.get("namespace"), line["value"], index): point
            for line in lines
            for index, point in enumerate(line["points"])
            if point
        }
        listed = api.get("profiles", limit=0, **params)["profiles"]
        seen[f"{kind} profiles"] = {
            (row["id"] if is_its_only_id(row) else str(row["labels"]), row["from"], row["to"]): row[
                "total"
            ]
            for row in listed
        }
    return seen


def check_unchanged(before, after, rounding=0):
    for name, expected in before.items():
        what = name.split()[1]
        if isinstance(expected, dict):
            all_near(what, expected, after[name], rounding if what != "profiles" else 0)
        else:
            near(what, expected, after[name], 0)


def test_sending_anything_twice_changes_nothing(each_seed):
    def twice(api, seed):
        exam = send_scenario(api, seed)
        before = everything_about(api, exam)
        feed.send(api.collector, exam.scenario, exam.scenario.parcels, exam.rng)
        check_unchanged(before, everything_about(api, exam))

    each_seed(twice, 5)


def test_migrating_twice_or_over_resent_data_changes_nothing(server, seeds, tmp_path):
    report, flags = Report(), new_database(server)
    migrate = [BIN / "kiln-collector", "migrate", "--data-dir", tmp_path, *flags]

    def is_no_file(row):
        """A file that both stores were given has an id from each."""
        return row["labels"]["source"] != "upload"

    def some_profiles(api, exam):
        params = params_of(exam.question(filters=False)) | {"query": selector(exam.everything())}
        rows = api.get("profiles", limit=0, **params)["profiles"]
        rows = exam.rng.sample(rows, len(rows))
        chosen = {row["labels"]["source"]: row["id"] for row in rows}.values()
        return [{"id": each, "type": params["type"]} for each in chosen]

    def totals_of(api, links):
        return {link["id"]: api.get("query", format="top", **link)["total"] for link in links}

    with Collector(tmp_path) as old:
        exams = [send_scenario(Api(old), seed) for seed in seeds(5)]
        before = [everything_about(Api(old), exam, is_no_file) for exam in exams]
        links = [link for exam in exams * 3 for link in some_profiles(Api(old), exam)]
        linked = totals_of(Api(old), links)
    assert any(linked.values())

    with Collector(None, *flags) as collector:
        api = Api(collector)

        def resend():
            for exam in exams:
                parcels = feed.some_to_resend(exam.scenario.parcels, exam.rng)
                feed.send(collector, exam.scenario, parcels, exam.rng)

        def compare(stage):
            for exam, expected in zip(exams, before, strict=True):
                with report.checking(stage, f"seed {exam.scenario.seed}", api):
                    check_unchanged(expected, everything_about(api, exam, is_no_file), rounding=1)
            assert totals_of(api, links) == linked

        resend()
        run(*migrate, timeout=None)
        compare("migrated over resent data")
        server.sql(f"ALTER TABLE {flags[-1]}.facts DROP PARTITION tuple()")  # as if interrupted
        run(*migrate, timeout=None)
        resend()
        compare("migrated and resent again")
    report.settle()


def test_exporting_and_reading_back_changes_nothing(each_seed):
    def read_back(api, seed):
        exam = send_scenario(api, seed)
        for form in ("pprof", "kiln", "folded", "speedscope"):
            question = exam.question()
            original = api.get("query", **params_of(question))
            if not original["total"]:
                continue
            file, _ = api.file(format=form, **params_of(question))
            label = f"namespace={exam.scenario.name}-{form}"
            stored = api.request("POST", "profiles", body=file, label=label).json()
            copy = api.get("query", id=stored["id"])
            stacks = [views.from_flamegraph(answer) for answer in (original, copy)]
            if form in ("pprof", "kiln"):
                same(f"type in {form}", original["type"], copy["type"])
                stacks = [scaled(stacks[0], unit_of(original)), scaled(stacks[1], unit_of(copy))]
                for edge in ("from", "to"):
                    time, (start, end) = (
                        parse_time(stored[edge]),
                        widen(question.start, question.end),
                    )
                    holds(f"time in {form}", start <= time <= end, "in the range", time_text(time))
            all_near(f"value in {form}", *stacks, 0)

    each_seed(read_back, 5)
