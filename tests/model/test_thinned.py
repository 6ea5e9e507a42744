"""Thinned data gives the model's sums: an agent's over any range of whole steps, and those of the
other sources, which straddle steps, over all of their time."""

from dataclasses import dataclass
from random import Random

import pytest
from clickhouse.servers import Server
from support.collector import Collector
from support.programs import BIN, BUILD, run

from model import feed, routes, scenarios
from model.clients import Api
from model.examiner import Examiner
from model.report import Report
from model.stores import TIME_LIMIT
from model.truth import DAY, HOUR, MINUTE, SECOND, SNAPSHOTS, Question

pytestmark = pytest.mark.timeout(TIME_LIMIT)

RESOLUTIONS = [MINUTE, 10 * MINUTE, HOUR, 6 * HOUR, DAY]
QUESTIONS = 6


@dataclass
class ThinnedExaminer(Examiner):
    resolution: int = DAY

    def question(self, filters=True, kind=None):
        rng, size = self.rng, self.resolution
        sample = rng.choice([p for p in self.profiles if p.type not in SNAPSHOTS])
        names = ["namespace", "source", *rng.sample(["pod", "service", "container"], 1)]
        matchers = [(name, "=", sample.labels[name]) for name in names if name in sample.labels]
        start, end = self.scenario.start - HOUR, self.scenario.end + HOUR
        if sample.labels["source"] == "ebpf":
            start, end = sorted([sample.start, rng.randrange(start, end)])
        return Question(matchers, sample.type, start // size * size, end // size * size + size)


def with_sums(seeds):
    made = [scenarios.make(seed) for seed in seeds]
    return [each for each in made if any(p.type not in SNAPSHOTS for p in each.profiles)]


def send(folder, batch):
    with Collector(folder) as collector:
        for scenario in batch:
            feed.send(collector, scenario, scenario.parcels, Random(scenario.seed))


def thin(folder, resolution):
    run(BUILD / "drivers/thin", folder, resolution // SECOND)


def test_thinned_sums_agree_with_the_model(tmp_path, seeds):
    report, batch = Report(), with_sums(seeds(12))
    send(tmp_path, batch)
    for resolution in RESOLUTIONS:
        thin(tmp_path, resolution)
        with Collector(tmp_path) as collector:
            api = Api(collector)
            for scenario in batch:
                rng = Random(f"{scenario.name} {resolution}")
                exam = ThinnedExaminer(scenario, scenario.profiles, rng, resolution=resolution)
                for _ in range(QUESTIONS):
                    with report.checking("sums", f"seed {scenario.seed}, {resolution} ms", api):
                        routes.query_file(exam, api)
            kept = {each["resolution"] for each in collector.get("status")["store"]["namespaces"]}
            assert kept - {"10s"} == {
                ["1m", "10m", "1h", "6h", "1d"][RESOLUTIONS.index(resolution)]
            }
    report.settle()


def test_thinned_data_moves_to_clickhouse_with_its_sums_and_levels(tmp_path, seeds):
    folder, batch = tmp_path / "data", with_sums(seeds(3))
    send(folder, batch)
    thin(folder, 6 * HOUR)
    # An agent's thinned rows arrive as uploads.
    asked = {
        (p.labels["namespace"], p.labels["service"], p.type, p.labels["source"] == "push")
        for scenario in batch
        for p in scenario.profiles
        if p.labels["source"] == "push" or p.type not in SNAPSHOTS
    }

    def totals(collector):
        found = {}
        for namespace, service, kind, pushed in asked:
            sources = "push" if pushed else "ebpf|upload"
            selector = f'{{namespace="{namespace}", service="{service}", source="{sources}"}}'
            answer = collector.query(selector, type=kind, from_="now-6d")
            found[selector, kind] = answer["total"]
        return found

    with Collector(folder) as collector:
        before = totals(collector)
    with Server(tmp_path / "clickhouse") as server:
        run(BIN / "kiln-collector", "migrate", "--data-dir", folder, *server.flags)
        with Collector(None, *server.flags) as collector:
            after = totals(collector)
    for key, total in before.items():
        assert total
        assert after[key] == (pytest.approx(total, rel=0.05) if key[1] in SNAPSHOTS else total), key
