"""The real agent's stream to the real collector, through outages and refusals."""

import signal
import subprocess
import time

import pytest
from support.collector import Collector
from support.programs import BIN, kiln, needs_root, run, wait_for
from support.recording import BURNER, let_it_burn, recording, started, stopped

pytestmark = needs_root


def read_folded(path):
    lines = (line.rpartition(" ") for line in path.read_text().splitlines())
    return {stack: int(value) for stack, _, value in lines}


def wait_for_next_window():
    window = time.time() // 10
    wait_for(lambda: (time.time() - 0.5) // 10 > window, "new window")


def test_an_outage_and_a_new_token_lose_and_repeat_nothing(tmp_path):
    accepted, shown, out = tmp_path / "accepted", tmp_path / "shown", tmp_path / "db.folded"
    accepted.write_text("first-0123456789abcdef\n")
    shown.write_text("\ufefffirst-0123456789abcdef \r\n")

    with Collector(tmp_path / "data", "--token-file", accepted) as collector:
        options = ["--collector", collector.url, "--token-file", shown, "--label=service=db"]
        with stopped(BURNER, "shop,cart") as burner, recording(burner, *options, "--out", out):
            let_it_burn(burner, 1.2)
            collector.kill()
            burner.send_signal(signal.SIGUSR1)
            let_it_burn(burner, 0.3)
            wait_for_next_window()

            for file in (accepted, shown):
                file.write_text("second-0123456789abcdef\n")
            collector.start()
            let_it_burn(burner, 0.3)

        collector.headers["X-Kiln-Token"] = "second-0123456789abcdef"
        stored = collector.stacks('{service="db", source="ebpf"}', from_="now-1h", to="now+1m")
    assert stored == read_folded(out)
    assert {"shop_heavy", "cart_heavy"} <= {stack.split(";")[-1] for stack in stored}


def test_the_stream_and_the_status_arrive_over_tls(tmp_path):
    certificate, key = tmp_path / "tls.pem", tmp_path / "tls.key"
    subject = ["-subj", "/CN=kiln", "-addext", "subjectAltName=IP:127.0.0.1"]
    new_key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", key]
    run("openssl", "req", "-x509", *new_key, *subject, "-out", certificate)

    tls = ["--tls-cert-file", certificate, "--tls-key-file", key]
    with Collector(tmp_path / "data", *tls) as collector:
        collector.session.verify = str(certificate)
        options = ["--collector", collector.url, "--label=service=db", "--label=node=rack-1"]
        assert "self-signed" in kiln("record", *options, "--", "true", status=1).stderr

        options += ["--ca-file", certificate, "--frequency=500"]
        with stopped(BURNER) as burner, recording(burner, *options):
            let_it_burn(burner, 0.5)
        wait_for(lambda: collector.get("status")["agents"][0]["finished"], "goodbye")
        [agent] = collector.get("status")["agents"]
        stored = collector.stacks('{node="rack-1"}', from_="now-1h", to="now+1m")

    status = agent["status"]
    assert (agent["node"], status["ready"], status["missing_capabilities"]) == ("rack-1", True, [])
    assert status["samples"] * 2_000_000 == sum(stored.values()) > 0
    assert status["named_share"] > 0.9 and status["cost"]["memory_bytes"] > 0


def test_a_wrong_token_is_an_error_that_does_not_show_it(tmp_path):
    (tmp_path / "accepted").write_text("right-0123456789abcdef\n")
    with Collector(tmp_path / "data", "--token-file", tmp_path / "accepted") as collector:
        options = ["--collector", collector.url, "--label=service=db", "--token=mistaken"]
        [line] = kiln("record", *options, "--", "true", status=1).stderr.splitlines()
    assert "401" in line and "--token-file" in line and "mistaken" not in line


def test_a_collector_that_stays_away_fails_the_recording_but_not_its_file(tmp_path):
    out = tmp_path / "kept.folded"
    with Collector(tmp_path / "data") as collector, stopped(BURNER) as burner:
        options = ["--collector", collector.url, "--label=service=db", "--out", out]
        command = [BIN / "kiln", "record", "--pid", burner.pid, *options]
        with started(*command, stderr=subprocess.PIPE) as recorder:
            assert "Recording" in recorder.stderr.readline()
            collector.kill()
            let_it_burn(burner, 0.2)
            recorder.terminate()
            assert recorder.wait(60) == 1
            assert "has not acknowledged" in recorder.stderr.read()
    assert "shop_heavy" in out.read_text()


def test_an_agent_that_cannot_start_tells_the_collector_why(tmp_path):
    without = ["setpriv", "--bounding-set=-bpf,-sys_admin", "--inh-caps=-all"]
    with Collector(tmp_path / "data") as collector:

        def last_words():
            flags = ["--node=rack-1", "--collector", collector.url]
            [line] = run(*without, BIN / "kiln-agent", *flags, status=1).stderr.splitlines()
            assert line.startswith("error: ") and "BPF" in line
            # It tries only briefly, and as a pod it would be started again.
            return [each["status"] for each in collector.get("status")["agents"] if each["status"]]

        status = wait_for(last_words, "status")[0]
    assert not status["ready"] and "BPF" in status["problem"]
    assert "BPF" in status["missing_capabilities"]


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        ("--node=", 2, "--node is required"),
        ("--max-frequency=0", 2, "from 1 to 10000"),
        ("--frobnicate", 2, "--frobnicate"),
        ("--collector=kiln:7070", 2, "not a URL"),
        ("--token-file=/no/token", 1, "/no/token"),
        ("--token-file=/dev/null", 1, "is empty"),
        ("--cgroup-root=/no/cgroups", 1, "--cgroup-root"),
        ("--kubeconfig=/no/config", 2, "/no/config"),
    ],
)
def test_bad_flags_get_one_line(flags, status, cause, tmp_path):
    with Collector(tmp_path / "data") as collector:
        usual = ["--node=rack-1", "--collector", collector.url]
        [line] = run(BIN / "kiln-agent", *usual, flags, status=status).stderr.splitlines()
    assert line.startswith("error: ") and cause in line
