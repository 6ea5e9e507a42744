"""Java stacks on other kernels. A JVM is too slow under qemu for `make test`."""

import os
import re
import shutil

import pytest
from sampler import guest
from sampler.driver import share
from sampler.java import CLASSES, java
from support.programs import wait_for

pytestmark = pytest.mark.timeout(1800)

MACHINES = os.environ.get("KILN_TEST_MACHINES", "bullseye").split()
FREQUENCY = 9  # on a busy host, more would leave the guest no time for anything else
MAIN = r"(?!\[truncated]).*;JavaCalls::call_helper[^;]*;Shapes\.main \S+;"
CHAIN = MAIN + ";".join(rf"Shapes\.{name} \S+" for name in ("chain", "outer", "inner", "spin"))
FILES = "bin/java lib/jvm.cfg lib/modules lib/server/libjvm.so lib/server/classes.jsa"
LIBRARIES = "java jimage jli net nio zip"


def install_java(machine, root):
    home = java(17).parents[1]
    for name in FILES.split() + [f"lib/lib{name}.so" for name in LIBRARIES.split()]:
        guest.install(home / name, root / "jdk" / name)
    for name in ("dl.so.2", "m.so.6", "pthread.so.0", "rt.so.1", "stdc++.so.6", "z.so.1"):
        library = guest.find_library(machine, f"lib{name}")
        guest.install(library, root / "lib" / machine.triplet / library.name)
    shutil.copytree(CLASSES, root / "classes")


def has_stack(driver, pattern):
    return any(re.match(pattern, sample.stack) for sample in driver.collect())


@pytest.mark.parametrize("name", MACHINES)
def test_running_and_blocked_java_threads_have_whole_stacks(name, tmp_path):
    machine = guest.named(name)
    if not guest.can_boot(machine):
        pytest.skip("needs qemu and Debian's kernel")
    install_java(machine, tmp_path / "root")
    with guest.boot(machine, tmp_path) as driver:
        jvm = "/jdk/bin/java -XX:+UseSerialGC -Xmx64m -cp /classes Shapes chain"
        pid = driver.spawn("sh", "-c", f"exec {jvm} >/tmp/said")
        driver.wait(driver.spawn("sh", "-c", "until grep -qs ready /tmp/said; do sleep 1; done"))
        driver.ask("start", FREQUENCY)
        target = driver.ask("process", pid, FREQUENCY)["target"]
        wait_for(lambda: has_stack(driver, CHAIN), "Java frames", timeout=900, interval=2)
        driver.steady(target, 1)
        samples = driver.gather(200, lambda sample: sample.thread == "shapes", interval=2)
        assert share(samples, lambda sample: re.match(CHAIN, sample.stack)) >= 0.97

        driver.ask("waits", target)  # this thread has been blocked since the JVM started
        finalizer = r"(?!\[truncated]).*;java\.lang\.ref\.Finalizer\$FinalizerThread\.run .*futex"
        wait_for(lambda: has_stack(driver, finalizer), "its stack", timeout=900, interval=2)
        assert driver.status["warnings"] == []
