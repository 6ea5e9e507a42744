"""PHP's servers, which are already running in a container. See runtimes/php_servers.py."""

import itertools
import re
import signal
from collections import Counter

import pytest
from runtimes.php import WITH_FPM, WITH_FRAMEWORK, frames_of, needs_php, on
from runtimes.php_servers import SHOP_EXTENSIONS, serving
from sampler.driver import Driver, share
from support.programs import needs_root, wait_for

pytestmark = [needs_root, needs_php]

SHOP = "shop/index.php"


@pytest.fixture(scope="module")
def driver():
    with Driver() as driver:
        driver.ask("start", 999)
        yield driver


def follow(driver, server, request, inside):
    """Makes requests until the server's tables are loaded and its frames are read."""
    target = driver.ask("process", server.pid, 999)["target"]

    def is_read():
        request()
        stacks = [sample.stack for sample in driver.collect() if sample.target == target]
        whole = any(re.match(rf"(?!\[).*{inside}", stack) for stack in stacks)
        return whole and not driver.status["tables_pending"]

    wait_for(is_read, "PHP frames", timeout=500, interval=0)
    driver.drain()
    return target


def gather(driver, target, request, count, keep):
    samples = Counter()

    def enough():
        request()
        samples.update(
            {s: n for s, n in driver.collect().items() if s.target == target and keep(s)}
        )
        return samples.total() >= count

    wait_for(enough, f"{count} samples", timeout=500, interval=0)
    return samples


def check_shop(driver, server):
    def request():
        server.get(SHOP)

    request()
    target = follow(driver, server, request, "Twig")
    whole = r"(?!\[truncated])(?!.*\[(unknown|anon))(?:[^; ]+;)+{main} index\.php:\d+"

    def is_whole():
        """Not at first, while the worker's pages and names are new."""
        samples = gather(driver, target, request, 1000, lambda sample: "php:" in sample.stack)
        return share(samples, lambda sample: re.match(whole, sample.stack)) > 0.97

    wait_for(is_whole, "1,000 samples that are whole", timeout=300)

    with server.send(SHOP, "hold"):
        wait_for((server.scratch / "backtrace").exists, "a backtrace")
        frames = frames_of((server.scratch / "backtrace").read_text())
        assert len(frames) > 15
        own = ";".join(f"{name} {file or '.'}:{line}" for name, file, line in frames)
        stack = rf";{own};Shop\hold index.php"
        driver.gather(1, lambda sample: stack in sample.stack)
        held = driver.gather(100, lambda s: s.target == target and r"Shop\hold" in s.stack)
    assert share(held, lambda sample: stack in sample.stack) > 0.8, own
    driver.ask("remove", target)


@on("8.4-tracing", lambda version, _: version in WITH_FRAMEWORK)
def test_a_worker_of_fpm_has_the_stacks_that_symfony_and_twig_report(driver, version, mode):
    with serving("fpm", version, mode, SHOP_EXTENSIONS) as server:
        check_shop(driver, server)


@on("8.2-opcache", lambda version, _: version in WITH_FRAMEWORK)
def test_a_worker_of_apache_has_the_stacks_that_symfony_and_twig_report(driver, version, mode):
    with serving("apache", version, mode, SHOP_EXTENSIONS) as server:
        check_shop(driver, server)


@on("7.4-plain 8.2-function", lambda version, _: version in WITH_FPM)
def test_a_function_in_a_freed_ones_memory_has_its_own_name_however_late(driver, version, mode):
    numbers = itertools.count()
    with serving("fpm", version, mode) as server:

        def request():
            server.get("regenerate.php", f"number={next(numbers)}")

        target = follow(driver, server, request, "made_")
        first = next(numbers)
        driver.process.send_signal(signal.SIGSTOP)
        try:
            for _ in range(30):
                request()
        finally:
            driver.process.send_signal(signal.SIGCONT)
        last = next(numbers)
        samples = gather(driver, target, request, 100, lambda s: "made_" in s.stack)
        samples += driver.drain()
        driver.ask("remove", target)
    found = (re.search(r"call_(\w+) \S+;made_(\d+) made\.php", each.stack) for each in samples)
    calls = {(match[1], int(match[2])) for match in found if match}
    assert all(parity == ("even", "odd")[number % 2] for parity, number in calls), calls
    assert sum(first < number < last for _, number in calls) >= 10, calls
