"""Stacks and names of Go 1.13, which built the cluster's etcd. No such compiler is at hand."""

import pytest
from cluster.harness.cluster import HERE, TOOLS, why_unavailable
from sampler.driver import Driver, share
from sampler.real_programs import paused
from support.programs import free_port, run
from support.symbol_probe import Probe, symbols_of


@pytest.fixture(scope="module")
def etcd():
    if reason := why_unavailable():
        pytest.skip(reason)
    run(HERE / "tools.sh", timeout=900)
    path = TOOLS / "kubernetes/bin/etcd"
    assert "go1.13" in run("go", "version", path).stdout
    return path


def test_inlined_calls_keep_their_own_names_and_files(etcd):
    start, size = symbols_of(etcd)["net/http.serverHandler.ServeHTTP"]
    other_start, other_size = symbols_of(etcd)["net/http.cleanPath"]
    with Probe() as probe:
        binary = probe.open(etcd)
        chains = binary.frames(range(start, start + size))
        chains += binary.frames(range(other_start, other_start + other_size))
    places = {(frame["name"], frame["file"].split("/src/")[-1]) for c in chains for frame in c}
    assert places == {
        ("net/http.serverHandler.ServeHTTP", "net/http/server.go"),
        ("net/http.cleanPath", "net/http/server.go"),
        ("strings.HasPrefix", "strings/strings.go"),
    }


def test_collector_stacks_are_whole_after_nanotime_took_the_frame_pointer(etcd, tmp_path):
    client, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    script = f"""GOGC=1 {etcd} --data-dir {tmp_path}/data --listen-peer-urls {peer} \
        --listen-client-urls {client} --advertise-client-urls {client} &
        while :; do curl -s --noproxy '*' '{client}/metrics?[1-20]' || sleep 0.2; done"""
    with Driver() as sampler, paused(script) as shell:
        sampler.ask("start", 999)
        sampler.ask("process", shell.pid, 999)
        shell.stdin.close()
        sampler.gather(10, lambda sample: sample.stack.startswith("runtime.goexit"))
        samples = sampler.gather(100, lambda sample: "runtime.gcDrain;" in sample.stack)
    whole = "runtime.goexit;runtime.gcBgMarkWorker;runtime.systemstack;"
    assert share(samples, lambda sample: sample.stack.startswith(whole)) > 0.95
