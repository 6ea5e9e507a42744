"""Java stacks on other kernels. A JVM is too slow under qemu for `make test`."""

import os
import re
import shutil

import pytest
from sampler import guest
from sampler.driver import share
from sampler.java import CLASSES, java

pytestmark = pytest.mark.timeout(1800)

MACHINES = os.environ.get("KILN_TEST_MACHINES", "bullseye").split()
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


@pytest.mark.parametrize("name", MACHINES)
def test_running_and_blocked_java_threads_have_whole_stacks(name, tmp_path):
    machine = guest.named(name)
    if not guest.can_boot(machine):
        pytest.skip("needs qemu and Debian's kernel")
    install_java(machine, tmp_path / "root")
    with guest.boot(machine, tmp_path) as driver:
        driver.ask("start", 199)
        jvm = "/jdk/bin/java -XX:+UseSerialGC -Xmx64m -cp /classes Shapes"
        target = driver.run(199, "/bin/sh", "-c", f"(echo chain; sleep 1d) | {jvm}")["target"]
        driver.gather(20, lambda sample: re.match(CHAIN, sample.stack))
        driver.steady(target, 1)
        samples = driver.gather(200, lambda sample: sample.thread == "java")
        assert share(samples, lambda sample: re.match(CHAIN, sample.stack)) >= 0.97

        driver.ask("waits", target)  # this thread has been blocked since the JVM started
        finalizer = r"(?!\[truncated]).*;java\.lang\.ref\.Finalizer\$FinalizerThread\.run .*futex"
        driver.gather(1, lambda sample: re.match(finalizer, sample.stack))
        assert driver.status["warnings"] == []
