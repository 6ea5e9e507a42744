"""Other kernels' verifiers take the largest walker, which has every runtime, at every stage."""

import os

import pytest
from sampler import guest

pytestmark = pytest.mark.timeout(1800)


@pytest.mark.parametrize("name", os.environ.get("KILN_TEST_MACHINES", "bullseye").split())
def test_the_walker_for_several_runtimes_loads(name, tmp_path):
    machine = guest.named(name)
    if not guest.can_boot(machine):
        pytest.skip("needs qemu and Debian's kernel")
    with guest.boot(machine, tmp_path) as driver:
        driver.ask("start", 9)
        loaded = driver.ask("mixed")["loaded"]
        driver.ask("waits", driver.ask("process", driver.spawn("sleep", "9999"), 9)["target"])
        driver.collect()
        assert loaded and driver.status["warnings"] == [], driver.status["warnings"]
