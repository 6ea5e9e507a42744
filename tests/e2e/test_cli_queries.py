"""The plugin against a real collector that holds known samples."""

import csv
import datetime
import json
import os
import shlex
import socket

import pytest
from support.collector import Collector
from support.fake_agent import SECOND, FakeAgent, Series, window_start
from support.programs import free_port, kiln

WINDOWS = 6
WEB = {"namespace": "shop", "service": "web", "workload": "web", "workload_kind": "Deployment"}


def series(pod, **labels):
    return Series({"pod": pod, "container": "app", "node": "node-1", **labels})


def stacks(parse, render=1):
    return {
        ("main;serve;parse@parse.c:7", (("thread", "worker"),)): parse * SECOND,
        "main;serve;render@render.c:9": render * SECOND,
    }


def fill(agent, start):
    """Revision 1 of web runs three pods for a minute, and then revision 2 runs one, slower."""
    old = [series(f"web-1-{i}", **WEB, revision="1", services="api,web") for i in range(3)]
    new = series("web-2-0", **WEB, revision="2", services="api,web")
    db = series("db-0", namespace="data", service="db", workload="db", workload_kind="StatefulSet")
    idle = series("idle-0", namespace="shop", service="idle")
    for i in range(WINDOWS):
        agent.send_window(start + 10 * i, {pod: stacks(2) for pod in old})
    for i in range(WINDOWS):
        samples = {new: stacks(5), db: {"main;scan": (i + 1) * SECOND}, idle: {}}
        agent.send_window(start + 60 + 10 * i, samples)


class Plugin:
    def __init__(self, collector, start):
        self.collector, self.start = collector, start
        self.env = {**os.environ, "KILN_COLLECTOR": collector.url, "KUBECONFIG": "/nonexistent"}

    def __call__(self, line, **options):
        return kiln(*shlex.split(line), env=self.env, **options)

    def json(self, line, **options):
        return json.loads(self(f"{line} -o json", **options).stdout)

    def csv(self, line):
        return list(csv.DictReader(self(f"{line} -o csv").stdout.splitlines()))


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    start = window_start(-240) // 60 * 60
    with Collector(tmp_path_factory.mktemp("data")) as collector:
        with FakeAgent(collector.url) as agent:
            fill(agent, start)
        yield Plugin(collector, start)


@pytest.mark.parametrize(
    ("source", "seconds"),
    [
        ("deploy/web", 90),
        ("deployment.apps/web -n shop", 90),
        ("svc api", 90),
        ("po/web-2-0", 36),
        ("sts/db", 21),
        ("ns/data", 21),
        ("node/node-1", 111),
        ("-n shop", 90),
        ("-n shop -A", 111),
        ("""'{service="web|db", pod=~".*-0"}'""", 75),
        ("""'service="db"'""", 21),
        ("deploy/web -l revision!=2,pod=web-1-1 -c app", 18),
        ("deploy/web -l thread=worker", 66),
        ("deploy/web --hide parse", 24),
        ("sts/db --heaviest 50%", 15),
        ("pod/web-2-0 --max-profiles 2", 12),
    ],
)
def test_each_kind_of_source_selects_its_samples(plugin, source, seconds):
    top = plugin.json(f"top {source}")
    assert (top["total"], top["types"]) == (seconds * SECOND, ["cpu"])


def test_times_are_taken_in_every_form(plugin):
    end = datetime.datetime.fromtimestamp(plugin.start + 80, datetime.UTC).isoformat()
    for line in (
        f"sts/db --from {plugin.start} --to {end}",
        f"sts/db --since 1m --to {plugin.start + 80}",
        f"""'{{service="db", timestamp<"{end}"}}'""",
    ):
        assert plugin.json(f"top {line}")["total"] == 3 * SECOND


def test_a_query_and_its_export_give_the_same_answers(plugin, tmp_path):
    plugin(f"export deploy/web --out {tmp_path}/web.pb.gz")
    for view in ("top --by line", "tree --inverted", "tree --callers parse"):
        assert plugin.csv(f"{view} {tmp_path}/web.pb.gz") == plugin.csv(f"{view} deploy/web")
    for source in ("deploy/web", tmp_path / "web.pb.gz"):
        rows = plugin.json(f"top {source} --by thread")["rows"]
        assert {row["value"]: row["total"] / SECOND for row in rows} == {"worker": 66, "": 24}
    assert plugin.csv("top deploy/web --by line")[0]["name"] == "parse parse.c:7"


def test_services_are_ranked_in_core_hours(plugin):
    heading, *rows = [
        line.split() for line in plugin("top -A --by service").stdout.splitlines()[2:]
    ]
    assert heading == ["TOTAL", "SHARE", "CORE-HOURS", "AVERAGE", "PER-POD", "NAMESPACE", "SERVICE"]
    assert [row[-2:] for row in rows] == [["shop", "web"], ["data", "db"], ["shop", "idle"]]
    assert rows[0][:3] == ["90.0s", "81.1%", "0.0250"]


def test_one_pod_against_three_of_the_same_code_shows_no_change(plugin):
    assert "No function changed" in plugin("""diff '{revision="1"}' pod/web-1-0""").stdout
    totals = plugin.json("""diff '{revision="1"}' pod/web-1-0 --normalize total""")
    assert totals["functions"][0]["change"] == -24 * SECOND


def test_diff_compares_revisions_and_times(plugin):
    middle = plugin.start + 60
    for flags in (
        "--previous",
        f"--from {middle} --base-from {plugin.start} --base-to {middle}",
        f"--from {middle} --to {middle + 60} --base-from {plugin.start}",
        f"--from {middle} --base-to {middle}",
    ):
        first = plugin.json(f"diff deploy/web {flags}")["functions"][0]
        assert (first["name"], first["change"]) == ("parse", pytest.approx(0.3))
    assert "revision" in plugin("diff sts/db --previous", status=1).stderr


def test_timeline_and_history_are_in_cores(plugin):
    minutes = f"--from {plugin.start} --to {plugin.start + 120} --step 1m"
    rows = plugin.csv(f"timeline deploy/web {minutes} --by revision")
    assert [(row["revision"], row["rate"]) for row in rows] == [
        ("1", "0.9"),
        ("1", ""),
        ("2", ""),
        ("2", "0.6"),
    ]
    lines = plugin(f"history pars deploy/web {minutes}").stdout.splitlines()
    assert lines[0].startswith("cpu of parse in deploy/web")
    assert lines[3].split() == ["0.55", "cores", "0.60", "cores", "█▇"]
    assert [row["rate"] for row in plugin.csv(f"history serve svc/web {minutes} --self")] == [
        "0"
    ] * 2


def test_a_listed_profile_opens_by_its_id(plugin):
    lines = plugin("list sts/db --limit 2").stdout.splitlines()
    assert (len(lines), lines[3]) == (4, "… and older ones (--limit 0 shows all)")
    assert plugin.json(f"""top '{{id="{lines[2].split()[0]}"}}'""")["total"] == 5 * SECOND


def test_labels_are_listed_and_completed(plugin):
    assert {"pod", "revision"} <= set(plugin("labels deploy/web").stdout.split())
    assert plugin("labels service -n shop").stdout == "idle\nweb\n"
    assert 'no label "zone"' in plugin("labels zone", status=1).stderr
    assert plugin("__complete top deploy/web --by rev").stdout == "revision\n:4\n"


@pytest.mark.parametrize(
    ("line", "parts"),
    [
        ("top deploy/web -n data", ["type cpu", "namespace data", "last 15m", "add -n shop"]),
        ("list deploy/gone --since 2h", ["all namespaces", "last 2h", "labels service"]),
        ("top sts/db --to now-1h", ["15m before now-1h", "newest profile is from 20"]),
        ("top deploy/web --type inuse_space", ["it has only cpu", "/debug/pprof"]),
        ("timeline deploy/web --type wall", ["it has only cpu", "spec.types"]),
        ("top deploy/web --type cpuu", ["did you mean --type cpu?"]),
        ("flame deploy/web --show nothing", ["no stack passes the filters"]),
        ("tree pod/idle-0", ["was idle"]),
    ],
)
def test_an_empty_answer_says_what_was_searched_and_why(plugin, line, parts):
    result = plugin(line, status=1)
    assert result.stderr.splitlines()[-2 if "hint" in result.stderr else -1].startswith("error: no")
    assert [part for part in parts if part not in result.stderr] == []
    assert not result.stdout


def test_warnings_reach_the_user(collector):
    with FakeAgent(collector.url) as agent:
        agent.send_window(window_start(-60), {series("a"): stacks(1)}, windows_dropped_before=3)
    for command in (["top"], ["timeline"], ["top", "--by=pod"], ["diff", "pod/a"]):
        result = kiln(*command, "pod/a", "--collector", collector.url)
        assert any(
            line.startswith("warning: ") and "3" in line for line in result.stderr.split("\n")
        )


def test_upload_stores_the_good_files_and_says_how_to_find_them(collector, tmp_path):
    (tmp_path / "bad").write_bytes(b"\x1f\x8b not gzip")
    (tmp_path / "good").write_text("main;work 7\n")
    flags = ["--label=service=a&b=c d", "-nci", "--collector", collector.address]
    result = kiln("upload", "bad", "good", *flags, cwd=tmp_path, status=1)
    assert result.stderr.startswith("error: bad: ")
    assert collector.stacks('{service="a&b=c d", namespace="ci"}') == {"main;work": 7}

    _, *command = shlex.split(result.stdout.splitlines()[1])
    assert json.loads(kiln(*command, "-ojson", *flags[2:]).stdout)["total"] == 7


def test_status_and_targets_show_what_the_agents_report(collector):
    target = {"namespace": "shop", "pod": "web-0", "service": "web", "state": "sampling"}
    report = {"ready": True, "kernel": "6.1.158", "unwinder": "tables", "samples": 4900}
    report |= {"samples_dropped": 2, "complete_share": 0.995, "named_share": 0.9}
    report |= {"cost": {"cores": 0.004, "memory_bytes": 30 << 20}, "warnings": ["no SYSLOG"]}
    with FakeAgent(collector.url) as agent:
        agent.send_status(report | {"targets": [target | {"frequency": 49, "types": ["cpu"]}]})
        agent.send_window(window_start(), {series("web-0"): stacks(1)})
        lines = kiln("status", "--collector", collector.url).stdout.splitlines()
        targets = kiln("targets", "--collector", collector.url).stdout.splitlines()
    assert (
        " ".join(lines[-2].split()) == "node-1 ready 6.1.158 tables 1 4900 2 99.5% 90.0% 4m 30.0MiB"
    )
    assert lines[-1] == "node-1: no SYSLOG"
    assert targets[1].split() == ["shop", "web-0", "web", "node-1", "sampling", "49", "cpu", "-"]


def test_a_token_is_taken_as_users_save_it_and_a_refusal_is_one_line(tmp_path):
    token = "0123456789abcdef0123456789abcdef"
    (tmp_path / "accepted").write_text(token)
    (tmp_path / "saved").write_bytes(f"\ufeff{token} \r\n".encode())
    with Collector(tmp_path / "data", "--token-file", tmp_path / "accepted") as collector:
        version = ["version", "--collector", collector.url]
        assert "Collector version" in kiln(*version, "--token-file", tmp_path / "saved").stdout
        assert "Collector version" in kiln(*version, env={"KILN_TOKEN": token}).stdout
        kiln("watch", "--count=1", "--token", token, "--collector", collector.url)

        for command in ("top", "watch", "status"):
            for flags in ([], ["--token=wrong-one"]):
                refusal = kiln(command, *flags, "--collector", collector.url, status=1).stderr
                assert (refusal.count("\n"), "KILN_TOKEN" in refusal) == (1, True)
                assert "wrong-one" not in refusal


def test_no_collector_is_one_line_with_the_fix():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for port in (free_port(), silent.getsockname()[1]):
            refusal = kiln("top", f"--collector=127.0.0.1:{port}", status=1).stderr
            assert refusal.startswith(f"error: no collector answers (http://127.0.0.1:{port}")
            assert (refusal.count("\n"), "check --collector" in refusal) == (1, True)
