"""Clusters that the whole session shares. KILN_CLUSTER names a running one to use instead."""

import contextlib
import fcntl
import os
import zlib

import pytest
from cluster.harness import images
from cluster.harness.cluster import Cluster, why_unavailable
from cluster.harness.release import Release
from support.programs import BUILD, ROOT

REUSED = os.environ.get("KILN_CLUSTER")
QUICK = os.environ.get("KILN_QUICK")
WORKER = os.environ.get("PYTEST_XDIST_WORKER", "")


def pytest_collection_modifyitems(items):
    """The time limit leaves out the fixtures, which install tools and build images."""
    for item in items:
        if "tests/cluster/" in item.nodeid and not item.get_closest_marker("timeout"):
            item.add_marker(pytest.mark.timeout(600, func_only=True))


@contextlib.contextmanager
def started(nodes):
    if reason := why_unavailable():
        pytest.skip(reason)
    if REUSED:
        yield Cluster(REUSED)
        return
    # Named after the checkout, so that the next run removes what a killed one left.
    cluster = Cluster(f"test{nodes}{WORKER}-{zlib.crc32(bytes(ROOT)):x}")
    cluster.down()
    try:
        cluster.up(nodes)
        if nodes:
            with (BUILD / "images.lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)  # clusters share the archive and buildah's storage
                kiln = images.development(cluster.state) if QUICK else images.release()
                cluster.load_images(*images.support(cluster.state), kiln)
        yield cluster
    finally:
        cluster.down()


@pytest.fixture(scope="session")
def control_plane():
    """etcd, the API server and the controller manager. No nodes, and nothing of Kiln's."""
    with started(nodes=0) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def nodes():
    """A cluster with two nodes that hold Kiln's image and the workloads'."""
    with started(nodes=2) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def release(nodes):
    """Kiln on that cluster, installed with the chart's defaults. Leave it as you found it."""
    release = Release(nodes)
    release.install()
    return release


@pytest.fixture(scope="session")
def cluster(release):
    """The cluster with Kiln installed."""
    return release.cluster


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """A failure shows Kiln's pods and logs, which go with the cluster."""
    report = yield
    if call.excinfo and report.failed and (nodes := item.funcargs.get("nodes")):
        pods = nodes.kubectl("get", "pods", "-A", "-o", "wide", status=None).stdout
        report.sections += [("pods", pods), ("Kiln's logs", Release(nodes).logs())]
    return report


@pytest.fixture
def figure(record_property):
    """Shows a measurement at the end of the run, whether or not the test passes."""
    return lambda text: record_property("measured", text)
