"""The querier methods, called by a Connect client built on Pyroscope's API module."""

import base64
import json

import pytest
from support.collector import Collector
from support.fake_agent import FakeAgent, Series, window_start
from support.pprof import pprof_of
from support.programs import BUILD, run

CPU = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"
MEMORY = "memory:inuse_space:bytes:space:bytes"
START = window_start(-600)
RANGE = {"start": START * 1000, "end": (START + 40) * 1000}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    folder = tmp_path_factory.mktemp("grafana")
    (folder / "tokens").write_text("admin-secret\nshop-secret shop\n")
    web = {"namespace": "shop", "service": "web"}
    first, second = Series(web | {"pod": "web-0"}), Series(web | {"pod": "web-1"})
    heap = Series(web, "inuse_space", "bytes", snapshot=True)
    odd = Series({"namespace": "bank", "service": "vault"}, "cache:misses", "count")
    traced = ("main;b", (("span_id", "00000000000000aa"),))
    with Collector(folder / "data", "--token-file", folder / "tokens", token="admin-secret") as api:
        with FakeAgent(api.url, headers=api.headers) as agent:
            samples = {"main": 5, "main;a": 10, "main;a;x": 20, traced: 7, "main;b;y": 3}
            agent.send_window(START, {first: samples, heap: {"main": 100}, odd: {"secret": 1}})
            agent.send_window(START + 10, {heap: {"main": 300}})
            agent.send_window(START + 20, {second: {"main;a;x": 40}})
        yield api


@pytest.fixture(params=["proto", "json"])
def ask(api, request):
    def call(method, token="admin-secret", status=0, **message):
        text = json.dumps(message if method == "Push" else RANGE | message)
        result = run(
            BUILD / "clients/querier", api.url, token, request.param, method, text, status=status
        )
        return result.stderr if status else json.loads(result.stdout)

    return call


def boxes(answer):
    """(name, x, total, self) for each level, as Grafana reads them."""
    graph, levels = answer["flamegraph"], []
    for level in graph["levels"]:
        numbers, x, row = list(map(int, level["values"])), 0, []
        for at in range(0, len(numbers), 4):
            gap, total, own, name = numbers[at : at + 4]
            row.append((graph["names"][name], x + gap, total, own))
            x += gap + total
        levels.append(row)
    return levels


def lines(answer):
    """For each line's label values, its points by their second in the range."""
    return {
        tuple(label["value"] for label in line.get("labels", [])): {
            int(point["timestamp"]) // 1000 - START: point["value"] for point in line["points"]
        }
        for line in answer.get("series", [])
    }


def test_types_have_pyroscopes_ids_and_each_can_be_queried(ask):
    odd, cpu, memory = ask("ProfileTypes")["profileTypes"]
    assert (cpu["ID"], memory["ID"], cpu["sampleUnit"]) == (CPU, MEMORY, "nanoseconds")
    assert odd["ID"].split(":")[2] == "count"
    assert ask("SelectMergeStacktraces", profileTypeID=odd["ID"])["flamegraph"]["total"] == "1"


def test_labels_call_the_service_service_name(ask):
    names = ask("LabelNames", matchers=[f'{{__profile_type__="{CPU}", service_name="web"}}'])
    assert names["names"] == ["namespace", "pod", "service_name", "source", "span_id"]
    assert ask("LabelValues", name="service_name")["names"] == ["vault", "web"]
    either = ['{pod="web-1"}', '{pod=~"web-.*"}']
    assert ask("LabelValues", name="pod", matchers=either)["names"] == ["web-0", "web-1"]


def test_children_start_after_their_parents_own_time(ask):
    answer = ask("SelectMergeStacktraces", profileTypeID=CPU, labelSelector='{service_name="web"}')
    assert boxes(answer) == [
        [("total", 0, 85, 0)],
        [("main", 0, 85, 5)],
        [("a", 5, 70, 10), ("b", 75, 10, 7)],
        [("x", 15, 60, 60), ("y", 82, 3, 3)],
    ]
    assert (answer["flamegraph"]["total"], answer["flamegraph"]["maxSelf"]) == ("85", "60")


def test_nodes_past_the_limit_become_other(ask):
    levels = boxes(ask("SelectMergeStacktraces", profileTypeID=CPU, maxNodes=4))
    assert levels[2:] == [[("other", 5, 10, 10), ("a", 15, 70, 10)], [("x", 25, 60, 60)]]


def test_a_span_or_a_call_site_narrows_the_graph(ask):
    span = ask("SelectMergeSpanProfile", profileTypeID=CPU, spanSelector=["00000000000000aa"])
    assert boxes(span)[-1] == [("b", 0, 7, 7)]
    site = {"stackTraceSelector": {"callSite": [{"name": "main"}, {"name": "b"}]}}
    assert ask("SelectMergeStacktraces", profileTypeID=CPU, **site)["flamegraph"]["total"] == "10"
    assert lines(ask("SelectSeries", profileTypeID=CPU, step=40, **site)) == {(): {40: 10}}


def test_no_data_is_an_empty_answer(ask):
    nothing = {"profileTypeID": CPU, "labelSelector": '{pod="none"}'}
    assert boxes(ask("SelectMergeStacktraces", **nothing)) == [[("total", 0, 0, 0)]]
    assert lines(ask("SelectSeries", step=15, **nothing)) == {}


def test_series_add_up_sums_and_average_snapshots(ask):
    assert lines(ask("SelectSeries", profileTypeID=CPU, step=15)) == {(): {15: 45, 30: 40}}
    assert lines(ask("SelectSeries", profileTypeID=MEMORY, step=20)) == {(): {20: 200}}


def test_series_group_by_several_labels(ask):
    request = {"profileTypeID": CPU, "step": 40, "groupBy": ["service_name", "span_id", "pod"]}
    assert lines(ask("SelectSeries", **request)) == {
        ("web", "web-0"): {40: 38},
        ("web", "00000000000000aa", "web-0"): {40: 7},
        ("web", "web-1"): {40: 40},
    }
    assert list(lines(ask("SelectSeries", limit=1, **request))) == [("web", "web-1")]


def test_errors_have_connects_codes_and_kilns_messages(ask):
    assert ask("ProfileTypes", token="wrong", status=1).startswith("unauthenticated: ")
    other = {"profileTypeID": CPU, "labelSelector": '{namespace="bank"}'}
    denied = ask("SelectSeries", token="shop-secret", status=1, **other)
    assert denied.startswith("permission_denied: ") and "bank" in denied
    broken = ask("SelectMergeStacktraces", status=1, profileTypeID=CPU, labelSelector="{a=")
    assert broken.startswith("invalid_argument: ") and "position 4" in broken
    assert "expected a profile type" in ask("SelectSeries", status=1, profileTypeID="cpu")


def test_the_same_client_pushes(ask, api, request):
    service = request.node.callspec.id
    samples = [{"rawProfile": base64.b64encode(pprof_of({"a;b": [9]})).decode(), "ID": "1"}]
    labels = [
        {"name": "__name__", "value": "process_cpu"},
        {"name": "service_name", "value": service},
    ]
    ask("Push", token="shop-secret", series=[{"labels": labels, "samples": samples}])
    assert api.stacks(f'{{service="{service}", namespace="shop"}}', to="now+1m") == {"a;b": 9}
