"""Every route, Grafana's methods and the plugin give the model's answers."""

from random import Random

import pytest

from model import feed, grafana, routes, scenarios
from model.clients import Api, Plugin
from model.examiner import Examiner
from model.report import Report
from model.stores import await_rollups

pytestmark = [pytest.mark.one_pass, pytest.mark.timeout(0)]

SEEDS_PER_COLLECTOR = 200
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
    on_time = {each.name: [p for p in each.parcels if not p.late] for each in batch}
    for scenario in batch:
        feed.send(collector, scenario, on_time[scenario.name], Random(scenario.seed))
        examine(report, collector, scenario, on_time[scenario.name], "just sent")
    await_rollups(collector)
    for scenario in batch:
        examine(report, collector, scenario, on_time[scenario.name], "rolled up")

    for scenario in batch:
        rng = Random(scenario.seed)
        again = feed.some_to_resend(scenario.parcels, rng)
        parcels = [parcel for parcel in scenario.parcels if parcel.late or parcel in again]
        feed.send(collector, scenario, parcels, rng)
        examine(report, collector, scenario, scenario.parcels, "after late and resent data")
    await_rollups(collector)
    for scenario in batch:
        examine(report, collector, scenario, scenario.parcels, "rolled up again")


def test_answers_agree_with_the_model(new_collector, seeds):
    report, chosen = Report(), seeds(20)
    for first in range(0, len(chosen), SEEDS_PER_COLLECTOR):
        batch = [scenarios.make(seed) for seed in chosen[first : first + SEEDS_PER_COLLECTOR]]
        with new_collector() as collector:
            run_batch(report, collector, batch)
    report.settle()
