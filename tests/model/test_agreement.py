"""Every route, Grafana's methods and the plugin give the model's answers."""

from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest

from model import feed, grafana, routes, scenarios
from model.clients import Api, Plugin
from model.examiner import Examiner
from model.report import Report
from model.stores import TIME_LIMIT, roll_up

pytestmark = pytest.mark.timeout(TIME_LIMIT)

SEEDS_BY_DEFAULT = {"embedded": 50, "clickhouse": 10}
SEEDS_PER_COLLECTOR = 200
SEEDS_AT_ONCE = 3
CHECKS_PER_STAGE = 10


def examine(report, collector, scenario, parcels, stage):
    """A seed and a stage always give the same questions."""
    if not parcels:
        return
    rng, api = Random(f"{scenario.name} {stage}"), Api(collector)
    checks = [(api, c) for c in rng.sample(routes.CHECKS + grafana.CHECKS, CHECKS_PER_STAGE)]
    if rng.random() < 0.5:
        checks.append((Plugin(collector), rng.choice(routes.PLUGIN_CHECKS)))
    for client, check in checks:
        exam = Examiner(scenario, [parcel.profile for parcel in parcels], Random(rng.random()))
        area = "plugin" if client is not api else check.__module__.removeprefix("model.")
        with report.checking(f"{area}.{check.__name__}", f"seed {scenario.seed}, {stage}", client):
            check(exam, client)


def run_batch(report, collector, batch):
    def on_time(scenario):
        return [parcel for parcel in scenario.parcels if not parcel.late]

    def send_first(scenario):
        feed.send(collector, scenario, on_time(scenario), Random(scenario.seed))
        examine(report, collector, scenario, on_time(scenario), "just sent")

    def send_rest(scenario):
        feed.send_late_and_again(collector, scenario, Random(scenario.seed))
        examine(report, collector, scenario, scenario.parcels, "after late and resent data")

    def for_all(work):
        with ThreadPoolExecutor(SEEDS_AT_ONCE) as pool:
            list(pool.map(work, batch))

    for_all(send_first)
    roll_up(collector)
    for_all(lambda each: examine(report, collector, each, on_time(each), "rolled up"))
    for_all(send_rest)
    roll_up(collector)
    for_all(lambda each: examine(report, collector, each, each.parcels, "rolled up again"))


def test_answers_agree_with_the_model(store, new_collector, seeds):
    report, chosen = Report(), seeds(SEEDS_BY_DEFAULT[store])
    for first in range(0, len(chosen), SEEDS_PER_COLLECTOR):
        batch = [scenarios.make(seed) for seed in chosen[first : first + SEEDS_PER_COLLECTOR]]
        with new_collector() as collector:
            run_batch(report, collector, batch)
    report.settle()
