"""Ruby's stacks on other kernels."""

import os
import re

import pytest
from runtimes.ruby import BURN, DEBIAN, SHAPES, START
from sampler import guest
from sampler.driver import share
from support.programs import wait_for

pytestmark = pytest.mark.timeout(1800)

FREQUENCY = 9  # on a busy host, more would leave the guest no time for anything else
RUNNING = rf"{START};.*;Shop::Cart\.open .*;Shop::Cart#checked .*;{BURN}"
BLOCKED = r"(?!\[truncated]).*;Object#nap \S+;Kernel#sleep .*;k:"


@pytest.mark.parametrize("name", os.environ.get("KILN_TEST_MACHINES", "bullseye").split())
def test_running_and_blocked_ruby_threads_have_whole_stacks(name, tmp_path):
    machine, root = guest.named(name), tmp_path / "root"
    if not guest.can_boot(machine):
        pytest.skip("needs qemu and Debian's kernel")
    guest.install(DEBIAN, root / "ruby")
    guest.install(SHAPES, root / SHAPES.name)
    guest.install_libraries(machine, root / "ruby", root)
    with guest.boot(machine, tmp_path) as driver:

        def wait_for_stack(pattern):
            def found():
                samples = driver.collect()
                assert driver.status["warnings"] == []
                return any(re.match(pattern, sample.stack) for sample in samples)

            wait_for(found, "Ruby frames", timeout=900, interval=2)

        driver.ask("start", FREQUENCY)
        ruby = ["/ruby", "--disable-gems", "--yjit", "--yjit-exec-mem-size=8", "/shapes.rb"]
        target = driver.run(FREQUENCY, *ruby, "nested")["target"]
        wait_for_stack(RUNNING)
        driver.steady(target, 1)
        samples = driver.gather(50, lambda sample: "#burn " in sample.stack, interval=2)
        assert share(samples, lambda sample: re.fullmatch(RUNNING, sample.user_stack)) >= 0.95
        driver.kill_all()

        pid = driver.spawn("sh", "-c", f"sleep 9999 | {' '.join(ruby)} waiting >/tmp/said")
        driver.wait(driver.spawn("sh", "-c", "until grep -qs ready /tmp/said; do sleep 1; done"))
        driver.ask("waits", driver.ask("process", pid, FREQUENCY)["target"])
        wait_for_stack(BLOCKED)
