"""What the release stored opens whole, gives right answers, and can be written on.
released/history.py says what that is."""

import contextlib

import pytest
from clickhouse.servers import Current, Server
from model.stores import roll_up
from released import history, stores
from released.history import END, HALF, HOUR, MIB, RETENTION, START
from support.collector import Collector
from support.fake_agent import SECOND, FakeAgent, Series
from support.programs import BIN, run

WHOLE = (-6 * HOUR, HOUR)


@contextlib.contextmanager
def opened(kind, folder):
    files, notes = stores.load("embedded" if kind == "migrated" else kind)
    data, flags = folder / "data", []
    with contextlib.ExitStack() as stack:
        if kind != "embedded":
            engine = (Current if kind == "clickhouse-26" else Server)(folder / "clickhouse")
            flags = stack.enter_context(engine).flags
        if kind.startswith("clickhouse"):
            stores.write_database(engine, files)
        else:
            stores.write_folder(data, files)
        if kind == "migrated":
            run(BIN / "kiln-collector", "migrate", "--data-dir", data, *flags, *RETENTION)
        collector = stack.enter_context(Collector(None if flags else data, *flags, *RETENTION))
        collector.notes = notes
        yield collector


@pytest.fixture(scope="module", params=["embedded", "clickhouse-18", "clickhouse-26", "migrated"])
def api(request, tmp_path_factory):
    with opened(request.param, tmp_path_factory.mktemp(request.param)) as collector:
        yield collector


def between(start, end):
    return {"from_": START + start, "to": START + end}


def shop(service):
    return f'{{namespace="shop", service="{service}"}}'


def points(api, service, start, end, step, **params):
    answer = api.get(
        "timeline", query=shop(service), step=f"{step}s", **between(start, end), **params
    )
    return answer["lines"][0]["points"]


def test_the_agents_windows_keep_their_stacks_labels_and_losses(api):
    assert api.stacks(shop("web"), **between(*WHOLE)) == {
        "main;serve;flush (journal.c)": 4 * 120 * 3 * SECOND,
        "main;serve;flush (socket.c)": 4 * 120 * SECOND,
    }
    one_thread = api.query('{pod="web-2-3", thread="io"}', **between(*WHOLE))
    assert one_thread["total"] == 60 * 3 * SECOND
    (warning,) = one_thread["warnings"]
    assert "7 samples" in warning
    for step in (10, 60, 600):
        assert points(api, "web", 0, END, step) == pytest.approx([1.6] * (END // step))
    change = api.get("diff", query=shop("web"), previous="true", **between(0, END))
    assert (change["base_total"], change["total"]) == pytest.approx((0.4, 0.4))


def test_services_are_ranked_in_their_namespaces_and_by_one_source(api):
    rows = api.get("ranking", **between(60, 660))["rows"]
    assert {(row["namespace"], row["value"]): row["total"] / SECOND for row in rows} == {
        ("shop", "web"): 960,
        ("shop", "slow"): 300,
        ("shop", "quick"): 120,
        ("shop", "both"): 60,
        ("bank", "web"): 60,
        ("lab", "files"): 3,
    }
    pushed = api.stacks('{service="both", source="push"}', **between(*WHOLE))
    assert pushed == {"main;pushed": 120 * SECOND}


@pytest.mark.parametrize(
    ("service", "cores", "seconds"), [("quick", 0.2, END), ("slow", 0.5, 5 * HOUR + END)]
)
def test_pushes_read_the_same_at_every_step(api, service, cores, seconds):
    for step in (10, 20, 40, 60, 120):
        assert points(api, service, 120, 1080, step) == pytest.approx([cores] * (960 // step))
    for whole in (WHOLE, (-34 * HOUR, 40 * HOUR)):
        assert api.stacks(shop(service), **between(*whole)) == {
            "main;work": cores * seconds * SECOND
        }


def test_rolled_up_pushes_are_spread_over_their_hours(api):
    assert points(api, "slow", HALF - 4 * HOUR, HALF, HOUR) == pytest.approx([0.5] * 4)


@pytest.mark.parametrize("service", ["cache", "restarted", "relayed"])
def test_memory_is_what_was_held_at_each_moment(api, service):
    """A pod that is replaced, a process that restarts, and two pods that report in turn."""
    memory = {"query": shop(service), "type": "inuse_space"}
    for start, end in ((60, END), (HALF - 60, HALF + 60), (HALF + 10, HALF + 20)):
        assert api.get("query", **memory, **between(start, end))["total"] == 200 * MIB
    for step in (10, 60):
        held = points(api, service, 60, END, step, type="inuse_space")
        assert held == [200 * MIB] * ((END - 60) // step)
    base = {"base_from": START + 60, "base_to": START + 180}
    change = api.get("diff", **memory, **base, **between(HALF, END))
    each = (100 if service == "relayed" else 200) * MIB
    assert (change["base_total"], change["total"]) == pytest.approx((each, each))


def test_uploads_add_up_across_units(api):
    units = ("nanoseconds", "microseconds", "milliseconds")
    stacks = api.stacks('{namespace="lab"}', **between(0, END))
    assert stacks == {f"main;in_{unit}": SECOND for unit in units}


def test_the_ids_of_uploads_still_find_them(api):
    ids = api.notes["uploads"]
    assert api.stacks(id=ids["folded"]) == {"main;parse": 12, "main;render": 30}
    assert api.stacks(id=ids["heap"], type="inuse_space") == {"main;keep": 64 * MIB}
    assert api.stacks(id=ids["heap"], type="alloc_space") == {"main;keep": 5 * MIB}
    answer = api.query(id=ids["milliseconds"])
    assert (answer["total"], answer["unit"]) == (1000, "milliseconds")


@pytest.mark.parametrize(
    ("kind", "count"), [("cpu", 6 * 120 + 80 + 320 + 80), ("inuse_space", 200)]
)
def test_every_profile_is_listed_under_its_id(api, kind, count):
    def essence(profiles):
        return {each["id"]: (each["labels"], each["total"]) for each in profiles}

    saved = api.notes["listed"][kind]
    listed = api.get(
        "profiles", query='{source=~"ebpf|push"}', type=kind, limit=0, **between(*WHOLE)
    )
    assert len(saved) == count
    assert essence(listed["profiles"]) == essence(saved)
    for each in saved[::59]:
        assert api.query(id=each["id"], type=kind)["total"] == each["total"], each


def test_it_can_be_written_on(api, tmp_path, request):
    """On a copy of its own. An agent resends its last window, and it and an SDK go on."""
    with opened(request.node.callspec.params["api"], tmp_path) as own:
        web = {history.web_pod(number, 2): history.WEB_STACKS for number in range(4)}
        late = {
            Series({"namespace": "shop", "service": "web", "pod": "late"}): {"main;new": SECOND}
        }
        with FakeAgent(own.url, run_id=history.RUN) as agent, FakeAgent(own.url, "node-2") as other:
            agent.send_window(START + END - 10, web)
            agent.send_window(START + END, web)
            other.send_window(START + 30, late)
        quick = "quick.cpu{namespace=shop,pod=quick-0}"
        for time in (END + 5, END + 20):
            history.ingest(own, quick, "main;work 300", time, 15)
        history.ingest(own, "slow.cpu{namespace=shop,pod=slow-0}", "main;new 100", -6 * HOUR, 60)
        added = own.upload(b"main;added 5\n", service="files")["id"]

        for _ in ("as written", "rolled up"):
            days = between(-34 * HOUR, 40 * HOUR)
            assert own.query(shop("web"), **days)["total"] == (121 * 16 + 1) * SECOND
            assert own.query(shop("slow"), **days)["total"] == (320 * 30 + 1) * SECOND
            assert points(own, "quick", END - 30, END + 30, 10) == pytest.approx([0.2] * 6)
            assert own.stacks(id=added) == {"main;added": 5}
            roll_up(own)
