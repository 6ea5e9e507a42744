"""The agent, the collector and the standalone plugin together, on Debian's arm64 kernel."""

import json
import re

import pytest
from sampler import guest
from support.programs import run

pytestmark = pytest.mark.timeout(1800)

MACHINE = guest.ARM64
# The collector restarts before the query, so the answer comes from what it stored.
INIT = """#!/bin/sh
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
mount -t cgroup2 cgroup2 /sys/fs/cgroup
ip link set lo up
export PATH=/bin KILN_COLLECTOR=http://127.0.0.1:7070

start_collector() {
    kiln-collector --listen 127.0.0.1:7070 --data-dir /tmp/data &
    until wget -q -O /dev/null $KILN_COLLECTOR/readyz 2>/dev/null; do
        kill -0 $! || poweroff -f
        sleep 1
    done
}
answer() {
    echo "<$1>$(shift; "$@")</$1>"
}

# Until the unwind tables are built, which is slow here, stacks end early.
has_eight_seconds_of_whole_stacks() {
    kiln export '{service="shop"}' --format folded 2>/dev/null |
        awk '/^_start;/ { sum += $NF } END { exit sum < 8e9 }'
}

answer machine uname -m
start_collector
collector=$!
/workloads/burner-no-fp shop &
burner=$!
kiln record --pid $burner --frequency 99 --collector $KILN_COLLECTOR --label service=shop &
recorder=$!
until has_eight_seconds_of_whole_stacks; do kill -0 $recorder || poweroff -f; sleep 10; done
answer live kiln watch '{service="shop"}' --window 30m --count 1 -o json
kill $burner
wait $recorder
kill $collector
wait $collector
start_collector
answer stored kiln export '{service="shop"}' --since 1h --format folded
poweroff -f
"""


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("arm64")
    root = folder / "root"
    guest.install(MACHINE.build / "standalone/kubectl-kiln", root / "bin/kiln")
    for name in ("kiln-agent", "kiln-collector"):
        guest.install(MACHINE.build / "bin" / name, root / "bin" / name)
        guest.install_libraries(MACHINE, root / "bin" / name, root)
    command = [
        *MACHINE.qemu,
        *("-m", "1024", "-nodefaults", "-no-reboot", "-display", "none", "-serial", "stdio"),
        *("-kernel", next((MACHINE.build / "debian/boot").glob("vmlinuz-*"))),
        *("-initrd", guest.build_initramfs(MACHINE, folder, INIT)),
        *("-append", f"console={MACHINE.console} loglevel=1 panic=-1 mitigations=off"),
    ]
    console = run(*command, input="", timeout=1700).stdout
    (folder / "console").write_text(console)
    found = dict(re.findall(r"<(\w+)>(.*?)</\1>", console, re.DOTALL))
    assert found.keys() == {"machine", "live", "stored"} and found["machine"] == "aarch64", console
    return found


def test_the_stored_profile_has_whole_stacks_and_the_workloads_split(answers):
    lines = [line.rsplit(" ", 1) for line in answers["stored"].splitlines()]

    def time_in(pattern):
        return sum(int(value) for stack, value in lines if re.match(pattern, stack))

    whole = time_in("_start;")
    path = "_start;.*;main;serve_request;"
    assert time_in(path + "shop_heavy") / whole == pytest.approx(0.7, abs=0.06), lines
    assert time_in(path + "shop_light") / whole == pytest.approx(0.3, abs=0.06), lines


def test_the_live_view_names_both_functions(answers):
    names = {function["name"] for function in json.loads(answers["live"])["functions"]}
    assert {"shop_heavy", "shop_light"} <= names
