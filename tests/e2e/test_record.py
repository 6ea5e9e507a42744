"""kiln record, with the real agent, kernel and collector."""

import os
import pty
import signal
import subprocess
import sys

import pytest
from support.nobody import as_nobody
from support.programs import BIN, BUILD, free_port, kiln, needs_program, needs_root, run
from support.recording import BURNER, let_it_burn, recording, started, stopped, top

pytestmark = needs_root

# Uses this much CPU however busy the machine is. A leap of the clock is a pause of the machine.
BURN_FUNCTION = """import time
def burn(seconds, last):
    while seconds > 0:
        now = time.process_time()
        seconds, last = seconds - min(now - last, 0.02), now
"""
BURN = [sys.executable, "-Sc", BURN_FUNCTION + "burn(0.3, 0)"]


def share(table, name):
    """With its callees: an interrupt is charged to the function that it interrupted."""
    return sum(row["total"] for row in table["functions"] if row["name"] == name) / table["total"]


def test_cpu_split_and_total_match_the_workload(tmp_path):
    out = tmp_path / "shop.pb.gz"
    with stopped(BURNER) as burner, recording(burner, "--frequency=999", "--out", out):
        used = let_it_burn(burner, 2)
    table = top(out)
    assert table["total"] / 1e9 == pytest.approx(used, rel=0.1)
    assert share(table, "shop_heavy") == pytest.approx(0.7, abs=0.05)
    assert share(table, "shop_light") == pytest.approx(0.3, abs=0.05)


@needs_program("go")
def test_a_stripped_go_program_has_its_names(tmp_path):
    out = tmp_path / "go.folded"
    with stopped(BUILD / "workloads/go-stripped") as program, recording(program, "--out", out):
        let_it_burn(program, 0.5)
    assert "main.work;main.spin" in out.read_text()


def test_a_failing_command_keeps_its_streams_status_and_childrens_profile(tmp_path):
    out = tmp_path / "failed.pb.gz"
    script = 'cat; echo problem >&2; "$@"; "$@"; exit 7'
    result = kiln(
        "record", "--out", out, "--", "sh", "-c", script, "sh", *BURN, input="in", status=7
    )
    assert result.stdout == "in"
    assert result.stderr.startswith("problem\n")
    assert top(out)["total"] / 1e9 == pytest.approx(0.6, rel=0.25)


def test_the_command_inherits_no_signal_setting_or_descriptor(tmp_path):
    probe = ["sh", "-c", "grep -E 'Sig(Ign|Blk)' /proc/self/status; ls /proc/self/fd"]
    assert kiln("record", "--out", tmp_path / "x.svg", "--", *probe).stdout == run(*probe).stdout


def test_a_signal_is_passed_on_and_the_profile_kept(tmp_path):
    out = tmp_path / "ended.pb.gz"
    script = '"$@"; echo ready; exec sleep 600'
    command = [BIN / "kiln", "record", "--out", out, "--", "sh", "-c", script, "sh", *BURN]
    with started(*command, stdout=subprocess.PIPE) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        recorder.terminate()
        assert recorder.wait(60) == 128 + signal.SIGTERM
    assert top(out)["total"] > 0


def test_ctrl_c_reaches_the_command_once_and_its_shutdown_is_sampled(tmp_path):
    out = tmp_path / "interrupted.pb.gz"
    program = BURN_FUNCTION + (
        "import signal, sys\n"
        "seen = []\n"
        "signal.signal(signal.SIGINT, lambda *_: seen.append(time.process_time()))\n"
        "print('ready', flush=True)\n"
        "while not seen: time.sleep(0.01)\n"
        "burn(0.5, seen[0])\n"
        "sys.exit(40 + len(seen))"
    )
    keyboard, terminal = pty.openpty()
    command = [BIN / "kiln", "record", "--out", out, "--", sys.executable, "-Sc", program]
    with started("setsid", "--ctty", *command, stdin=terminal, stdout=subprocess.PIPE) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        os.write(keyboard, b"\x03")
        assert recorder.wait(60) == 41
    os.close(keyboard)
    os.close(terminal)
    assert top(out)["total"] / 1e9 > 0.4


def test_sampling_ends_after_the_duration_and_says_when_it_saw_nothing(tmp_path):
    with stopped("sleep", "600") as idle:
        os.waitid(os.P_PID, idle.pid, os.WSTOPPED)
        result = kiln("record", "--pid", idle.pid, "--duration=200ms", "--out", tmp_path / "x.svg")
    assert "no samples" in result.stderr


def test_sampling_ends_with_the_process(tmp_path):
    with stopped(BURNER) as burner, recording(burner, "--out", tmp_path / "x.folded") as recorder:
        let_it_burn(burner, 0.2)
        burner.kill()
        assert recorder.wait(60) == 0
    assert "main;serve_request;shop_heavy" in (tmp_path / "x.folded").read_text()


@needs_program("sudo")
def test_only_the_agent_runs_through_sudo(users_folder):
    rule = f"nobody ALL=(root) NOPASSWD: {users_folder}/kiln-agent"
    script = "id -u; i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done"
    result = as_nobody(users_folder, rule, "record", "--out=own.pb.gz", "--", "sh", "-c", script)
    assert result.stdout == "65534\n"
    assert (users_folder / "own.pb.gz").stat().st_uid == 65534
    assert top(users_folder / "own.pb.gz")["total"] > 0


@needs_program("sudo")
def test_a_user_whom_sudo_refuses_is_told_what_the_agent_lacks(users_folder):
    result = as_nobody(users_folder, "", "record", "--out=x.svg", "--", "echo", "ran", status=1)
    assert result.stdout == ""
    assert "BPF" in result.stderr.splitlines()[-1]


def failure(*words, status=1, prefix=()):
    """The error of a recording that must not start its command."""
    result = run(*prefix, BIN / "kiln", "record", *words, status=status)
    assert result.stdout == ""
    [line] = [line for line in result.stderr.splitlines() if not line.startswith("hint: ")]
    assert line.startswith("error: ")
    return line


@pytest.mark.parametrize("capability", ["bpf", "perfmon"])
def test_a_missing_capability_is_named(capability, tmp_path):
    without = ["setpriv", f"--bounding-set=-{capability},-sys_admin", "--inh-caps=-all"]
    line = failure("--out", tmp_path / "x.svg", "--", "echo", "ran", prefix=without)
    assert capability.upper() in line


def test_no_collector_is_an_error_before_the_command_runs():
    url = f"http://127.0.0.1:{free_port()}"
    line = failure("--collector", url, "--label=service=db", "--", "echo", "ran")
    assert url in line and "Connection refused" in line and "check that the collector" in line


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("--out x.svg", 2, "-- COMMAND or --pid"),
        ("--out x.svg echo", 2, "put -- before"),
        ("-- echo", 2, "--out FILE or --collector"),
        ("--out x.unknown -- echo", 2, ".svg"),
        ("--out /no/such/x.svg -- echo", 1, "/no/such"),
        ("--out x.svg --frequency 0 -- echo", 2, "from 1 to 10000"),
        ("--out x.svg --type heap -- echo", 2, "it has cpu"),
        ("--out x.svg -- no-such-program", 1, "not on PATH"),
        ("--out x.svg --pid 2147483647", 1, "no process 2147483647"),
        ("--collector http://127.0.0.1:1 -- echo", 2, "--label service=NAME"),
        ("--collector kiln:7070 --label service=db -- echo", 2, "not a URL"),
    ],
)
def test_bad_input_names_the_cause(words, status, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cause in failure(*words.split(), status=status)
    assert not list(tmp_path.iterdir())
