"""Real scrapes give the model's answers."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

from support.programs import ROOT, needs_program, needs_root, run

from model.stores import STORES


@needs_root
@needs_program("ip")
def test_scraped_profiles_agree_with_the_model(seeds, tmp_path_factory):
    """It mostly waits, so both stores run at once."""

    def scrape(store, folder):
        command = ["unshare", "--net", sys.executable, "-m", "model.scraping", store, folder]
        environment = os.environ | {"PYTHONPATH": str(ROOT / "tests")}
        result = run(*command, seeds(1)[0], env=environment, status=None, timeout=500)
        return f"{store}: {result.stderr}" if result.returncode else ""

    with ThreadPoolExecutor() as pool:
        failures = "".join(pool.map(scrape, STORES, list(map(tmp_path_factory.mktemp, STORES))))
    assert not failures, failures
