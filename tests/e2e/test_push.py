"""Pushes with known values, in each form that the two routes take."""

import base64
import gzip
import json

import pytest
from support.collector import Collector
from support.fake_agent import SECOND, window_start
from support.pprof import pprof_of
from urllib3 import encode_multipart_formdata

PUSH = "/push.v1.PusherService/Push"
JSON = {"Content-Type": "application/json"}
LOCKS = ("contentions/count", "delay/nanoseconds")


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with Collector(tmp_path_factory.mktemp("push")) as running:
        yield running


def form(**parts):
    body, content_type = encode_multipart_formdata({k: (k, v) for k, v in parts.items()})
    return {"body": body, "headers": {"Content-Type": content_type}}


def series(profile, **labels):
    pairs = [{"name": name, "value": value} for name, value in labels.items()]
    return {"labels": pairs, "samples": [{"rawProfile": base64.b64encode(profile).decode()}]}


def stored(api, service, kind):
    return api.stacks(f'{{service="{service}"}}', type=kind, to="now+1m")


def labels_of(api, service):
    return api.get("profiles", query=f'{{service="{service}"}}', to="now+1m")["profiles"][0][
        "labels"
    ]


@pytest.mark.parametrize(
    ("name", "params", "body", "kind", "value"),
    [
        ("plain", {}, b"a;b 3\n", "cpu", 30_000_000),
        ("with.dots", {"sampleRate": ""}, b"\xef\xbb\xbfa;b 3 \r\n", "cpu", 30_000_000),
        ("decimal", {"sampleRate": "1000.0"}, b"a;b 3", "cpu", 3_000_000),
        ("exponent", {"sampleRate": "1e3"}, b"a;b 3", "cpu", 3_000_000),
        ("rare", {"sampleRate": "0.5"}, b"a;b 3", "cpu", 6 * SECOND),
        ("odd", {"sampleRate": "7"}, b"a;b 7", "cpu", SECOND),
        ("micros.cpu", {"units": "microseconds"}, b"a;b 3", "cpu", 3000),
        ("away.offcpu", {}, b"a;b 3", "offcpu", 30_000_000),
        (
            "kilos.alloc_space",
            {"units": "kilobytes", "sampleRate": 0},
            b"a;b 3",
            "alloc_space",
            3072,
        ),
        (
            "periodic",
            {},
            pprof_of({"a;b": [2]}, ["samples/count"], period=500, period_unit="microseconds"),
            "cpu",
            1_000_000,
        ),
        ("slow.wall", {"sampleRate": 4}, b"a;b 1.5", "wall", 375_000_000),
        ("heap.alloc_space", {"units": "bytes"}, b"a;b 4096", "alloc_space", 4096),
        ("jvm.lock_duration", {}, b"a;b 70", "mutex_delay", 70),
        ("each.itimer", {"format": "lines"}, b"a;b\r\n\r\na;b", "cpu", 20_000_000),
        (
            "zipped",
            {"headers": {"Content-Encoding": "gzip"}},
            gzip.compress(b"a;b 1"),
            "cpu",
            10**7,
        ),
        (
            "bare",
            {"format": "pprof"},
            pprof_of({"a;b": [2, 7]}, ["samples/count", "cpu/microseconds"]),
            "cpu",
            7000,
        ),
        (
            "counted",
            {"sampleRate": 50},
            pprof_of({"a;b": [2]}, ["samples/count"]),
            "cpu",
            4 * 10**7,
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_body_becomes_one_of_kilns_types(api, name, params, body, kind, value):
    api.call("POST", "/ingest", body=body, name=name, **params)
    service = name if name == "with.dots" else name.partition(".")[0]
    assert stored(api, service, kind) == {"a;b": value}
    assert api.query(f'{{service="{service}"}}', to="now+1m")["types"] == [kind]


def test_tags_become_labels_and_cannot_claim_another_source(api):
    name = "app{service_name=tagged, k8s.zone=a=b,source=ebpf,service=x,__delta__=false,}"
    api.call("POST", "/ingest", body=b"a 1", name=name)
    assert labels_of(api, "tagged") == {
        "service": "tagged",
        "source": "push",
        "k8s_zone": "a=b",
        "exported_source": "ebpf",
        "exported_service": "x",
    }


def test_the_session_is_kept_beside_a_pod(api):
    api.call("POST", "/ingest", body=b"a 1", name="forked{pod=web,__session_id__=7}")
    api.call("POST", "/ingest", body=b"a 1", name="own{session=mine,__session_id__=7}")
    assert labels_of(api, "forked").items() >= {"pod": "web", "session": "7"}.items()
    assert labels_of(api, "own").items() >= {"session": "mine", "session_id": "7"}.items()


def test_a_push_is_spread_over_its_time_and_counts_once_however_that_is_written(api):
    start = window_start(-600)
    for scale in (1, 1000, SECOND):
        times = {"from_": start * scale, "until": (start + 15) * scale}
        api.call("POST", "/ingest", body=b"a 3", name="timed", **times)
    assert api.stacks('{service="timed"}', from_=start, to=start + 10) == {"a": 20_000_000}
    assert api.stacks('{service="timed"}', from_=start, to=start + 20) == {"a": 30_000_000}


def test_snapshots_are_averaged_over_time_and_added_across_processes(api):
    start = window_start(-600)
    for session, begin, end, value in [
        ("one", 0, 50, 10),
        ("one", 50, 100, 30),
        ("two", 0, 100, 5),
    ]:
        name = f"replicas.inuse_space{{pod=web,__session_id__={session}}}"
        times = {"from_": start + begin, "until": start + end}
        api.call("POST", "/ingest", body=f"a {value}", name=name, **times)
    assert stored(api, "replicas", "inuse_space") == {"a": 25}


def test_a_restarted_go_process_does_not_overlap_the_one_before(api):
    """As the SDK sends them: the second starts at 24.5 s, and rounds that down to 15 s."""
    minute = window_start(-600) // 60 * 60 * SECOND
    for session, begin, end in [("old", 7.5, 22.5), ("new", 15, 39.5)]:
        times = {"from_": minute + int(begin * SECOND), "until": minute + int(end * SECOND)}
        body = pprof_of({"a": [200]}, ["inuse_space/bytes"], time_nanos=times["until"] + 10**7)
        name = f"restarted{{__session_id__={session}}}"
        api.call("POST", "/ingest", body=body, name=name, spyName="gospy", **times)
    assert stored(api, "restarted", "inuse_space") == {"a": 200}


def test_the_config_tells_gos_mutex_and_block_profiles_apart(api):
    for family, delay in (("mutex", 500), ("block", 900)):
        names = {"contentions": f"{family}_count", "delay": f"{family}_duration"}
        config = json.dumps({name: {"display-name": shown} for name, shown in names.items()})
        parts = form(profile=pprof_of({"a": [2, delay]}, LOCKS), sample_type_config=config)
        api.call("POST", "/ingest", name="locks", **parts)
    assert stored(api, "locks", "mutex_delay") == {"a": 500}
    assert stored(api, "locks", "block_delay") == {"a": 900}
    assert stored(api, "locks", "block_contentions") == {"a": 2}


def test_a_cumulative_type_counts_only_what_its_previous_profile_lacks(api):
    config = json.dumps({"alloc_space": {"cumulative": True}})
    first = pprof_of({"a": [100], "b": [5]}, ["alloc_space/bytes"])
    second = pprof_of({"c": [1], "b": [5], "a": [130]}, ["alloc_space/bytes"])
    api.call("POST", "/ingest", name="old", **form(profile=first, sample_type_config=config))
    parts = form(profile=second, prev_profile=first, sample_type_config=config)
    api.call("POST", "/ingest", name="old", **parts)
    assert stored(api, "old", "alloc_space") == {"a": 30, "c": 1}


def test_one_call_holds_several_series(api):
    counted = pprof_of({"a": [3]}, ["samples/count"], period=1000)
    all_series = [
        series(pprof_of({"a": [1, 8]}, LOCKS), __name__="block", service_name="rpc"),
        series(counted, __name__="process_cpu", service_name="rpc"),
        series(pprof_of({"a": [7]}, ["goroutine/count"]), __name__="goroutine"),
    ]
    assert api.call("POST", PUSH, body=json.dumps({"series": all_series}), headers=JSON) == {}
    assert stored(api, "rpc", "block_delay") == {"a": 8}
    assert stored(api, "rpc", "cpu") == {"a": 3000}
    assert stored(api, "unknown_service", "goroutines") == {"a": 7}


def test_a_call_with_one_bad_series_stores_nothing(api):
    all_series = [series(pprof_of({"a": [1]}), service_name="half"), series(b"text")]
    answer = api.request("POST", PUSH, body=json.dumps({"series": all_series}), headers=JSON)
    assert answer.json() == {
        "code": "invalid_argument",
        "message": "series 2: the profile is not pprof",
    }
    assert stored(api, "half", "cpu") == {}


def test_what_a_limit_costs_is_told_in_the_answer(api):
    body = pprof_of({";".join(["f"] * 9000): [5]})
    answer = api.request("POST", "/ingest", body=body, name="deep")
    assert answer.status_code == 200
    assert "lost their outermost" in answer.headers["X-Kiln-Warning"]
    assert answer.text == f"warning: {answer.headers['X-Kiln-Warning']}\n"
    assert sum(stored(api, "deep", "cpu").values()) == 5


def test_a_call_with_one_series_that_the_store_refuses_stores_nothing(api):
    expired = pprof_of({"a": [1]}, time_nanos=window_start(-400 * 86400) * SECOND)
    all_series = [series(body, service_name="part") for body in (pprof_of({"a": [1]}), expired)]
    answer = api.request("POST", PUSH, body=json.dumps({"series": all_series}), headers=JSON)
    assert (answer.status_code // 100, "retention" in answer.text) == (4, True)
    assert stored(api, "part", "cpu") == {}


def test_an_empty_push_succeeds(api):
    assert api.call("POST", "/ingest", body=b"", name="idle", format="pprof") == b""
    assert api.call("POST", PUSH, body=b"", headers={"Content-Type": "application/proto"}) == b""


CUT_OFF = form(profile=b"a 1")
CUT_OFF["body"] = CUT_OFF["body"][:-12]
BAD_RATES = ["fast", "100Hz", "1,000", "-5", "nan", "inf", "0x10", "1e99", "."]
TOO_MANY = ",".join(f"l{n}=1" for n in range(70))


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        ({"name": ""}, "name: is required"),
        ({"name": "bad{a=1"}, "end with }"),
        ({"name": "bad{a}"}, "expected label=value"),
        ({"name": f"bad{{{TOO_MANY}}}"}, "limit of 64 labels"),
        ({"format": "trie"}, "expected pprof, jfr, folded or lines"),
        ({"format": "pprof"}, "not pprof"),
        ({"format": "jfr"}, "not a JFR file"),
        ({"units": "bytes"}, "must end with a type"),
        ({"units": "bytes", "name": "bad.cpu"}, "must end with a type that has those"),
        ({"units": "furlongs"}, "units: expected"),
        *[({"sampleRate": rate}, "sampleRate: expected") for rate in BAD_RATES],
        ({"sampleRate": "0"}, "sampleRate: must be above 0"),
        ({"sampleRate": [100, 1000]}, "given twice"),
        ({"sample_rate": 1000}, "is called sampleRate"),
        ({"to": "now"}, "is called until"),
        ({"aggregationType": "max"}, "expected sum or average"),
        ({"aggregationType": "average"}, "cpu adds up over time"),
        ({"from_": "now-1m", "until": "now-2m"}, "until: must not be before from"),
        ({"from_": "1960-01-01T00:00:00Z"}, "before 1970"),
        ({"body": b"a;b 1\n" * 20 + b"a;c\n"}, "line 21 cannot be read"),
        ({"body": pprof_of({"a": [1], "b": []})}, "samples that cannot be read"),
        ({"body": b"<html><body>\nError 502\n</body></html>"}, "HTML"),
        ({"until": "soon"}, "until: "),
        (
            form(
                profile=pprof_of({"a": [1]}), sample_type_config=b'{"cpu": {"cumulative": "yes"}}'
            ),
            "true or false",
        ),
        ({"from_": "whenever"}, "from: "),
        ({"from_": "now+2h"}, "clocks"),
        ({"from_": "now", "until": "now+9d"}, "clocks"),
        ({"body": gzip.compress(bytes(33 << 20))}, "limit"),
        (form(other=b"a 1"), "part named profile or jfr"),
        (form(profile=pprof_of({"a": [1]}), sample_type_config=b"["), "must be a JSON object"),
        (CUT_OFF, "cut off"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_push_gets_its_cause_and_stores_nothing(api, request_, cause):
    answer = api.request("POST", "/ingest", **{"body": b"a 1", "name": "bad", **request_})
    assert (answer.status_code // 100, cause in answer.json()["error"]) == (4, True), answer.text
    assert stored(api, "bad", "cpu") == {}
