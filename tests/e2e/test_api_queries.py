"""The query routes, on one collector that was sent known samples.

For two minutes from `start`, in the namespace "shop", web-0 and web-1 use 0.4 and 0.8 cores, db-0
uses 0.1 and idle-0 nothing.
"""

import gzip
import json
from datetime import datetime

import pytest
from support.collector import Collector
from support.fake_agent import SECOND, FakeAgent, Series, window_start

WEB = '{service="web"}'


def pod(name, namespace="shop", type="cpu", **labels):
    service = name.rpartition("-")[0]
    identity = {"namespace": namespace, "service": service, "workload": service, "pod": name}
    kind = {"unit": "bytes", "snapshot": True} if type == "inuse_space" else {}
    return Series(identity | labels, type, **kind)


def web_samples(scale):
    return {
        ("main;serve;parse@parse.c:7", (("thread", "io"),)): 2 * scale * SECOND,
        ("main;serve;walk;walk", (("thread", "worker"),)): scale * SECOND,
        ("main;gc;parse@parse.c:9", (("thread", "worker"),)): scale * SECOND,
    }


def send_windows(collector, start, end, samples, **options):
    with FakeAgent(collector.url) as agent:
        for window in range(start, end, 10):
            agent.send_window(window, samples, wait=False, **options)
        for _ in range(start, end, 10):
            agent.receive_ack()


@pytest.fixture(scope="module")
def start():
    """The samples end over 5 minutes ago, and stay in the default range for 6 minutes from now."""
    return window_start(-480) // 60 * 60


@pytest.fixture(scope="module")
def end(start):
    return start + 120


@pytest.fixture(scope="module")
def span(start, end):
    return {"from_": start, "to": end}


@pytest.fixture(scope="module")
def api(tmp_path_factory, start, end):
    with Collector(tmp_path_factory.mktemp("data")) as collector:
        samples = {
            pod("web-0", zone="a"): web_samples(1),
            pod("web-1", zone="b"): web_samples(2),
            pod("db-0", zone="a"): {"main;scan": SECOND},
            pod("idle-0"): {},
            pod("web-0", type="inuse_space"): {"main;cache": 1000},
            pod("web-1", type="inuse_space"): {"main;cache": 500},
        }
        send_windows(collector, start, end, samples)
        yield collector


def seconds(text):
    return datetime.fromisoformat(text).timestamp()


def tops(answer):
    return {
        row["name"]: (row["self"] // SECOND, row["total"] // SECOND) for row in answer["functions"]
    }


def outline(node):
    return {child["name"]: [child["total"] // SECOND, outline(child)] for child in node["children"]}


def test_top_counts_a_recursive_function_once(api, start, end, span):
    answer = api.query(WEB, format="top", **span)
    assert answer["total"] == 144 * SECOND
    assert (answer["type"], answer["types"]) == ("cpu", ["cpu", "inuse_space"])
    assert (seconds(answer["from"]), seconds(answer["to"])) == (start, end)
    assert answer["pod_seconds"] == 240
    assert answer["warnings"] == []
    assert list(tops(answer).items()) == [
        ("parse", (108, 108)),
        ("walk", (36, 36)),
        ("main", (0, 144)),
        ("serve", (0, 108)),
        ("gc", (0, 36)),
    ]
    assert list(tops(api.query(WEB, format="top", sort="total", limit=1))) == ["main"]


def test_top_by_line_tells_call_sites_apart(api):
    rows = api.query(WEB, format="top", by="line")["functions"]
    lines = {row["line"]: row["self"] // SECOND for row in rows if row["name"] == "parse"}
    assert lines == {7: 72, 9: 36}


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        (
            {"shape": "callers", "function": "parse"},
            {"parse": [108, {"serve": [72, {"main": [72, {}]}], "gc": [36, {"main": [36, {}]}]}]},
        ),
        ({"shape": "callees", "function": "gc"}, {"gc": [36, {"parse": [36, {}]}]}),
        (
            {"shape": "inverted", "show": "gc"},
            {"parse": [36, {"gc": [36, {"main": [36, {}]}]}]},
        ),
    ],
)
def test_tree_shapes(api, params, expected):
    assert outline(api.query(WEB, format="tree", **params)["root"]) == expected


@pytest.mark.parametrize(
    ("selector", "total"),
    [
        ('{service="web|db"}', 156),
        ('{service!="web"}', 12),
        ('{pod=~"web-[1-9]"}', 96),
        ('{pod!~"web.*"}', 12),
        ('{thread="io"}', 72),
    ],
)
def test_selectors(api, selector, total):
    assert api.query(selector)["total"] == total * SECOND


def test_a_selector_narrows_the_range(api, start):
    between = f'{{service="db", timestamp>="{start + 30}", timestamp<"{start + 50}"}}'
    assert api.query(between)["total"] == 2 * SECOND
    assert api.query(f'{{service="db", timestamp<"{start + 10}"}}')["total"] == SECOND


def test_times_in_every_form_select_the_same_windows(api, start):
    rfc = datetime.fromtimestamp(start + 64).astimezone().isoformat()
    for time in (start + 60, (start + 60) * 1000, rfc):
        assert api.query('{service="db"}', from_=time, to="now")["total"] == 6 * SECOND
    assert api.query('{service="db"}', from_="now-5m")["total"] == 0


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"show": ["serve", "pars"]}, {"main;serve;parse": 72}),
        ({"hide": ["gc", "walk"]}, {"main;serve;parse": 72}),
        ({"show_from": "walk"}, {"walk;walk": 36}),
        ({"hide_frames": ["serve", "gc", "walk"]}, {"main;parse": 108, "main": 36}),
    ],
)
def test_filters_agree_between_merges_and_timelines(api, filters, expected):
    assert api.stacks(WEB, **filters) == {key: value * SECOND for key, value in expected.items()}
    assert api.get("timeline", query=WEB, **filters)["total"] == sum(expected.values()) * SECOND


def test_a_listed_profile_opens_by_id_whatever_the_range(api, end):
    listing = api.get("profiles", query='{pod="web-1"}', limit=5)
    assert listing["more"]
    assert [seconds(row["from"]) for row in listing["profiles"]] == [
        *range(end - 10, end - 60, -10)
    ]
    first, second = listing["profiles"][:2]
    assert (first["total"], first["labels"]["zone"]) == (8 * SECOND, "b")
    answer = api.query(f'{{id="{first["id"]}"}}')
    assert (answer["total"], answer["from"], answer["to"]) == (
        8 * SECOND,
        first["from"],
        first["to"],
    )
    assert api.query(id=[first["id"], second["id"]])["total"] == 16 * SECOND
    assert api.query(f'{{pod="web-1", id!="{first["id"]}"}}')["total"] == 88 * SECOND
    assert api.query(f'{{id="{first["id"]}"}}', id=second["id"])["total"] == 0


def test_heaviest_and_at_most_choose_profiles_and_say_so(api):
    heaviest = api.query(WEB, heaviest=50)
    assert heaviest["total"] == 96 * SECOND
    assert heaviest["warnings"] == ["only 12 of the 24 matching profiles are counted"]
    assert api.query(WEB, heaviest=50, max_profiles=3)["total"] == 24 * SECOND
    sample = api.get("profiles", query=WEB, max_profiles=13)["profiles"]
    assert len(sample) == 13
    assert api.query(WEB, max_profiles=13)["total"] == sum(row["total"] for row in sample)
    assert api.query(WEB, max_profiles=24)["warnings"] == []


def focus_key(*path):
    key = 0xCBF29CE484222325
    for byte in "".join(f"{name}\n" for name in path).encode():
        key = (key ^ byte) * 0x100000001B3 % 2**64
    return f"{key:x}"


def test_a_node_limit_keeps_totals_and_zoom_fetches_what_it_folded(api):
    def graph(**params):
        answer = api.query(WEB, max_nodes=4, **params)
        nodes = answer["nodes"]
        assert sum(nodes["self"]) + sum(nodes["folded"]) == nodes["total"][0] == 144 * SECOND
        return [answer["frames"][frame]["name"] for frame in nodes["frame"]]

    assert graph() == ["total", "main", "serve", "parse"]
    assert graph(focus=focus_key("main", "gc")) == ["total", "main", "gc", "parse"]
    assert len(api.query(WEB, format="top", max_nodes=2)["functions"]) == 5


@pytest.mark.parametrize("step", ["10s", "30s", "50s", "2m"])
def test_a_timeline_is_the_same_at_any_zoom(api, step, span):
    answer = api.get("timeline", step=step, group_by="pod", **span)
    assert answer["rate_unit"] == "cores"
    cores = {line["value"]: set(line["points"]) for line in answer["lines"]}
    assert cores == {"web-1": {0.8}, "web-0": {0.4}, "db-0": {0.1}, "idle-0": {0}}


def test_a_timeline_shows_gaps_and_sums_the_lines_past_its_limit(api, start, end):
    answer = api.get("timeline", from_=start - 55, to=end, points=3, group_by="pod", limit=1)
    assert (seconds(answer["from"]), answer["step"]) == (start - 60, 60)
    assert [line["points"] for line in answer["lines"]] == [[None, 0.8, 0.8]]
    assert answer["other"] == {"total": 60 * SECOND, "points": [None, 0.5, 0.5]}


def test_snapshots_are_averaged_over_time_and_added_across_pods(api, span):
    assert api.query(WEB, type="inuse_space")["total"] == 1500
    answer = api.get("timeline", query=WEB, type="inuse_space", step="1m", **span)
    assert (answer["rate_unit"], answer["lines"][0]["points"]) == ("bytes", [1500, 1500])


def test_snapshots_across_a_rollout_are_the_same_at_any_zoom(collector, start, span):
    for first, revision, size in ((start, "1", 100), (start + 60, "2", 300)):
        heap = pod(f"web-{revision}", type="inuse_space", revision=revision)
        send_windows(collector, first, first + 60, {heap: {"main": size}})

    heap = {"query": WEB, "type": "inuse_space"}
    for path in ("query", "timeline", "ranking"):
        assert collector.get(path, **heap)["total"] == 200
    for step, points in ((None, [100] * 6 + [300] * 6), ("1m", [100, 300]), ("2m", [200])):
        [line] = collector.get("timeline", step=step, **heap, **span)["lines"]
        assert line["points"] == points
    assert collector.get("query", revision="current", **heap)["total"] == 300
    rows = collector.get("ranking", group_by="revision", **heap)["rows"]
    assert [(row["value"], row["total"]) for row in rows] == [("2", 300), ("1", 100)]


def test_history_follows_one_function(api, span):
    def cores(**params):
        return api.get("history", query=WEB, step="1m", **span, **params)["lines"][0]["points"]

    assert cores(function="serve") == [0.9, 0.9]
    assert cores(function="serve", measure="self") == [0, 0]
    assert cores(function="walk", measure="self") == [0.3, 0.3]
    assert "exactly" in api.get("history", function="wal")["warnings"][0]


def test_ranking_is_in_core_hours_and_lists_idle_services(api, span):
    rows = api.get("ranking", **span)["rows"]
    assert [row["value"] for row in rows] == ["web", "db", "idle"]
    web = {"core_hours": 0.04, "rate": 1.2, "rate_per_pod": 0.6, "share": 12 / 13}
    assert {name: rows[0][name] for name in web} == pytest.approx(web)
    threads = api.get("ranking", query=WEB, group_by="thread")["rows"]
    assert {row["value"]: row["total"] // SECOND for row in threads} == {"io": 72, "worker": 72}


def test_labels_complete_names_and_values(api):
    assert {"zone", "thread", "source"} <= set(api.get("labels")["names"])
    assert api.get("labels", name="pod", query='{zone="a"}')["values"] == ["db-0", "web-0"]
    assert api.get("labels", name="thread")["values"] == ["io", "worker"]
    limited = api.get("labels", name="pod", prefix="web", limit=1)
    assert (limited["values"], limited["more"]) == (["web-0"], True)
    assert api.get("types", query='{service="db"}')["types"] == [
        {"name": "cpu", "unit": "nanoseconds", "kind": "sum"}
    ]


def test_an_empty_answer_says_what_was_searched(api, span):
    answer = api.query('{namespace="shop", service="web"}', type="wall", **span)
    assert answer["total"] == 0
    [warning] = answer["warnings"]
    for part in ("no wall", 'namespace "shop"', answer["from"], answer["to"], "cpu, inuse_space"):
        assert part in warning
    assert "it was profiled" in api.query('{service="idle"}')["warnings"][0]
    assert api.query(WEB, show="absent")["warnings"] == ["the filters leave no stacks"]


def test_a_file_carries_its_summary_and_reads_back(api, collector):
    response = api.request("GET", "query", query=WEB, format="pprof", heaviest=50)
    summary = json.loads(response.headers["X-Kiln-Summary"])
    assert (summary["total"], len(summary["warnings"])) == (96 * SECOND, 1)
    assert b"worker" in gzip.decompress(response.content)

    reply = collector.upload(response.content, service="copy")
    assert collector.stacks(reply["query"]) == api.stacks(WEB, heaviest=50)
    assert collector.query('{service="copy"}', from_=reply["from"], to=reply["to"])["total"] == (
        96 * SECOND
    )


def test_a_canary_against_nine_pods_of_the_same_code_shows_no_change(collector, start, end):
    samples = {pod(f"web-{i}", track="stable"): web_samples(1) for i in range(9)}
    send_windows(collector, start, end, samples | {pod("web-9", track="canary"): web_samples(1)})

    def changes(normalize):
        sides = {"base_query": '{track="stable"}', "query": '{track="canary"}'}
        answer = collector.get("diff", normalize=normalize, **sides)
        return answer["total"], max(abs(row["change"]) for row in answer["functions"])

    assert changes("pod") == pytest.approx((0.4, 0))
    assert changes("share") == pytest.approx((1, 0))
    assert changes("total") == pytest.approx((48 * SECOND, 8 * 36 * SECOND))


def test_diff_compares_two_times(collector, start, end):
    send_windows(collector, start, start + 60, {pod("web-0"): {"main;a": SECOND, "main;b": SECOND}})
    send_windows(
        collector, start + 60, end, {pod("web-0"): {"main;a": SECOND, "main;b": 4 * SECOND}}
    )
    times = {"from_": start + 60, "to": end, "base_from": start}
    answer = collector.get("diff", format="flamegraph", **times)
    assert seconds(answer["base"]["to"]) == start + 60
    assert (answer["functions"][0]["name"], answer["functions"][0]["change"]) == ("b", 0.3)
    assert (answer["nodes"]["base_total"][0], answer["nodes"]["total"][0]) == (
        12 * SECOND,
        30 * SECOND,
    )
    assert b"<svg" in collector.get("diff", format="svg", **times)


def test_the_previous_revision_follows_rollouts_and_rollbacks(collector, start, end):
    def run(revision, since, until):
        send_windows(collector, since, until, {pod("web-0", revision=revision): {revision: SECOND}})

    def compared(**params):
        answer = collector.get("diff", query=WEB, previous="true", **params)
        rows = answer["functions"]
        return [row["name"] for side in ("base_self", "self") for row in rows if row[side]]

    run("zz", start - 86400, start - 86340)
    refusal = collector.request("GET", "diff", query=WEB, previous="true")
    assert (refusal.status_code, 'only "zz"' in refusal.json()["error"]) == (404, True)
    run("mm", start, start + 60)
    assert compared() == ["zz", "mm"]
    run("aa", start + 30, start + 60)
    assert compared() == ["mm", "aa"]
    run("mm", start + 100, end)
    assert compared() == ["aa", "mm"]
    assert compared(to=start + 60) == ["mm", "aa"]

    send_windows(collector, start, end, {pod("db-0", revision="1"): {}})
    assert "one workload" in collector.request("GET", "diff", previous="true").json()["error"]


def test_a_pod_with_two_sources_counts_once_and_says_so(api, collector, start, end, span):
    file = api.query('{service="db"}', format="pprof", **span)
    send_windows(collector, start, end, {pod("web-0"): {"main;sampled": SECOND}})
    for name in ("web-0", "web-1"):
        collector.upload(file, namespace="shop", service="web", pod=name)

    assert collector.stacks(WEB) == {"main;sampled": 12 * SECOND, "main;scan": 12 * SECOND}
    assert 'only ebpf is shown; add source="upload"' in collector.query(WEB)["warnings"][0]
    uploads = collector.query('{source="upload"}')
    assert (uploads["total"], uploads["warnings"]) == (24 * SECOND, [])


def test_units_that_do_not_convert_are_not_added_up(collector, start):
    samples = {
        pod("web-0"): {"main": SECOND},
        pod("web-1"): {"main": SECOND},
        Series({"service": "web", "pod": "web-2"}, unit="count"): {"main": 7},
    }
    send_windows(collector, start, start + 10, samples)
    answer = collector.query(WEB)
    assert (answer["total"], answer["unit"]) == (2 * SECOND, "nanoseconds")
    assert "units that do not convert" in answer["warnings"][0]


def test_dropped_windows_are_reported(collector, start):
    samples = {pod("web-0", node="node-1"): {"main": SECOND}}
    send_windows(collector, start, start + 10, samples, windows_dropped_before=3)
    assert "node-1" in collector.query(WEB)["warnings"][0]


@pytest.mark.parametrize(
    ("path", "params", "status", "part"),
    [
        ("query", {"query": '{service="web" pod="a"}'}, 400, "16"),
        ("query", {"form": "now-1h"}, 400, 'unknown parameter "form"'),
        ("query", {"format": "png"}, 400, "flamegraph, top, tree"),
        ("query", {"from_": "yesterday"}, 400, "from: "),
        ("query", {"from_": "now", "to": "now-1h"}, 400, "after the end"),
        ("query", {"type": ["cpu", "wall"]}, 400, "only once"),
        ("query", {"query": "a\0b"}, 400, "UTF-8"),
        ("query", {"query": b"\xff"}, 400, "UTF-8"),
        ("query", {"heaviest": "nan"}, 400, "percentage"),
        ("query", {"max_nodes": -1}, 400, "whole number"),
        ("query", {"shape": "callers"}, 400, "function"),
        ("query", {"hide": ["a"] * 33}, 413, "limit of 32"),
        ("query", {"query": "{" + ",".join(['a="b"'] * 65) + "}"}, 413, "64 matchers"),
        ("query", {"query": '{a="' + "b" * 16384 + '"}'}, 413, "16384 bytes"),
        ("timeline", {"step": "15s"}, 400, "multiple of 10s"),
        ("timeline", {"step": "10s", "from_": "now-7d"}, 413, "limit of 10000"),
        ("history", {}, 400, "function: is required"),
        ("diff", {"normalize": "cores"}, 400, "share"),
        ("nothing", {}, 404, "GET /api/v1/query"),
        ("live", {}, 400, "Upgrade"),
    ],
)
def test_a_bad_request_gets_its_cause(api, path, params, status, part):
    response = api.request("GET", path, **params)
    assert response.status_code == status
    assert part in response.json()["error"]


@pytest.mark.parametrize("path", ["query", "diff", "timeline", "ranking", "profiles", "labels"])
def test_extreme_ranges_are_answered(api, path, end):
    for since, until in [("0001-01-01T00:00:00Z", "now"), (0, "2260-01-01T00:00:00Z"), (end, end)]:
        assert api.request("GET", path, from_=since, to=until).status_code in (200, 400)
    assert "warnings" in api.get(path, from_=0, to="2199-01-01T00:00:00Z")
