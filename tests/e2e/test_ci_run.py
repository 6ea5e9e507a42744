"""`kiln ci run` on real programs."""

import json
import os
import signal
import subprocess

import pytest
from runtimes.nodejs import node
from runtimes.php import needs_php, php
from runtimes.python import DEBIAN
from sampler import dotnet
from support.nobody import as_nobody
from support.programs import BIN, BUILD, ROOT, free_port, kiln, needs_program, needs_root, run
from support.recording import started, top

pytestmark = needs_root

PHASES = ROOT / "tests/workloads/python/phases.py"
SPIN = "i=0; while [ $i -lt 60000 ]; do i=$((i+1)); done"
WITHOUT_BPF = ["setpriv", "--bounding-set=-bpf,-sys_admin", "--inh-caps=-all"]
PUSH = """import os, sys, urllib.request
for name, stacks in zip(sys.argv[1::2], sys.argv[2::2]):
    url = os.environ["PYROSCOPE_SERVER_ADDRESS"] + "/ingest?name=" + name
    urllib.request.urlopen(url, stacks.encode())"""


@pytest.fixture(autouse=True)
def in_a_plain_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if "proxy" in name.lower() or name.startswith(("GITHUB_", "GITLAB_", "JENKINS_")):
            monkeypatch.delenv(name)


def without_bpf(*words, **options):
    return run(*WITHOUT_BPF, BIN / "kiln", "ci", "run", *words, **options)


def pushing(*pushes):
    return ["--", DEBIAN, "-c", PUSH, *(pushes or ("app.cpu", "main;work 50"))]


def totals(*source):
    return {row["name"]: row["total"] for row in top(*source)["functions"]}


def run_files(folder):
    return sorted(path.name for path in (folder / "profiles/runs").glob("*.gz"))


def test_repeats_are_kept_apart_and_split_by_process(tmp_path):
    """Only the first run has the cache to fill, and it does that in 20 short-lived children."""
    fill = "for n in $(seq 20); do dd if=/dev/urandom of=cache bs=1M count=8 status=none; done"
    script = f"echo out; echo err >&2; [ -e cache ] || {{ {fill}; {SPIN}; {SPIN}; }}; {SPIN}"
    result = kiln("ci", "run", "--repeat=2", "--", "sh", "-c", script)
    assert result.stdout == "out\nout\n" and result.stderr.count("err\n") == 2
    assert "cpu differs greatly between runs" in result.stderr
    assert run_files(tmp_path) == ["001.cpu.pb.gz", "002.cpu.pb.gz"]
    each = [top(f"profiles/runs/{name}")["total"] for name in run_files(tmp_path)]
    assert top("profiles/cpu.pb.gz")["total"] == sum(each)
    report = (tmp_path / "profiles/report.html").read_text()
    assert '"cpu of dd: ' in report and '"cpu of sh: ' in report

    compare = ["ci", "compare", "profiles", "profiles/runs/001.cpu.pb.gz", "-ojson", "--process"]
    whole = json.loads(kiln(*compare, "^sh$", status=None).stdout)["whole"]
    assert whole["new"] == top("profiles/runs/001.cpu.pb.gz", "-l", "process=sh")["total"] < each[0]
    assert "matches none of: " in kiln(*compare, "java", status=1).stderr


@needs_program("node")
def test_node_is_named_and_other_processes_are_left_out(tmp_path, monkeypatch):
    monkeypatch.setenv("NODE_OPTIONS", "--stack-trace-limit=7")
    (tmp_path / "app.js").write_text(
        "function spin() { while (process.cpuUsage().user < 4e5) for (let i = 0; i < 1e6; i++); }\n"
        "spin(); console.log(Error.stackTraceLimit);"
    )
    result = kiln("ci", "run", "--process=^node", "--", "sh", "-c", f"{SPIN}; node app.js")
    assert result.stdout == "7\n"
    assert totals("profiles/cpu.pb.gz")["spin"] > 0
    assert top("profiles/cpu.pb.gz", "-l", "process=sh")["total"] == 0
    assert '"cpu of sh (left out): ' in (tmp_path / "profiles/report.html").read_text()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["app.js", "profiles"]


@needs_php
def test_php_is_named():
    code = "function spin() { for ($i = 0; $i < 1e6; $i++); }"
    code += "while (getrusage()['ru_utime.tv_sec'] < 2) spin();"
    kiln("ci", "run", "--", *php("8.4"), "-r", code)
    assert totals("profiles/cpu.pb.gz")["spin"] > 0


def test_dotnet_is_named():
    kiln("ci", "run", "--", *dotnet.command("10", "Split"), "cpu", "4")
    assert totals("profiles/cpu.pb.gz")["Split.Seventy"] > 0


def test_node_is_named_with_no_flags():
    code = "function spin() { for (let i = 0; i < 1e6; i++); }"
    code += "while (process.cpuUsage().user < 2e6) spin();"
    kiln("ci", "run", "--", "env", "-u", "NODE_OPTIONS", node("24"), "--max-opt=1", "-e", code)
    assert totals("profiles/cpu.pb.gz")["spin"] > 0


def test_a_workload_ends_its_own_warm_up():
    kiln("ci", "run", "--", DEBIAN, "-S", PHASES, "mark")
    found = totals("profiles/cpu.pb.gz")
    assert "warm_up" not in found and found["measured"] > 0.1e9


def test_warm_up_by_time_is_left_out_and_can_be_all_there_is():
    script = f"exec {DEBIAN} -S {PHASES} 2.5 $(date +%s.%N)"
    kiln("ci", "run", "--warmup=2.5s", "--wall", "--", "sh", "-c", script)
    found = totals("profiles/cpu.pb.gz")
    assert "warm_up" not in found and found["measured"] > 0.1e9
    assert totals("profiles/wall.pb.gz")["measured"] > 0.1e9

    before = top("profiles/cpu.pb.gz")["total"]
    result = kiln("ci", "run", "--warmup=1h", "--", "sh", "-c", SPIN, status=1)
    assert "error: the profile is empty: all of it was warm-up" in result.stderr
    assert top("profiles/cpu.pb.gz")["total"] == before


def test_a_command_that_does_next_to_nothing_is_an_error():
    result = kiln("ci", "run", "--frequency=49", "--", "true", status=1)
    assert "the profile is empty: the command used too little CPU time" in result.stderr


def test_a_failing_run_is_kept_and_is_the_last(tmp_path):
    kiln("ci", "run", "--repeat=3", "--", "sh", "-c", f"{SPIN}; exit 7", status=7)
    assert run_files(tmp_path) == ["001.failed.cpu.pb.gz"]
    assert top("profiles/cpu.pb.gz")["total"] > 0


def then(script):
    return ["--", "sh", "-c", f'"$@"; {script}', "-", *pushing()[1:]]


def test_failed_runs_are_not_compared_and_empty_ones_replace_nothing(tmp_path):
    def compared():
        answer = json.loads(kiln("ci", "compare", "profiles", "profiles", "-ojson").stdout)
        return answer["new"]["runs"], answer["warnings"][0]

    without_bpf(*then("exit 7"), status=7)
    assert compared() == (1, "base: all its runs failed, and may be incomplete")
    result = without_bpf("--append", "--repeat=2", *pushing())
    assert "runs that were made in another way" in result.stderr
    assert "another way" not in without_bpf("--append", *pushing()).stderr
    assert compared() == (3, "base: its failed runs are left out")
    result = kiln("ci", "compare", "profiles", "profiles/cpu.pb.gz", status=1)
    assert "merges 4 runs; give its folder" in result.stderr

    kiln("ci", "run", "--frequency=49", "--", "false", status=1)
    assert len(run_files(tmp_path)) == 4


def test_no_file_in_the_folder_is_lost(tmp_path):
    without_bpf("--repeat=2", *then("rm -r profiles"))
    assert run_files(tmp_path) == ["001.cpu.pb.gz", "002.cpu.pb.gz"]
    result = without_bpf(*then(f"echo mine > profiles/report.html; {BIN}/kiln ci run -- true; :"))
    assert "another ci run is writing to profiles" in result.stderr
    assert (tmp_path / "profiles/report.html.1").read_text() == "mine\n"

    (tmp_path / "cpu.pb.gz").write_text("mine")
    result = without_bpf("--out-dir=.", *pushing(), status=1)
    assert "has a cpu.pb.gz that is not from ci run" in result.stderr
    assert (tmp_path / "cpu.pb.gz").read_text() == "mine"


def test_a_signal_from_outside_the_container_reaches_the_command():
    container = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", *WITHOUT_BPF]
    command = [*container, BIN / "kiln", "ci", "run", *then("echo ready; exec sleep 60")]
    with started(*command, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == "ready\n"
        os.kill(
            int(run("cat", f"/proc/{process.pid}/task/{process.pid}/children").stdout),
            signal.SIGTERM,
        )
        assert process.wait(timeout=120) == 128 + signal.SIGTERM


def test_a_signal_reaches_the_command_and_ends_the_repeats(tmp_path):
    script = f"trap 'echo got it; exit 0' TERM; {SPIN}; echo ready; while :; do sleep 0.05; done"
    command = [BIN / "kiln", "ci", "run", "--repeat=3", "--", "sh", "-c", script]
    with started(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == "ready\n"
        process.send_signal(signal.SIGTERM)
        output, errors = process.communicate(timeout=120)
    assert (output, process.returncode) == ("got it\n", 1)
    assert "interrupted after 1 of 3 runs" in errors
    assert (tmp_path / "profiles/report.html").exists()
    assert run_files(tmp_path) == ["001.failed.cpu.pb.gz"]


@needs_program("sudo")
def test_only_the_agent_runs_through_sudo(users_folder):
    rule = f"nobody ALL=(root) NOPASSWD: {users_folder}/kiln-agent"
    script = f'id -u; touch "$KILN_START_FILE"; {SPIN}'
    result = as_nobody(users_folder, rule, "ci", "run", "--", "sh", "-c", script)
    assert result.stdout == "65534\n"
    assert (users_folder / "profiles/cpu.pb.gz").stat().st_uid == 65534


def test_every_repeat_starts_with_the_callers_signals_and_descriptors():
    show = "grep -E 'Sig(Ign|Blk)' /proc/self/status; ls /proc/self/fd"
    result = without_bpf("--repeat=2", "--", "sh", "-c", f'{show}; "$@"', "-", *pushing()[1:])
    assert result.stdout == 2 * run("sh", "-c", show).stdout


def test_an_sdk_adds_memory_and_its_cpu_is_not_counted_twice():
    kiln("ci", "run", "--", BUILD / "clients/sdk", "http://127.0.0.1:1", "no token")
    assert totals("profiles/alloc_space.pb.gz")["main.keepMemory"] == pytest.approx(64 << 20, 0.01)
    cpu = top("profiles/cpu.pb.gz")["total"]
    assert top("profiles/cpu.pb.gz", "-l", 'process!=""')["total"] == cpu > 0


def test_without_bpf_pushes_are_merged_by_type_and_the_rest_is_said_to_be_missing(tmp_path):
    pushes = ["a.cpu", "f 10", "b.cpu", "f 20", "a.inuse_space", "f 100", "a.inuse_space", "f 300"]
    result = without_bpf("--repeat=2", *pushing(*pushes, "b.inuse_space", "f 50"))
    assert result.stderr.count("cannot sample here: ") == 1 and "BPF" in result.stderr
    assert "no CPU or wall time is collected, except" in result.stderr
    assert totals("profiles/cpu.pb.gz") == {"f": 2 * 30 * 10_000_000}
    assert totals("profiles/inuse_space.pb.gz") == {"f": 250}

    without_bpf("--append", *pushing("a.cpu", "f 40"))
    assert totals("profiles/cpu.pb.gz") == {"f": 100 * 10_000_000}
    (tmp_path / "profiles/mine.txt").touch()
    without_bpf(*pushing())
    assert run_files(tmp_path) == ["001.cpu.pb.gz"]
    left = sorted(path.name for path in (tmp_path / "profiles").iterdir())
    assert left == ["cpu.pb.gz", "mine.txt", "report.html", "runs"]
    assert "no SDK pushed a sample" in without_bpf("--", "true", status=1).stderr


def test_uploads_are_labelled_by_git_the_ci_system_or_flags(collector, tmp_path):
    git = ["git", "-c", "user.name=Kiln", "-c", "user.email=kiln@example.com", "-C", "cart"]
    made = {"GIT_COMMITTER_DATE": "2021-02-03T06:05:06+02:00"}
    run("git", "init", "--initial-branch=trunk", "cart")
    run(*git, "commit", "--allow-empty", "--message=Start", env=os.environ | made)
    head = run(*git, "rev-parse", "HEAD").stdout.strip()
    github = "GITHUB_ACTIONS=true GITHUB_REPOSITORY=a/shop GITHUB_SHA=1 GITHUB_REF_NAME=7/merge"
    cases = [
        ("", [], ("cart-ci", "trunk", head)),
        (f"{github} GITHUB_HEAD_REF=fix", [], ("shop-ci", "fix", "1")),
        (f"{github} GITHUB_HEAD_REF=", [], ("shop-ci", "7/merge", "1")),
        (github, ["--service=s", "--branch=b", "--commit=c"], ("s", "b", "c")),
        (
            "GITLAB_CI=true CI_PROJECT_NAME=lab CI_COMMIT_REF_NAME=dev CI_COMMIT_SHA=2",
            [],
            ("lab-ci", "dev", "2"),
        ),
        (
            "JENKINS_URL=x GIT_URL=host:a/jen.git GIT_BRANCH=origin/a/b GIT_COMMIT=3",
            [],
            ("jen-ci", "a/b", "3"),
        ),
    ]
    for variables, flags, (service, branch, commit) in cases:
        environment = os.environ | dict(pair.split("=") for pair in variables.split())
        words = ["--repeat=2", "--upload", "--collector", collector.url, *flags, *pushing()]
        without_bpf(*words, cwd=tmp_path / "cart", env=environment)
        selector = f'{{service="{service}", branch="{branch}", commit="{commit}"}}'
        stored = collector.get("profiles", query=selector, to="now+1m")["profiles"]
        assert [profile["total"] for profile in stored] == 2 * [500_000_000]
        time_made = "2021-02-03T04:05:06Z" if commit == head else None
        assert stored[0]["labels"].get("commit_time") == time_made


def test_a_failed_upload_keeps_the_files():
    flags = ["--upload", f"--collector=http://127.0.0.1:{free_port()}"]
    result = without_bpf(*flags, "--service=s", "--branch=b", "--commit=c", *pushing(), status=1)
    assert "the upload failed" in result.stderr and "kept in profiles" in result.stderr
    assert totals("profiles/cpu.pb.gz")["work"] == 500_000_000


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("", 2, "say what to profile"),
        ("echo ran", 2, "put -- before"),
        ("--repeat 0 -- echo ran", 2, "from 1 to 1000"),
        ("--process ( -- echo ran", 2, "--process: "),
        ("--frequency 0 -- echo ran", 2, "from 1 to 10000"),
        ("--upload -- echo ran", 2, "--upload needs --service"),
        ("--out-dir /dev/null/x -- echo ran", 1, "cannot write to /dev/null/x"),
        ("-- no-such-program", 1, "not on PATH"),
    ],
)
def test_bad_input_names_the_cause_and_runs_nothing(words, status, cause):
    result = kiln("ci", "run", *words.split(), status=status)
    assert cause in result.stderr and not result.stdout
